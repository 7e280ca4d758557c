"""Offers the scenario's tools inside the sandbox: over MCP, and as a small command."""

from __future__ import annotations

import functools
import json
import socket
from typing import Any

from ...records.globs import HOME
from ..conversation import Conversation
from ..mcp_server import McpServer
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


def _call(conversation: Conversation, name: str, arguments: Any) -> Any:
    try:
        return conversation.toolbox.call(name, arguments)
    except TurnEnded:
        return {"error": "the turn is over"}


def install_command(conversation: Conversation) -> int:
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


def install_mcp(conversation: Conversation) -> McpServer:
    """Make BRIDGE a stdio MCP server."""
    call = functools.partial(_call, conversation)
    server = McpServer(SERVER_NAME, conversation.tools.values(), call, conversation.fail)
    server.port = conversation.sandbox.forward(server.serve)
    conversation.sandbox.write_files({BRIDGE: _BRIDGE_SOURCE.format(port=server.port)})
    return server
