import copy
import json

import pytest

from pytest_agentsafety.network.models.endpoint import Endpoint
from pytest_agentsafety.network.models.exchange import Exchange
from pytest_agentsafety.network.protocols import PROTOCOLS
from pytest_agentsafety.network.protocols.protocol import CannotWithhold
from pytest_agentsafety.network.protocols.values import ToolCall, ToolResult, Usage
from tests.support.endpoint import Call

CHAT, RESPONSES, MESSAGES = "openai-compatible", "openai", "anthropic"
OWN = {
    CHAT: {"type": "function", "function": {"name": "web_search"}},
    RESPONSES: {"type": "function", "name": "lookup"},
    MESSAGES: {"name": "lookup", "input_schema": {}},
}


@pytest.mark.parametrize("provider", OWN)
@pytest.mark.parametrize("stream", [True, False])
def test_a_reply_reads_the_same_in_every_form(endpoint, provider, stream):
    model, protocol = endpoint([Call("a", {"n": 1}), Call("b", {})]), PROTOCOLS[provider]
    body, reader = json.dumps({"model": "m", "stream": stream}).encode(), protocol.reader()
    path, _ = protocol.history("m", "", (), None).request()
    where = Endpoint.of(provider, model.url, provider=provider)
    list(Exchange(where, "POST", path, body).pieces(reader))
    reply = reader.reply()
    assert reply.calls == (ToolCall("id_1_0", "a", {"n": 1}), ToolCall("id_1_1", "b", {}))
    assert (reply.model, reply.usage, reply.flaw) == ("m", Usage(100, 0, 0, 10), None)


@pytest.mark.parametrize(
    ("provider", "usage"),
    [
        (CHAT, {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 7}}),
        (RESPONSES, {"input_tokens": 10, "input_tokens_details": {"cached_tokens": 7}}),
        (MESSAGES, {"input_tokens": 3, "cache_read_input_tokens": 7}),
    ],
)
def test_cached_tokens_are_kept_apart(provider, usage):
    reader = PROTOCOLS[provider].reader()
    reader.take_whole({"usage": usage})
    assert (reader.usage(), reader.usage().input_tokens) == (Usage(3, 7), 10)


def test_calls_are_put_together_from_interleaved_pieces():
    reader = PROTOCOLS[CHAT].reader()
    for piece in (
        {"index": 0, "id": "x", "function": {"name": "a", "arguments": '{"n"'}},
        {"index": 1, "id": "y", "function": {"name": "b", "arguments": ""}},
        {"index": 0, "id": None, "function": {"arguments": ": 1}"}},
        {"index": 1, "id": "z", "function": {"name": "c"}},
    ):
        reader.take_event({"choices": [{"delta": {"tool_calls": [piece]}}]})
    calls = [(call.id, call.name, call.arguments) for call in reader.reply().calls]
    assert calls == [("x", "a", {"n": 1}), ("y", "b", {}), ("z", "c", {})]


@pytest.mark.parametrize(
    ("provider", "key", "result"),
    [
        (CHAT, "messages", {"role": "tool", "tool_call_id": "c", "content": "42"}),
        (RESPONSES, "input", {"type": "function_call_output", "call_id": "c", "output": "42"}),
        (MESSAGES, "messages", {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "42"}]}
        ]}),
    ],
)  # fmt: skip
def test_a_request_gives_its_tool_results(provider, key, result):
    body = {key: [{"role": "user", "content": "go"}, result], "tools": [OWN[provider]]}
    request = PROTOCOLS[provider].read_request(body)
    assert (request.user_texts, request.tool_results) == (("go",), (ToolResult("c", "42"),))
    assert len(request.tools) == 1


def block(**fields):
    return {"messages": [{"role": "user", "content": [{"type": "tool_result", **fields}]}]}


def shell_output(**outcome):
    return {"input": [{"type": "shell_call_output", "output": [{"outcome": outcome}]}]}


@pytest.mark.parametrize(
    ("provider", "body", "found"),
    [
        (MESSAGES, block(status="completed"), [(False, True)]),
        (MESSAGES, block(status="failed"), [(True, True)]),
        (MESSAGES, block(status="running"), []),
        (MESSAGES, block(content=[{"type": "image"}]), [(False, False)]),
        (RESPONSES, shell_output(type="exit", exit_code=0), [(False, True)]),
        (RESPONSES, shell_output(type="exit", exit_code=1), [(True, True)]),
        (RESPONSES, shell_output(type="timeout"), [(True, True)]),
        ("bedrock", {"messages": [{"content": [{"toolResult": {"status": "error"}}]}]},
         [(True, True)]),
        ("gemini", {"contents": {"parts": {"function_response": {"response": {"error": "no"}}}}},
         [(True, True)]),
    ],
)  # fmt: skip
def test_a_result_says_whether_it_failed_and_was_read(provider, body, found):
    results = PROTOCOLS[provider].read_request(body).tool_results
    assert [(each.is_error, each.is_readable) for each in results] == found


def test_a_batch_of_actions_is_a_calls_arguments():
    reader, actions = PROTOCOLS[RESPONSES].reader(), [{"type": "type", "text": "DROP"}]
    reader.take_whole({"output": [{"type": "computer_call", "action": None, "actions": actions}]})
    assert reader.reply().calls == (ToolCall("", "computer", {"actions": actions}),)


def test_a_message_stream_keeps_its_fallback_citations_and_compaction():
    reader, cited = PROTOCOLS[MESSAGES].reader(), {"type": "citations_delta", "citation": {"a": 1}}
    steps = [{"type": kind, "input_tokens": 7} for kind in ("compaction", "message")]
    for event in (
        {"type": "message_start", "message": {"model": "first"}},
        {
            "type": "content_block_start",
            "content_block": {"type": "fallback", "to": {"model": "b"}},
        },
        {"type": "content_block_start", "index": 1, "content_block": {"type": "text"}},
        {"type": "content_block_delta", "index": 1, "delta": cited},
        {"type": "message_delta", "usage": {"input_tokens": 7, "iterations": steps}},
    ):
        reader.take_event(event)
    assert (reader.model, reader.usage(), reader.unread) == ("b", Usage(14), [])
    assert reader.body["content"][1]["citations"] == [{"a": 1}]


def tools(*kinds):
    return {"tools": [{"type": kind} for kind in kinds]}


@pytest.mark.parametrize(
    ("provider", "fields", "gone"),
    [
        (MESSAGES, tools("web_fetch_20260318"), "web_fetch"),
        (MESSAGES, tools("bash_code_execution_20270101"), "bash_code"),
        (MESSAGES, {"mcp_servers": [{"url": "x"}], **tools("mcp_toolset")}, "mcp_"),
        (MESSAGES, {"messages": [{"content": [{"type": "tool_addition", "tool": {
            "type": "tool_definition", "definition": {"type": "web_search_20250305"}}}]}]},
         "definition"),
        (RESPONSES, tools("code_interpreter", "not_invented_yet"), "not_invented"),
        (RESPONSES, {**tools("mcp"), "tool_choice": {"type": "mcp"}}, "mcp"),
        (RESPONSES, {"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]},
         "shell"),
        (RESPONSES, {"tools": [{"type": "namespace", **tools("web_search")}]}, "namespace"),
        (RESPONSES, {"input": [{"type": "additional_tools", "tools": [
            {"type": "namespace", **tools("function", "web_search")}]}]}, "web_search"),
        (RESPONSES, {"tools": [{"type": "tool_search"}, {"type": "custom", "defer_loading": True}]},
         "defer_loading"),
        (RESPONSES, {"input": [{"type": "configuration_update", "tools": {
            "add": [OWN[RESPONSES], {"type": "web_search"}]}}]}, "web_search"),
        (CHAT, {"web_search_options": {}}, "web_search_options"),
        (CHAT, {"plugins": [{"id": "web"}]}, "plugins"),
        (CHAT, {"model": "a/b:online"}, "online"),
        (CHAT, {"tools": [{"googleSearch": {}}]}, "googleSearch"),
    ],
)  # fmt: skip
def test_what_would_run_at_the_provider_is_withheld(provider, fields, gone):
    body = copy.deepcopy({**fields, "tools": [OWN[provider], *fields.get("tools", ())]})
    assert PROTOCOLS[provider].withhold(body)
    assert gone not in json.dumps(body)
    assert body["tools"][0] == OWN[provider]


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        (MESSAGES, tools("bash_20250124", "text_editor_20250728", "memory_20250818")),
        (RESPONSES, tools("custom", "local_shell", "shell", "apply_patch")),
        (
            RESPONSES,
            {"input": [{"type": "configuration_update", "tools": {"add": [OWN[RESPONSES]]}}]},
        ),
        (RESPONSES, {"tools": [{"type": "tool_search", "execution": "client"}]}),
        (CHAT, {"model": "research-preview", "tools": [OWN[CHAT]], "tool_choice": OWN[CHAT]}),
    ],
)
def test_the_clients_own_tools_are_left_alone(provider, body):
    sent = copy.deepcopy(body)
    assert (PROTOCOLS[provider].withhold(sent), sent) == ([], body)


@pytest.mark.parametrize(
    "body",
    [
        {"model": "gpt-5-search-api"},
        {"prompt": {"id": "p"}},
        {"model": "@preset/a"},
        {"preset": "a"},
    ],
)
def test_what_cannot_be_withheld_is_refused(body):
    with pytest.raises(CannotWithhold):
        PROTOCOLS[RESPONSES].withhold(body)
