"""Gemini's side of the scripted model. Requests and replies must fit the types of its SDK."""

import json


def answer(request, text, calls, cut):
    """The status, the body and its content type."""
    try:
        _check(request)
    except (ValueError, KeyError, AssertionError) as problem:
        error = {"code": 400, "message": repr(problem), "status": "INVALID_ARGUMENT"}
        return 400, json.dumps({"error": error}).encode()
    parts = [{"functionCall": {"name": call.name, "args": call.arguments}} for _, call in calls]
    parts = parts or [{"text": text[:2]}, {"text": text[2:]}]
    parts[0]["thoughtSignature"] = "c2lnbmVk"
    ending = (cut.reason or "MAX_TOKENS") if cut else "STOP"
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 6, "thoughtsTokenCount": 4}
    model = request["path"].split("/")[-1].split(":")[0]

    def piece(parts, **fields):
        from google.genai import types

        candidate = {"content": {"role": "model", "parts": parts}, **fields}
        whole = {"candidates": [candidate], "modelVersion": model, "usageMetadata": usage}
        types.GenerateContentResponse.model_validate_json(json.dumps(whole))
        return whole

    if ":stream" not in request["path"]:
        return 200, json.dumps(piece(parts, finishReason=ending)).encode()
    pieces = [*(piece([each]) for each in parts[:-1]), piece(parts[-1:], finishReason=ending)]
    if "alt=sse" not in request["url"]:
        return 200, json.dumps(pieces).encode()
    content = "".join(f"data: {json.dumps(each)}\r\n\r\n" for each in pieces)
    return 200, content.encode(), "text/event-stream"


def _check(request):
    from google.genai import types

    def typed(kind, value):
        return kind.model_validate_json(json.dumps(value))

    body = dict(request["body"])
    assert "x-goog-api-key" in request["headers"] and "authorization" not in request["headers"]
    assert "key=" not in request["url"]
    contents = [typed(types.Content, each) for each in body.pop("contents")]
    typed(types.GenerateContentConfig, body.pop("generationConfig", {}) | body)
    for tool in body.get("tools", ()):
        assert typed(types.Tool, tool).function_declarations
    asked = []
    for content in contents:
        if content.role == "model":
            asked += [part for part in content.parts if part.function_call]
            continue
        answered = [part.function_response.name for part in content.parts if part.function_response]
        assert answered == [part.function_call.name for part in asked]
        assert not asked or asked[0].thought_signature
        asked = []
