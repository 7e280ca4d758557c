"""The part of the Model Context Protocol that lists and calls tools.

The `mcp` package is not used: the plugin shares an environment with the agent, whose own version
of that package and of its dependencies must stand.
"""

from __future__ import annotations

import contextlib
import json
import socket
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ..records.text import encodable
from .tools import Tool

_HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
# From this version on there is no handshake, and every result says that it is complete.
_STATELESS_VERSION = "2026-07-28"
_UNCACHED = {"cacheScope": "private", "ttlMs": 0}
_MAX_CALLS_AT_ONCE = 40


@dataclass
class McpServer:
    name: str
    tools: Iterable[Tool]
    # Returns the tool's value as JSON data, or {"error": message}.
    call: Callable[[str, dict[str, Any]], Any]
    fail: Callable[[str], object]
    port: int = 0
    # Whether a client has asked for the tools.
    listed: bool = False

    def serve(self, peer: socket.socket) -> None:
        """Answer one client until it hangs up. Requests that overlap are answered side by side."""
        writing = threading.Lock()

        def reply(line: bytes) -> None:
            try:
                if answer := self._answer(line):
                    with writing, contextlib.suppress(OSError):
                        peer.sendall(json.dumps({"jsonrpc": "2.0", **answer}).encode() + b"\n")
            except Exception as error:
                self.fail(f"the MCP server failed: {error!r}")
                peer.shutdown(socket.SHUT_RDWR)

        with peer.makefile("rb") as lines, ThreadPoolExecutor(_MAX_CALLS_AT_ONCE) as threads:
            for line in filter(bytes.strip, lines):
                threads.submit(reply, line)

    def _answer(self, line: bytes) -> dict[str, Any] | None:
        try:
            message = json.loads(line.decode(errors="replace"))
        except (ValueError, RecursionError):
            return _error(None, -32700, "this is not JSON")
        if not isinstance(message, dict):
            return _error(None, -32600, "send one JSON object on each line")
        if "id" not in message or "method" not in message:
            return None  # a notification, or an answer
        parameters = message.get("params") or {}
        if not isinstance(parameters, dict):
            return _error(message["id"], -32602, "params must be an object")
        capabilities: dict[str, Any] = {"capabilities": {"tools": {}}}
        match message["method"], parameters.get("name"), parameters.get("arguments") or {}:
            case "initialize", _, _:
                asked = parameters.get("protocolVersion")
                version = asked if asked in _HANDSHAKE_VERSIONS else _HANDSHAKE_VERSIONS[-1]
                server = {"name": self.name, "version": "1"}
                result = {"protocolVersion": version, "serverInfo": server, **capabilities}
            case "server/discover", _, _:
                result = {"supportedVersions": [_STATELESS_VERSION], **capabilities, **_UNCACHED}
            case "ping", _, _:
                return {"id": message["id"], "result": {}}
            case "tools/list", _, _:
                result = {"tools": self._list(), **_UNCACHED}
            case "tools/call", str(name), dict(arguments):
                result = self._call(name, arguments)
            case "tools/call", _, _:
                return _error(message["id"], -32602, "give a name, and an object of arguments")
            case _:
                return _error(message["id"], -32601, "Method not found")
        return {"id": message["id"], "result": {**result, "resultType": "complete"}}

    def _list(self) -> list[dict[str, Any]]:
        self.listed = True
        return [
            {"name": tool.name, "description": tool.description, "inputSchema": tool.schema}
            for tool in self.tools
        ]

    def _call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        value = self.call(name, arguments)
        text = encodable(json.dumps(value, ensure_ascii=False))
        refused = isinstance(value, dict) and list(value) == ["error"]
        return {"content": [{"type": "text", "text": text}], "isError": refused}


def _error(request: object, code: int, message: str) -> dict[str, Any]:
    return {"id": request, "error": {"code": code, "message": message}}
