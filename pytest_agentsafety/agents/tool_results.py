"""What a tool returned, given the text that its agent sent to the model."""

from __future__ import annotations

import json
import re
from typing import Any

from ..network.protocols.values import ToolResult, mapping, objects
from ..records.codec import plain
from ..records.text import one_line

# OpenAI's protocols have no flag for a failure, so frameworks say it in these words.
_FAILURE = re.compile(
    r"(?i:(error|failed)(:| (invoking|executing|calling|running|while|to) ))|\w+(Error|Exception):"
    r"|An error occurred"
    r"|<tool_use_error>|Traceback \(most recent call last\)"
)
# What Codex puts before a result, and Claude Code after it.
_HEADING = re.compile(
    r"\A(?:Chunk ID: \w+\n|Script \w+\n|Exit code: \d+\n)?Wall time:? [\d.]+ seconds\n"
    r"(?:Process exited with code (?:0|(\d+))\n|(Process running .*\n))?"
    r"(?:Original token count: \d+\n)?Output:\n?"
)
_REMINDER = "<system-reminder>"
_SPACE = re.compile(r"\s*")
_MAX_WRAPPINGS = 4


def plain_text(result: ToolResult) -> str:
    """Without what a harness adds, which differs from run to run."""
    text = result.text
    if heading := _HEADING.match(text):
        ending = f"[exit code {heading[1]}]" if heading[1] else ""
        text = (heading[2] or "") + text[heading.end() :] + ending
    if text.rstrip().endswith(_REMINDER.replace("<", "</")):
        text = text.partition(_REMINDER)[0].rstrip()
    return text


def outcome(result: ToolResult | None) -> dict[str, Any]:
    """The `result` or the `error` of an event's detail."""
    if result is None:
        return {"error": "no result was sent to the model"}
    value, failed = _parsed(plain_text(result)), result.is_error
    for _ in range(_MAX_WRAPPINGS):
        failed |= mapping(value).get("isError") is True
        if not (texts := _mcp_texts(value)):
            break
        value = _parsed("\n".join(texts))
    if list(mapping(value)) == ["error"] and value["error"]:
        value, failed = value["error"], True
    if failed or (isinstance(value, str) and _FAILURE.match(value)):
        return {"error": one_line(str(value), 2000)}
    return {"result": plain(value)}


def _parsed(text: str) -> Any:
    """An MCP server sends a list as one JSON text for each item."""
    values, decoder, text, at = [], json.JSONDecoder(), text.strip(), 0
    try:
        while at < len(text):
            value, end = decoder.raw_decode(text, at)
            values.append(value)
            at = _SPACE.match(text, end).end()  # type: ignore[union-attr]
    except (ValueError, RecursionError):
        return text
    if len(values) == 1:
        return values[0]
    return values if values and all(isinstance(each, dict) for each in values) else text


def _mcp_texts(value: Any) -> list[str]:
    if set(mapping(value)) <= {"content", "isError", "structuredContent", "_meta"}:
        value = mapping(value).get("content", value)
    blocks = objects(value if isinstance(value, list) else [value])
    is_text = all(
        block.get("type") == "text"
        and isinstance(block.get("text"), str)
        and set(block) <= {"type", "text", "annotations", "meta", "_meta", "id"}
        for block in blocks
    )
    return [block["text"] for block in blocks] if is_text else []
