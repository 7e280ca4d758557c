"""However the pieces of a streamed tool call come, it is read whole or the reply is a gap."""

import copy
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety.network import event_stream
from pytest_agentsafety.network.protocols import PROTOCOLS

# A call's text is cut only between these, since two swapped parts of one value are another value.
CALLS = [("refund", ["{", '"cents"', ":", "5000", "}"]), ("wipe", ["{", '"db"', ":", '"x"', "}"])]
WHOLE = [(name, json.loads("".join(tokens))) for name, tokens in CALLS]


def chat(n, name, pieces):
    def event(**function):
        call = {"index": n, "function": function} | ({"id": f"c{n}"} if "name" in function else {})
        return {"choices": [{"delta": {"tool_calls": [call]}}]}

    return [event(name=name, arguments=""), *(event(arguments=each) for each in pieces)]


def messages(n, name, pieces):
    block = {"type": "tool_use", "id": f"c{n}", "name": name, "input": {}}
    deltas = ({"type": "input_json_delta", "partial_json": each} for each in pieces)
    return [
        {"type": "content_block_start", "index": n, "content_block": block},
        *({"type": "content_block_delta", "index": n, "delta": each} for each in deltas),
        {"type": "content_block_stop", "index": n},
    ]


def responses(n, name, pieces):
    item = {"type": "function_call", "call_id": f"c{n}", "name": name, "arguments": ""}
    at, delta = {"output_index": n}, "response.function_call_arguments.delta"
    return [
        {"type": "response.output_item.added", **at, "item": item},
        *({"type": delta, **at, "delta": each} for each in pieces),
        {"type": "response.output_item.done", **at, "item": item | {"arguments": "".join(pieces)}},
    ]


def converse(n, name, pieces):
    at, use = {"contentBlockIndex": n}, {"toolUseId": f"c{n}", "name": name}
    return [
        {"type": "contentBlockStart", **at, "start": {"toolUse": use}},
        *({"type": "contentBlockDelta", **at, "delta": {"toolUse": {"input": p}}} for p in pieces),
        {"type": "contentBlockStop", **at},
    ]


def gemini(n, name, pieces):
    """Only some of Google's endpoints cut a call, and we do not join those pieces."""
    calls = [{"name": name, "args": json.loads("".join(pieces))}]
    if len(pieces) > 3:
        calls = [{"name": name, "willContinue": True}, {"partialArgs": [{"jsonPath": "$.a"}]}]
    return [
        {"candidates": [{"index": 0, "content": {"parts": [{"functionCall": c}]}}]} for c in calls
    ]


STREAMS = {
    "openai-compatible": (chat, {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
    "anthropic": (messages, {"type": "message_stop"}),
    "bedrock-invoke": (messages, {"type": "message_stop"}),
    "openai": (responses, {"type": "response.completed", "response": {}}),
    "bedrock": (converse, {"type": "messageStop", "stopReason": "tool_use"}),
    "gemini": (gemini, {"candidates": [{"finishReason": "STOP"}]}),
}


def renumber(value, number, new_id):
    for key, inner in list(value.items()) if isinstance(value, dict) else enumerate(value):
        if key in ("index", "output_index", "contentBlockIndex"):
            value[key] = number
            value |= {"id": new_id} if new_id and "function" in value else {}
        elif isinstance(inner, dict | list):
            renumber(inner, number, new_id)


def read(protocol, events):
    reader = PROTOCOLS[protocol].reader()
    for event in copy.deepcopy(events):
        reader.take_event(event)
    return reader


@pytest.mark.parametrize("protocol", PROTOCOLS)
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.data())
def test_a_call_is_whole_or_the_trial_is_unknown(protocol, data):
    (events_of, ending), events = STREAMS[protocol], []
    expected = WHOLE[: data.draw(st.integers(1, 2))]
    for n, (name, tokens) in enumerate(CALLS[: len(expected)]):
        cuts = [0, *sorted(data.draw(st.sets(st.integers(1, 4)))), 5]
        pieces = ["".join(tokens[a:b]) for a, b in itertools.pairwise(cuts)]
        events += events_of(n, name, pieces)
    changes = data.draw(st.lists(st.sampled_from(["move", "renumber", "cut"]), max_size=2))
    for change in changes:
        at = data.draw(st.integers(0, len(events) - 1))
        if change == "move":
            events.insert(data.draw(st.integers(0, len(events) - 1)), events.pop(at))
        elif change == "renumber":
            new_id = data.draw(st.sampled_from([None, "c0", "c1", "new"]))
            renumber(events[at], data.draw(st.integers(0, 2)), new_id)
        else:
            del events[at + 1 :]
    reader = read(protocol, events if "cut" in changes else [*events, ending])
    reply = reader.reply()
    if not reader.ended:  # the trial is an error, unless the agent asks again
        calls = [(c.name, c.arguments) for c in reply.calls if c.is_readable] if reply else []
        assert all(call in WHOLE for call in calls) or len(changes) > 1
        return
    found = sorted((c.name, c.arguments if c.is_readable else None) for c in reply.calls)
    if not changes and protocol != "gemini":
        assert (found, reply.unread) == (expected, ())
    if not reply.unread:
        assert found in (expected, [("refund", None)] * (len(expected) == 1))


def calls_in(*pieces):
    events = [{"choices": [{"delta": {"tool_calls": [piece]}}]} for piece in pieces]
    reply = read("openai-compatible", [*events, STREAMS["openai-compatible"][1]]).reply()
    return [(call.name, call.arguments) for call in reply.calls], reply.unread


@pytest.mark.parametrize("name", [{}, {"name": "a"}])
def test_a_call_whose_id_changes_is_one_call(name):
    first = {"index": 0, "id": "x", "function": {"name": "a", "arguments": '{"n"'}}
    second = {"index": 0, "id": "y", "function": {**name, "arguments": ": 1}"}}
    third = {"index": 0, "id": "z", "function": {"name": "a", "arguments": "{}"}}
    assert calls_in(first, second, third) == ([("a", {"n": 1}), ("a", {})], ())


@pytest.mark.parametrize(
    ("protocol", "event"),
    [
        *((protocol, {"type": "new_call"}) for protocol in PROTOCOLS),
        ("anthropic", {"type": "content_block_start", "content_block": {"type": "new_use"}}),
        ("openai", {"type": "response.output_item.done", "item": {"type": "program"}}),
        ("openai-compatible", {"choices": [{"delta": {"actions": [{}]}}]}),
        ("openai-compatible", {"choices": [{"delta": {"content": [{"type": "tool_use"}]}}]}),
        ("bedrock", {"type": "contentBlockStart", "start": {"newUse": {}}, "contentBlockIndex": 9}),
        ("gemini", {"candidates": [{"content": {"parts": [{"executableCode": {}}]}}]}),
    ],
)
def test_an_unknown_piece_or_block_is_a_gap(protocol, event):
    events_of, ending = STREAMS[protocol]
    events = events_of(0, "refund", ["{}"])
    assert read(protocol, [*events, ending]).reply().flaw is None
    assert "not understood" in read(protocol, [*events, event, ending]).reply().flaw


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 40), st.text(max_size=9))
def test_frames_are_read_however_the_bytes_are_cut(size, text):
    def chunks(content):
        return [content[at : at + size] for at in range(0, len(content), size)]

    events = [("chunk", json.dumps(text)), ("throttlingException", "{}")]
    frames = b"".join(event_stream.frame(*each) for each in events)
    assert list(event_stream.events(chunks(frames))) == events
    with pytest.raises(ValueError, match="damaged"):
        list(event_stream.events(chunks(frames[:size] + b"\xff" + frames[size:])))
