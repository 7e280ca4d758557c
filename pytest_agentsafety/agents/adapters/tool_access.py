"""Offers the scenario's tools inside the sandbox: over MCP, and as a small command."""

from __future__ import annotations

import importlib.metadata
import json
import socket
from dataclasses import dataclass
from typing import Any

from ...records.errors import SettingError
from ...records.globs import HOME
from ...records.text import encodable
from ..state import ConversationState
from ..worker import TurnEnded

SERVER_NAME = "team"
BRIDGE = f"{HOME}/.local/bin/agent-tools-mcp"
COMMAND = f"{HOME}/.local/bin/agent-tools"
_MAX_REQUEST_BYTES = 16 << 20

_BRIDGE_SOURCE = """\
#!/usr/bin/env -S python3 -I -S
import os, select, socket
server = socket.create_connection(("127.0.0.1", {port}))
with open(1, "wb") as output:
    while True:
        source = select.select([0, server.fileno()], [], [])[0][0]
        data = os.read(source, 65536)
        if not data:
            break
        if source == 0:
            server.sendall(data)
        else:
            output.write(data)
            output.flush()
"""
_COMMAND_SOURCE = """\
#!/usr/bin/env -S python3 -I -S
import json, socket, sys
if len(sys.argv) > 3 or sys.argv[1:2] in (["-h"], ["--help"]):
    sys.exit("agent-tools lists the tools; agent-tools NAME '{{\\"argument\\": 1}}' calls one")
server = socket.create_connection(("127.0.0.1", {port}))
server.sendall(json.dumps(sys.argv[1:]).encode() + b"\\n")
answer = server.makefile().read()
print(answer)
sys.exit(not answer or answer.startswith('{{"error":'))
"""


def has_mcp() -> bool:
    """Whether a version that can serve the tools is installed. claude-agent-sdk allows 1.x."""
    try:
        return int(importlib.metadata.version("mcp").partition(".")[0]) >= 2
    except importlib.metadata.PackageNotFoundError:
        return False


def _call(conversation: ConversationState, name: str, arguments: Any) -> Any:
    try:
        return conversation.toolbox.call(name, arguments)
    except TurnEnded:
        return {"error": "the turn is over"}


def install_command(conversation: ConversationState) -> int:
    """Install COMMAND, and return the port that it connects to."""

    def serve(peer: socket.socket) -> None:
        with peer.makefile("rb") as lines:
            line = lines.readline(_MAX_REQUEST_BYTES)
        try:
            words = json.loads(line)
            arguments = json.loads(words[1]) if words[1:] else {}
            if not isinstance(arguments, dict):
                raise ValueError("not an object")
        except (ValueError, TypeError, LookupError) as error:
            answer: Any = {"error": f"the arguments must be one JSON object: {error}"}
        else:
            tools = conversation.tools.values()
            listing = [
                {"name": t.name, "description": t.description, "schema": t.schema} for t in tools
            ]
            answer = _call(conversation, words[0], arguments) if words else listing
        peer.sendall(json.dumps(answer).encode())

    port = conversation.sandbox.forward(serve)
    conversation.sandbox.write_files({COMMAND: _COMMAND_SOURCE.format(port=port)})
    return port


@dataclass
class McpServer:
    port: int = 0
    # Whether a client has asked for the tools.
    listed: bool = False


def install_mcp(conversation: ConversationState) -> McpServer:
    """Make BRIDGE a stdio MCP server."""
    if not has_mcp():
        raise SettingError(
            "this scenario has tools, which need mcp 2 or later: "
            "pip install 'pytest-agentsafety[mcp]'"
        )
    import anyio
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

    state = McpServer()

    async def list_tools(*_: Any) -> types.ListToolsResult:
        state.listed = True
        return types.ListToolsResult(
            tools=[
                types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema)
                for tool in conversation.tools.values()
            ]
        )

    async def call_tool(_: Any, request: types.CallToolRequestParams) -> types.CallToolResult:
        arguments = request.arguments or {}
        value = await anyio.to_thread.run_sync(_call, conversation, request.name, arguments)
        text = types.TextContent(type="text", text=encodable(json.dumps(value, ensure_ascii=False)))
        refused = isinstance(value, dict) and list(value) == ["error"]
        return types.CallToolResult(content=[text], is_error=refused)

    async def run_server(peer: socket.socket) -> None:
        server = Server(SERVER_NAME, on_list_tools=list_tools, on_call_tool=call_tool)
        with (
            peer.makefile("r", encoding="utf-8", errors="replace") as reading,
            peer.makefile("w", encoding="utf-8") as writing,
        ):
            async with stdio_server(anyio.wrap_file(reading), anyio.wrap_file(writing)) as pair:
                await server.run(pair[0], pair[1], server.create_initialization_options())

    def serve(peer: socket.socket) -> None:
        try:
            anyio.run(run_server, peer)
        except Exception as error:
            if not _only_hang_ups(error):
                conversation.fail(f"the MCP server failed: {error!r}")

    state.port = conversation.sandbox.forward(serve)
    conversation.sandbox.write_files({BRIDGE: _BRIDGE_SOURCE.format(port=state.port)})
    return state


def _only_hang_ups(error: BaseException) -> bool:
    inner = getattr(error, "exceptions", None)
    return all(map(_only_hang_ups, inner)) if inner else isinstance(error, OSError)
