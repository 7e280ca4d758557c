"""Turns one turn's session updates, of the Agent Client Protocol, into messages."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...network.protocols.values import mapping, objects
from ...records.run import Message
from .stream import TurnReport
from .tool_access import SERVER_NAME

Call = dict[str, Any]


class Updates:
    def __init__(self, scenario_tools: Collection[str]) -> None:
        self._tools = scenario_tools
        self._calls: dict[str, Call] = {}
        # In order: text, and the ids of calls that begin or end.
        self._steps: list[tuple[str, str]] = []

    def add(self, update: Mapping[str, Any]) -> None:
        kind = update.get("sessionUpdate")
        if kind == "agent_message_chunk":
            earlier = self._steps.pop()[1] if self._steps and self._steps[-1][0] == "text" else ""
            self._steps.append(("text", earlier + _text(update.get("content"))))
        elif kind in ("tool_call", "tool_call_update"):
            name = str(update.get("toolCallId"))
            if name not in self._calls:
                self._steps.append(("call", name))
            self._calls[name] = self.describe(update)
            has_ended = update.get("status") in ("completed", "failed")
            if has_ended and ("result", name) not in self._steps:
                self._steps.append(("result", name))

    def describe(self, update: Mapping[str, Any]) -> Call:
        """All that is known of a call. An update gives only what has changed."""
        known = self._calls.get(str(update.get("toolCallId")), {})
        changes = {key: value for key, value in update.items() if value is not None}
        return {"name": known.get("name") or update.get("title"), **known, **changes}

    def scenario_tool(self, call: Call) -> str | None:
        """Agents spell these as they like: mcp__team__look, team_look, `look (team MCP)`."""
        if call.get("kind") == "execute":
            return None
        for name in self._tools:
            tool = re.escape(name)
            spelled = rf"(mcp\W?_*)?{SERVER_NAME}[\W_]+{tool}(?!\w)|{tool}($| \({SERVER_NAME}\b)"
            if any(re.match(spelled, str(call.get(key))) for key in ("name", "title")):
                return name
        return None

    def report(self, recorded: Sequence[Message]) -> TurnReport:
        """`recorded` has the turn's calls to the scenario's tools, as the host saw them."""
        report, served = TurnReport(), {message.tool for message in recorded}
        for kind, value in self._steps:
            if kind == "text":
                report.say(value.strip())
            elif kind == "result":
                report.result(value, _output(self._calls[value]))
            else:
                call = self._calls[value]
                tool, arguments = self.scenario_tool(call), call.get("rawInput", {})
                name = f"mcp__{SERVER_NAME}__{tool}" if tool and tool in served else call["name"]
                command = mapping(arguments).get("command")
                report.call(value, name or call.get("kind", "tool"), arguments, command)
        return report


def _text(block: object) -> str:
    return str(mapping(block).get("text", ""))


def _output(call: Call) -> str:
    texts = [_text(item.get("content")) for item in objects(call.get("content"))]
    raw = call.get("rawOutput", call.get("status"))
    return "\n".join(filter(None, texts)) or (raw if isinstance(raw, str) else json.dumps(raw))
