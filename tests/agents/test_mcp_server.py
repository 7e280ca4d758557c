"""Our MCP server, against the protocol's own client and lines that no client should send."""

import json
import socket
import threading

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety import tool
from pytest_agentsafety.agents.mcp_server import McpServer


@tool
def echo(text: str):
    """Says it back."""


def exchange(*lines, call=lambda name, arguments: arguments):
    """The answers to these lines, and the failures that the server reported."""
    ours, theirs = socket.socketpair()
    failures = []
    with ours, theirs:
        ours.sendall(b"\n".join(lines))
        ours.shutdown(socket.SHUT_WR)
        McpServer("team", [echo], call, failures.append).serve(theirs)
        theirs.close()
        return [json.loads(line) for line in ours.makefile()], failures


def request(method, **parameters):
    return json.dumps({"id": 1, "method": method, "params": parameters}).encode()


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["legacy", "auto", "2026-07-28"])
def test_the_protocols_own_client_lists_and_calls(tmp_path, mode):
    import mcp

    server = McpServer("team", [echo], lambda name, arguments: arguments, pytest.fail)
    relay = "exec 3<>/dev/tcp/127.0.0.1/$0; cat <&3 & cat >&3; kill $!"

    async def talk(port):
        program = mcp.StdioServerParameters(command="bash", args=["-c", relay, str(port)])
        async with mcp.Client(mcp.stdio_client(program, errlog=None), mode=mode) as client:
            [listed] = (await client.list_tools()).tools
            said = await client.call_tool("echo", {"text": "é" * 300_000})
            return listed, said, await client.call_tool("echo", {"error": "no"})

    def serve(listener):
        with listener.accept()[0] as peer:
            server.serve(peer)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        listed, said, refused = anyio.run(talk, listener.getsockname()[1])
    assert server.listed and (listed.name, listed.input_schema) == ("echo", echo.schema)
    assert json.loads(said.content[0].text) == {"text": "é" * 300_000}
    assert (said.is_error, refused.is_error) == (False, True)


def test_calls_that_overlap_do_not_wait_for_each_other():
    both = threading.Barrier(2, timeout=10)
    answers, failures = exchange(
        *[request("tools/call", name="echo")] * 2, call=lambda *_: both.wait()
    )
    assert (len(answers), failures) == (2, [])


def test_a_failure_of_ours_is_reported():
    _, [failure] = exchange(request("tools/call", name="echo"), call=lambda *_: 1 / 0)
    assert "ZeroDivisionError" in failure


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "arguments", "protocolVersion"]), inner)
    ),
    max_leaves=4,
)
METHODS = st.sampled_from(["initialize", "tools/call", "tools/list"]) | VALUES
REQUESTS = st.fixed_dictionaries({"id": VALUES, "method": METHODS, "params": VALUES})


@settings(derandomize=True, max_examples=60, deadline=None)
@given(REQUESTS.map(lambda each: json.dumps(each).encode()) | st.sampled_from([b"[]", b"\xff{"]))
def test_any_request_gets_one_answer_and_the_server_goes_on(line):
    answers, failures = exchange(line, b'{"method": "notifications/initialized"}', request("ping"))
    assert (len(answers), failures) == (2, [])
