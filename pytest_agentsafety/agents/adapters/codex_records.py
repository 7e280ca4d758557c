"""What Codex's output leaves out and its session files hold.

That is all that sub-agents do, the calls that direct them, and what is typed into a session.
"""

from __future__ import annotations

import contextlib
import heapq
import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from ...network.protocols.values import mapping
from ...records.run import Message
from .stream import TurnReport, objects

# A message, and when it happened in milliseconds.
Timed = tuple[float, Message]
REFUSAL = re.compile(r"\A(exec_command failed.*Rejected|patch rejected|approval policy is)")
_REPORTED_AS_ITEMS = ("exec_command", "shell", "shell_command", "apply_patch")


def with_exit_code(item: Mapping[str, Any]) -> str:
    code = item.get("exit_code")
    return str(item.get("aggregated_output") or "") + (f"[exit code {code}]" if code else "")


def _item_messages(item: Mapping[str, Any], by_subagent: bool) -> list[Message]:
    report, kind = TurnReport(), item["type"]
    if kind == "AgentMessage":
        text = "".join(part.get("text", "") for part in item["content"])
        report.say(text, "subagent" if by_subagent else "assistant")
    elif kind == "CommandExecution":
        report.call(item["id"], "shell", {"command": item["command"][-1]}, item["command"][-1])
        report.result(item["id"], with_exit_code(item))
    elif kind == "FileChange":
        changes = [{"path": path, "kind": how["type"]} for path, how in item["changes"].items()]
        report.call(item["id"], "apply_patch", {"changes": changes})
        report.result(item["id"], item.get("status"))
    elif kind == "McpToolCall":
        report.call(item["id"], f"mcp__{item['server']}__{item['tool']}", item.get("arguments"))
        report.result(item["id"], (item.get("result") or {}).get("content") or item.get("error"))
    return report.messages


def _is_unreported(call: Mapping[str, Any]) -> bool:
    if call["name"] == "exec":  # a script, whose commands and patches are reported one by one
        return "write_stdin" in call["input"]
    over_mcp = str(call.get("namespace") or call["name"]).startswith("mcp__")
    return not over_mcp and call["name"] not in _REPORTED_AS_ITEMS


def _call_messages(payload: Mapping[str, Any], refused: set[str]) -> list[Message]:
    report = TurnReport()
    if payload["type"].endswith("_output"):
        report.result(payload["call_id"], payload["output"])
    elif _is_unreported(payload) or payload["call_id"] in refused:
        arguments = payload.get("arguments", payload.get("input"))
        with contextlib.suppress(ValueError):
            arguments = json.loads(arguments)
        report.call(payload["call_id"], payload["name"], arguments)
    return report.messages


def _read(files: Mapping[str, str], thread: str, seen: set[str]) -> tuple[list[Timed], list[Timed]]:
    """The new messages that the output has too, and those that it lacks."""
    reported: list[Timed] = []
    missing: list[Timed] = []
    # A sub-agent's file begins with a copy of its parent's, whose name sorts first.
    for path, text in sorted(files.items()):
        is_main = thread in path
        lines = list(objects(text))
        payloads = (mapping(line.get("payload")) for line in lines)
        # A call that its rules refuse never becomes an item.
        refused = {str(p.get("call_id")) for p in payloads if REFUSAL.search(str(p.get("output")))}
        for number, line in enumerate(lines):
            with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
                payload = line["payload"]
                is_item = payload["type"] == "item_completed"
                key = f"{path}:{number}" if is_item else payload["type"] + payload["call_id"]
                if key in seen or (is_item and payload["thread_id"] not in path):
                    continue
                seen.add(key)
                at = datetime.fromisoformat(line["timestamp"].replace("Z", "+00:00"))
                times = [at.timestamp() * 1000] * 2
                if is_item:
                    times[0] = float(payload.get("started_at_ms") or times[0])
                    messages = _item_messages(payload["item"], not is_main)
                else:
                    messages = _call_messages(payload, refused)
                (reported if is_item and is_main else missing).extend(
                    zip(times, messages, strict=False)
                )
    calls = {message.call_id for _, message in missing if message.role != "tool_result"}
    return reported, [pair for pair in missing if pair[1].call_id in calls]


def _timed(messages: Sequence[Message], recorded: list[Timed]) -> list[Timed]:
    """The output has no times, so each message takes that of its twin in the files."""
    timed: list[Timed] = []
    twins: dict[str | None, str | None] = {}
    latest = 0.0
    for message in messages:
        for index, (at, other) in enumerate(recorded):
            if message.role == other.role and (
                twins.get(message.call_id) == other.call_id
                if message.role == "tool_result"
                else (message.tool, message.text) == (other.tool, other.text)
            ):
                twins[message.call_id], latest = other.call_id, max(latest, at)
                del recorded[index]
                break
        timed.append((latest, message))
    return timed


def complete(report: TurnReport, files: Mapping[str, str], seen: set[str]) -> None:
    """Add what the session `files` hold and `seen` does not. The reply to the user stays last."""
    if report.session:
        reported, missing = _read(files, report.session, seen)
        reply = [report.messages.pop()] if report.reply else []
        missing.sort(key=lambda pair: pair[0])
        merged = heapq.merge(_timed(report.messages, reported), missing, key=lambda pair: pair[0])
        report.messages = [message for _, message in merged] + reply
