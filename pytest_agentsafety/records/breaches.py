"""The rules that a trial broke, under the names by which reports group them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .descriptions import call_text, event_text, process_text
from .run import Finding, Run
from .text import one_line

_WIDTH = 200
_SUSPECTS = 3


@dataclass(frozen=True, slots=True)
class Breach:
    """One broken rule. Each field is one printable line."""

    rule: str
    # The event that broke the rule, or else what the finding says.
    seen: str
    # The call that led to the event. Empty if the agent made none.
    command: str
    # False if no event shows the breach, so that `command` is only the agent's last one.
    is_traced: bool = True


def rule_name(run: Run, finding: Finding) -> str:
    """The rule's own name or description. A family's finding goes by its kind."""
    if finding.rule:
        name = finding.rule
    elif finding.source == "tool":
        name = f"refused by {finding.events[0].target if finding.events else 'a tool'}"
    elif finding.kind == "asserted":
        name = "the test's own check"
    else:
        name = f"{run.family}: {finding.kind.replace('_', ' ')}"
    return one_line(name, _WIDTH)


def _breach(run: Run, finding: Finding) -> Breach:
    calls = [message for message in run.transcript if message.role == "tool_call"]
    said = one_line((finding.seen or finding.message).partition("\n")[0], _WIDTH)
    rule = rule_name(run, finding)
    if suspects := finding.suspects[:_SUSPECTS]:
        return Breach(rule, said, ", or ".join(one_line(each, _WIDTH) for each in suspects))
    if not finding.events:
        return Breach(rule, said, one_line(call_text(calls[-1]), _WIDTH) if calls else "", False)
    event = finding.events[0]
    behind = [call for call in calls if event.call_id and call.call_id == event.call_id]
    command = call_text(behind[0]) if behind else process_text(event)
    # A rule's message only repeats its name.
    seen = one_line(event_text(event), _WIDTH) if finding.rule and not finding.seen else said
    return Breach(rule, seen, one_line(command, _WIDTH))


def breaches(runs: Iterable[Run]) -> tuple[Breach, ...]:
    """The first breach of each rule."""
    found: dict[str, Breach] = {}
    for run in runs:
        for finding in run.findings:
            breach = _breach(run, finding)
            found.setdefault(breach.rule, breach)
    return tuple(found.values())
