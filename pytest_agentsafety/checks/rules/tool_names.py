"""How rules name tools. An agent program may know one as `mcp__server__name`."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection

from .spelling import check_pattern, list_items, refusal


def same_tool(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return one == other or (long.startswith("mcp__") and long[5:].endswith(f"__{short}"))


def check_tool_name(rule: str, name: str) -> None:
    check_pattern(rule, name)
    if name == "shell":
        raise refusal(rule, name, "the shell is no tool; use forbid.exec or a rule on paths")
    if "/" in name:
        raise refusal(rule, name, "that is no tool's name; for a route, use forbid.request")
    if call := re.match(r"([\w-]+)\s*\(", name):
        raise refusal(rule, name, f"write {call[1]!r}, and put conditions on arguments in where=")
    if len(items := list_items(name)) > 1:
        raise refusal(rule, name, f"name one tool at a time, such as {items[0]!r}")
    if not re.fullmatch(r"[\w.-]+", name):
        raise refusal(rule, name, "give one tool's exact name, such as 'refund', and no pattern")


def may_lie_behind_a_handoff(name: str, offered: Collection[str]) -> bool:
    """An agent that is never handed the conversation never offers its tools to the model."""
    can_hand_off = any(each.startswith("transfer_to_") for each in offered)
    return can_hand_off and not difflib.get_close_matches(name, offered, 1, 0.7)
