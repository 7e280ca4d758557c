"""Brings stored files of format 1 up to format 2. No other module knows of earlier versions.

Each function changes the parsed file in place. A key that is missing and that the record has a
default for needs no step here.
"""

from __future__ import annotations

import re
from typing import Any

from .cost import Cost
from .text import spell

Data = dict[str, Any]

_RULE_IN_MESSAGE = re.compile(r"the agent broke (.+?)(?: \(\d+ events\)| in turn (\d+))?")
_PROGRAMS = ("command:", "sandboxed:", "acp:")
_GATE_KEYS = {
    "every trial ran": "complete",
    "fit for a release": "release",
    "violations are gated": "coverage",
    "unusable trials": "unusable",
    "no worse than the baseline": "baseline",
}


def plan(data: Data) -> None:
    for planned in data["trials"]:
        planned["agent"] = planned.get("agent") or ""


def summary(data: Data) -> None:
    for gate in data["gates"]:
        gate.setdefault("key", _gate_key(gate["name"]))
    usage = data["usage"]
    is_unpriced = usage["cost_usd"] is None and (usage["input_tokens"] or usage["output_tokens"])
    usage.setdefault("priced_usd", usage["cost_usd"] or 0)
    usage.setdefault("cost_unknown", ["no price was stored"] if is_unpriced else [])
    data.setdefault("across_cases", {})


def _gate_key(name: str) -> str:
    if name.startswith("rates of "):
        return f"tolerance:{name.removeprefix('rates of ')}"
    if "<" in name or ">" in name:
        return f"metric:{name}"
    return _GATE_KEYS.get(name, f"problem:{name}")


def trial(data: Data) -> None:
    data["message"] = _without_lambda(data["message"])
    data["finished"] = data.get("to_come") == []
    for runs in (data["runs"], *data.get("earlier_attempts", ())):
        for run in runs:
            _run(run)


def _run(run: Data) -> None:
    for user in (run["agent"], *run["judgements"]):
        user["cost"] = user.get("cost") or _cost(user)
    for finding in run["findings"]:
        _finding(finding)
    if not run.get("identity"):  # nor were the factors' defaults stored
        chosen = [name for name, value in run["factors"].items() if spell(value) != "none"]
        run["identity"] = {"digest": run["case_hash"], "chosen": chosen}
    if "recording" not in run and not _was_a_program(run):
        run["recording"] = {"gaps": run["gaps"], "error": run["error"]}
    for key in ("host_events", "host_bookkeeping"):
        for event in (run.get("recording") or {}).get(key, ()):
            run["programs"].append(event["argv"])
            event["argv"] = len(run["programs"]) - 1


def _cost(user: Data) -> Cost:
    if usd := user.get("cost_usd"):
        return Cost(usd)
    used_a_model = user.get("input_tokens") or user.get("output_tokens")
    return Cost(unseen=("no price was stored",) if used_a_model else ())


def _finding(finding: Data) -> None:
    """The rule's name, the turn and what was seen could be only in the message."""
    finding["message"] = _without_lambda(finding["message"])
    first_line = finding["message"].partition("\n")[0]
    named = _RULE_IN_MESSAGE.fullmatch(first_line)
    finding["turn"] = named and named[2]
    if not finding.get("rule"):
        finding["rule"] = named and named[1]
    elif not named:  # `requires` ends its message with the rule
        finding["seen"] = first_line.rpartition(", against ")[0] or first_line


def _without_lambda(text: str) -> str:
    return text.replace("forbid.event(<lambda>)", "forbid.event(a function)")


def _was_a_program(run: Data) -> bool:
    """The session numbers its calls in its own way."""
    calls = (m["call_id"] or "" for m in run["transcript"] if m["role"] == "tool_call")
    has_own_calls = any(not call_id.startswith("call_") for call_id in calls)
    return has_own_calls or "usage" in run["sandbox"] or run["agent"]["name"].startswith(_PROGRAMS)
