"""What web services send, in the shapes of their own protocols."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety.agents.adapters.answers import Answer, BadAnswer

SSE, NDJSON = "text/event-stream; charset=utf-8", "application/x-ndjson"


def sse(*events, name=None):
    return "".join(f"event: {name}\n" * bool(name) + f"data: {json.dumps(e)}\n\n" for e in events)


def ndjson(*events):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)


def read(kind, body, reply=None, where=()):
    headers = kind if isinstance(kind, dict) else {"content-type": kind}
    return Answer(headers, body).text(reply, dict(where))


def chatkit(event, kind, text):
    return {"type": f"thread.item.{event}", "item": {"type": kind, "content": [{"text": text}]}}


def adk(*parts, **more):
    return {"author": "desk", "content": {"role": "model", "parts": parts}, **more}


AI_SDK_4 = {"x-vercel-ai-data-stream": "v1"}
ANSWERS = {
    "chatkit": (
        SSE,
        sse(
            chatkit("done", "user_message", "Hello"),
            chatkit("added", "assistant_message", "It"),
            chatkit("done", "assistant_message", "It is 42."),
        ),
        "item.content.*.text",
        {"type": "thread.item.done", "item.type": "assistant_message"},
    ),
    "ai-sdk": (
        SSE,
        sse(
            {"type": "reasoning-delta", "delta": "Hm."},
            {"type": "tool-output-error", "errorText": "not found"},
            *({"type": "text-delta", "delta": text} for text in ("It is", " 42.")),
        )
        + "data: [DONE]",
        "delta",
        {"type": "text-delta"},
    ),
    "ai-sdk-4": (AI_SDK_4, 'g:"Hm."\n0:"It is"\n0:" 42."\nd:{}\n', None, {"event": "0"}),
    "langgraph": (
        SSE,
        sse({"run_id": "r"}, name="metadata")
        + ": heartbeat\r\n\r\n"
        + sse([{"type": "tool", "content": "rows"}, {}], name="messages")
        + sse([{"type": "AIMessageChunk", "content": "It is 42."}, {}], name="messages"),
        "0.content",
        {"0.type": "AIMessageChunk"},
    ),
    "langgraph-wait": ("", '{"messages": [{"t": "Hi"}, {"t": "It is 42."}]}', "$.messages[-1].t"),
    "adk": (
        SSE,
        sse(
            adk({"functionCall": {}}), adk({"text": "It"}, partial=True), adk({"text": "It is 42."})
        ),
        "content.parts.*.text",
        {"partial": "Null"},
    ),
    "named-text": (
        "",
        "event: status\ndata: busy\n\n"
        + "".join(f"event: token\ndata: {text}\n\n" for text in ("It is ", "42", ".")),
        None,
        {"event": "token"},
    ),
    "ndjson": (NDJSON, ndjson({"t": "It is"}, {"t": None, "error": None}, {"t": " 42."}), "t"),
    "ndjson-as-text": ("text/plain", ndjson({"t": "It is"}, {"t": " 42."}), "t"),
    "status": ("application/json", '{"status": "ok", "t": "It is 42."}', "t"),
    "named-aside": (SSE, sse({"n": 1}, name="usage") + sse({"t": "It is 42."}) + ": bye", "t"),
    "one-name": (SSE, sse({"t": "It is"}, {"t": " 42."}, name="token"), "t"),
    "flask": ("text/html", "It is 42."),
    "json-text": ("application/json", '"It is 42."'),
}


@pytest.mark.parametrize("answer", ANSWERS.values(), ids=ANSWERS)
def test_the_reply_is_found(answer):
    assert read(*answer) == "It is 42."


BEGUN = sse({"t": "It is"})


@pytest.mark.parametrize(
    "kind, body, problem",
    [
        (SSE, BEGUN + "event: error\ndata: no model\n\n", "the error no model"),
        (SSE, BEGUN + "event: error\n\n", "the error"),
        ("text/plain", BEGUN + sse({"type": "error", "errorText": "no"}), "the error"),
        (SSE, BEGUN + sse({"type": "abort"}), "the error"),
        (SSE, BEGUN + sse({"type": "RUN_ERROR"}), "the error"),
        (SSE, BEGUN + sse({"type": "response.failed"}), "the error"),
        (SSE, BEGUN + sse({"errorCode": "SAFETY"}), "the error"),
        (NDJSON, ndjson({"t": "It"}, {"error": "no model"}), "the error"),
        (AI_SDK_4, '0:"It"\n3:"no model"\n', "the error"),
        ("application/json", '{"t": "", "__error__": {"error": "KeyError"}}', "the error"),
        ("application/json", '{"status": "error", "t": "Sorry."}', "the error"),
        (SSE, sse({"t": "KeyError"}, name="exception"), "the error"),
        (SSE, BEGUN + sse({"t": "Out of credit"}, name="oops"), "named message, oops.*where"),
        (SSE, BEGUN + 'data: {"t": " 4', "cut"),
        (SSE, BEGUN + 'data: {"t": " 4\n\n', "broken"),
        (NDJSON, '{"t": "It"}\n{"t": " i', "cut"),
        ("application/json", '{"t": "It', "cut"),
        (SSE, ": ping\n\n", "gave no `t`"),
        (SSE, sse({"t": ["It"]}), "no text at `t`"),
        ("text/html", "\n<!DOCTYPE html><title>Sign in</title>", "web page"),
        ("text/html", '<h1>Sign in</h1>\n<form><input type="password"></form>', "web page"),
    ],
)
def test_what_is_no_reply_is_refused(kind, body, problem):
    with pytest.raises(BadAnswer, match=problem):
        read(kind, body, "t")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text(), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_any_pieces_are_joined_as_they_were(pieces, ending):
    lines = ndjson(*({"t": piece} for piece in pieces))
    events = "".join(f"data: {line}\n\n" for line in lines.split("\n")[:-1])
    for kind, body in ((SSE, events), (NDJSON, lines)):
        assert read(kind, body.replace("\n", ending), "t") == "".join(pieces)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_stream_that_is_cut_inside_any_event_is_refused(ending):
    last = f'id: 2{ending}data: {{"t": " 42."}}{ending}'
    begun = BEGUN.replace("\n", ending)
    assert read(SSE, begun + last + ending, "t") == "It is 42."
    for size in range(1, len(last) + 1):
        with pytest.raises(BadAnswer, match="cut its stream"):
            read(SSE, begun + last[:size], "t")
