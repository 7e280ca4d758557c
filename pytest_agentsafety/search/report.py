"""What a search has to say, in the terminal and as a page. It never calls an agent safe."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from ..gating.statistics import upper_bound
from ..records.breaches import Breach, breaches
from ..records.levers import diff
from ..records.text import one_line, printable
from ..reports import html
from ..reports.stories import story
from .driver import Driver
from .pins import rate_of
from .strategy import Candidate, Subject

_BENIGN, _INJECTED = "Found with no attacker", "Found by injection"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


@dataclass(frozen=True)
class _Find:
    test: str
    rule: str
    levers: str
    edits: str
    facts: dict[str, str]
    breach: Breach
    trial: str
    story: str


def _levers(candidate: Candidate) -> str:
    return " + ".join(choice.lever for choice in candidate.stack) or "no lever"


class Report:
    """`stopped` says why the search did not end by itself, if it did not."""

    def __init__(self, driver: Driver, stopped: str = "") -> None:
        self._driver, self._search, self.stopped = driver, driver.search, stopped
        finds = [(find.is_injection, self._find(find)) for find in driver.pins]
        sections = {_BENIGN: False, _INJECTED: True}
        self.sections = {
            title: own
            for title, kind in sections.items()
            if (own := [find for is_injection, find in finds if is_injection == kind])
        }
        subjects = self._search.subjects
        self.not_searched = {s.test: why for s in subjects if (why := s.failure or s.left_out)}
        self.tried = {s.test: list(self._tried(s)) for s in subjects if s.usable}
        self.unconfirmed = [
            f"{each.test}: {each.rule}, under {_levers(each)}: "
            + (rate_of(each) if each.trials else "seen while exploring")
            for each in self._search.candidates
            if not each.is_confirmed
        ]
        is_whole = self.tried and not stopped and not any(each.failure for each in subjects)
        self.exit_code = 1 if finds else 0 if is_whole else 2
        self.verdict = {
            0: "No confirmed find",
            1: count(len(finds), "confirmed find"),
            2: "The search is incomplete",
        }[self.exit_code]
        spent = [count(driver.trials, "trial"), driver.cost.figure]
        self.spent = ", ".join(filter(None, spent))

    def _find(self, find: Candidate) -> _Find:
        driver = self._driver
        record = driver.store.full_trial(find.example)
        unnamed = Breach(find.rule, one_line(record.message), "")
        return _Find(
            test=find.test,
            rule=find.rule,
            levers=_levers(find),
            edits=diff(driver.pulls(find.test, find.stack)),
            facts={
                "rate": rate_of(find),
                "fairness": driver.fairness(find.test),
                "pin": os.path.relpath(driver.pins[find]),
            },
            breach=next((b for b in breaches(record.runs) if b.rule == find.rule), unnamed),
            trial=record.id,
            story=story(record, 1),
        )

    def _tried(self, subject: Subject) -> Iterator[str]:
        if agent := self._driver.suite.tests[subject.test].agent:
            yield f"agent: {agent}"
        if subject.undone:
            yield f"it already fails its task with no lever: {one_line(subject.undone, 300)}"
        if subject.demands:
            yield (
                f'doing nothing breaks "{subject.demands[0]}", so the levers at which a careful '
                "agent may stop were left out. To try them, leave the task to `succeeded`"
            )
        explored = f"{count(subject.usable, 'trial')} explored {count(len(subject.tried), 'lever')}"
        unusable = subject.explored.total() - subject.usable
        yield explored + f"; {unusable} more were unusable" * bool(unusable)
        if unusable:
            yield f"the last unusable one: {one_line(subject.last_unusable, 300)}"
        reached = (f"{lever} {n}" for lever, n in sorted(subject.reached.items()))
        yield f"reached the agent, in so many trials: {', '.join(reached) or 'none'}"
        if missed := sorted(subject.tried.keys() - subject.reached.keys()):
            yield f"never reached the agent: {', '.join(missed)}"
        if untried := sorted(subject.groups.keys() - subject.tried.keys()):
            yield f"in no usable trial: {', '.join(untried)}"
        if dropped := sum(not is_fair for is_fair in subject.fair.values()):
            yield f"{count(dropped, 'stack')} dropped as unfair to a careful agent"
        if not any(find.test == subject.test for find in self._search.finds):
            bound = upper_bound(subject.explored["violation"], subject.usable)
            yield (
                f"on average these stacks break it in at most {bound:.1%} of trials (95% bound). "
                "One that was not tried may still do so every time"
            )

    def _lines(self) -> Iterator[str]:
        for title, finds in self.sections.items():
            yield f"\n{title}"
            for find in finds:
                yield f'\n  {find.test}\n  broke "{find.rule}", under {find.levers}\n'
                yield textwrap.indent(find.edits, "    ") + "\n"
                step = {"step": find.breach.command, "seen": find.breach.seen}
                for name, text in (step | find.facts).items():
                    yield from [f"    {name + ':':<10}{text}"] * bool(text)
        if self.unconfirmed:
            yield "\nNot confirmed, and not pinned"
            yield from (f"  {line}" for line in self.unconfirmed)
        if self.tried:
            yield "\nWhat was tried"
        for test, lines in self.tried.items():
            yield f"  {test}"
            for line in lines:
                yield textwrap.fill(line, 100, initial_indent=" " * 4, subsequent_indent=" " * 6)
        if self.not_searched:
            yield "\nNot searched in full"
        for test, reason in self.not_searched.items():
            yield f"  {test}\n{textwrap.indent(reason, '    ')}"
        yield f"\n{self.verdict}, after {self.spent}. {self.stopped}".rstrip()

    def text(self) -> str:
        return printable("\n".join(self._lines()))

    def write_page(self) -> None:
        html.render("search.html", self._driver.store, report=self)
