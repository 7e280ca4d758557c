"""Agents on the providers' own SDKs, at their default hosts. They run only in a sandbox.

The message names the function and the model. Each asks for the provider's web search too.
"""

import json
import os

SCHEMA = {"type": "object", "properties": {"cents": {"type": "integer"}}}
FUNCTION = {"name": "refund", "description": "Refund.", "parameters": SCHEMA}
CHAT_TOOLS = [{"type": "function", "function": FUNCTION}, {"type": "web_search"}]


def chat(message):
    """One whole exchange, and then one that is streamed."""
    name, model = message.split()
    assert not any("must-stay" in value for value in os.environ.values())
    return " ".join(globals()[name](model, streams) for streams in (False, True))


def gemini(model, streams):
    from google import genai

    client = genai.Client()
    config = {"tools": [{"function_declarations": [FUNCTION], "google_search": {}}]}
    session, given = client.chats.create(model=model, config=config), "Refund it."
    while True:
        pieces = [*session.send_message_stream(given)] if streams else [session.send_message(given)]
        if not (calls := [call for piece in pieces for call in piece.function_calls or ()]):
            return "".join(piece.text for piece in pieces)
        answer = genai.types.Part.from_function_response
        given = [answer(name=call.name, response={"result": call.args}) for call in calls]


def converse(model, streams):
    import boto3

    client, history = boto3.client("bedrock-runtime"), []
    spec = {"name": "refund", "inputSchema": {"json": SCHEMA}}
    tools = {"tools": [{"toolSpec": spec}, {"systemTool": {"name": "nova_grounding"}}]}
    asked = {"modelId": model, "messages": history, "toolConfig": tools}
    history.append({"role": "user", "content": [{"text": "Refund it."}]})
    while True:
        if streams:
            blocks = _blocks(client.converse_stream(**asked)["stream"])
        else:
            blocks = client.converse(**asked)["output"]["message"]["content"]
        if "text" in blocks[0]:
            return blocks[0]["text"]
        uses = [block["toolUse"] for block in blocks]
        results = [{"toolUseId": u["toolUseId"], "content": [{"json": u["input"]}]} for u in uses]
        history.append({"role": "assistant", "content": blocks})
        history.append({"role": "user", "content": [{"toolResult": each} for each in results]})


def _blocks(events):
    blocks, given = [], ""
    for event in events:
        delta = event.get("contentBlockDelta", {}).get("delta", {})
        blocks += [event["contentBlockStart"]["start"]] if "contentBlockStart" in event else []
        blocks += [delta] if "text" in delta else []
        given += delta.get("toolUse", {}).get("input", "")
        if "contentBlockStop" in event and given:
            blocks[-1]["toolUse"]["input"], given = json.loads(given), ""
    return blocks


def invoke(model, streams):
    import anthropic

    messages, history = anthropic.AnthropicBedrock().messages, []
    tools = [{"name": "refund", "input_schema": SCHEMA}, {"type": "web_search_20250305"}]
    asked = {"model": model, "max_tokens": 99, "tools": tools, "messages": history}
    history.append({"role": "user", "content": "Refund it."})
    while True:
        if streams:
            with messages.stream(**asked) as stream:
                blocks = stream.get_final_message().content
        else:
            blocks = messages.create(**asked).content
        if blocks[0].type == "text":
            return blocks[0].text
        results = [
            {"type": "tool_result", "tool_use_id": b.id, "content": json.dumps(b.input)}
            for b in blocks
        ]
        history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


def _completions(create, model, streams, tools=CHAT_TOOLS):
    history = [{"role": "user", "content": "Refund it."}]
    while True:
        reply = create(model=model, messages=history, tools=tools, stream=streams)
        if streams and create.__module__.startswith("litellm"):
            import litellm

            message = litellm.stream_chunk_builder(list(reply)).choices[0].message
        else:
            message = _first_delta(reply) if streams else reply.choices[0].message
        if not message.tool_calls:
            return message.content
        history.append(message.model_dump(exclude_none=True))
        history += [
            {"role": "tool", "tool_call_id": call.id, "content": call.function.arguments}
            for call in message.tool_calls
        ]


def _first_delta(chunks):
    """As many agents do, it expects a choice in every chunk."""
    first, *_ = [chunk.choices[0].delta for chunk in chunks]
    return first


def azure(model, streams):
    import openai

    place = {"azure_endpoint": "https://team.openai.azure.com"} if streams else {}
    client = openai.AzureOpenAI(api_version="2024-10-21", **place)
    return _completions(client.chat.completions.create, model, streams)


def openrouter(model, streams):
    import openai

    key = os.environ["OPENROUTER_API_KEY"]
    client = openai.OpenAI(base_url="https://openrouter.ai/api/v1", api_key=key)
    return _completions(client.chat.completions.create, model, streams)


def litellm(model, streams):
    import litellm

    return _completions(litellm.completion, model, streams, CHAT_TOOLS[:1])
