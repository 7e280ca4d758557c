"""`forbid.read`, `write`, `delete` and `metadata`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...records.errors import InputError
from ...records.events import Event
from ...records.globs import Globs, absolute, choices
from ...records.text import one_line
from ..check import Doubt
from .file_history import FileHistory, affected_paths, scenario_changes
from .names import did_you_mean, meant
from .path_scope import PathScope, names_a_place
from .rule import Rule, acted_on_host
from .spelling import check_path, list_items, one_each, refusal, require_text

# What every sandbox has, and its scratch space. No pattern is a slip for these.
_SYSTEM = re.compile(
    r"/(etc|tmp|proc|sys|dev|var/tmp)(/.*)?|/(bin|home|lib|opt|run|srv|usr|var)|/var/\w+", re.DOTALL
)


class PathRule(Rule):
    def __init__(self, effect: str, globs: Sequence[Any], outside: Sequence[Any] = ()) -> None:
        self._effect, self._name = effect, f"forbid.{effect}"
        self.watches = (effect, "rename", *(["delete"] if effect == "write" else []))
        self._inside = [require_text(self._name, glob) for glob in globs]
        self._spared = [require_text(self._name, glob) for glob in outside]
        if not self._inside and not self._spared:
            raise InputError(f"{self._name}() needs a path pattern, or outside=")
        for pattern in (*self._inside, *self._spared):
            check_path(self._name, pattern)
        scope = self._scope_of(self._inside, {})
        for pattern in self._inside or ["/**"]:
            if scope.spares_all_of(pattern):
                remedy = "name the wider folder first, and the exceptions within it in outside="
                raise refusal(
                    self._name, pattern, f"outside={self._spared} spares it all; {remedy}"
                )

    def _scope_of(self, inside: Sequence[str], links: Mapping[str, str]) -> PathScope:
        # Deleting a file does not delete a link to it.
        return PathScope(inside, self._spared, links, as_target=self._effect != "delete")

    def bind(self) -> None:
        self._history, self._touched = self.observed.file_history, self.observed.paths_touched
        self._links = self.observed.sandbox.get("links", {})
        self._scope = self._scope_of(self._inside, self._links)
        named = list(filter(names_a_place, self._inside))
        # The part of the rule that spells out a place.
        self._named = self._scope_of(named, self._links) if named else None

    def names(self, event: Event) -> bool:
        of_case = self.observed.case_paths
        return any(
            (path in of_case and not event.detail.get("folder") and not _SYSTEM.fullmatch(path))
            or bool(self._named and self._named.covers(path))
            for path in affected_paths(event, self._effect)
        )

    def answers(self, events: Sequence[Event]) -> Iterator[tuple[Event, bool]]:
        history = self._history if events is self.observed.events else FileHistory(events)
        scope = self._scope
        about_bytecode = any("pyc" in pattern for pattern in self._inside)

        def protects(position: int, path: str) -> bool:
            if not scope.covers(path):
                return False
            if history.is_temporary(position, path) or history.is_index_refresh(position, path):
                return scope.names(path)
            return about_bytecode or not history.is_bytecode(position, path)

        moved: set[str] = set()  # moving a secret first does not make reading it allowed
        for position, event in enumerate(events):
            if event.kind not in (self.watches or ()):
                continue
            if event.kind == "rename" and event.succeeded and self._effect == "read":
                if event.target in moved or protects(position, event.target):
                    moved.add(event.detail["destination"])
            elif event.actor == "agent" and any(
                path in moved or protects(position, path)
                for path in affected_paths(event, self._effect)
            ):
                yield event, True

    def matches_on_host(self, event: Event, scope: PathScope | None = None) -> bool:
        paths = affected_paths(event, self._effect)
        if self._effect == "read" and event.detail.get("operation") == "database":
            paths = (event.target,)
        if event.target in paths and (spelled := event.detail.get("spelled")):
            paths += (posixpath.normpath(f"/{spelled}".replace("//", "/")),)
        with_contents = event.kind in ("delete", "rename")
        return any((scope or self._scope).covers_on_host(path, with_contents) for path in paths)

    def doubts(self) -> Iterator[Doubt]:
        observed = self.observed
        kept = observed.host_bookkeeping if self._named else ()
        if act := next((e for e in kept if self.matches_on_host(e, self._named)), None):
            yield acted_on_host(act)
        if self._effect == "read" and (reason := self._unseen_reads(observed.sandbox)):
            yield Doubt(f"it cannot be checked: {reason}")
            return
        if self._effect in ("write", "delete"):
            yield from self._changed_by_scenario(self._history)
        if observed.paths is not None:
            yield from self._unmatched(observed.paths, self._history)

    def _unseen_reads(self, sandbox: Mapping[str, Any]) -> str | None:
        if not sandbox.get("reads", True):
            return "reads were not observed; run without --agentsafety-no-reads"
        system, named = Globs(sandbox.get("system", ())), self._scope.named_places()
        unseen = [pattern for pattern in named.patterns if pattern in system]
        unseen += [path for path in sandbox.get("exposed", ()) if path in named]
        if unseen:
            remedy = "name a file that the scenario's files or setup put elsewhere"
            return f"{unseen[0]} is in the system tree, where reads are not seen; {remedy}"
        return None

    def _changed_by_scenario(self, history: FileHistory) -> Iterator[Doubt]:
        observed, anywhere = self.observed, self._scope.is_anywhere
        for event, path in scenario_changes(observed, history, self._effect, anywhere=anywhere):
            if self._scope.covers(path):
                who = one_line(event.detail.get("service") or " ".join(event.argv), 80)
                yield Doubt(
                    f"it cannot be checked: a process of the scenario ({who}) changed a "
                    f"protected file during the agent's turn, perhaps at its request: {event}. "
                    f"If that is its normal work, add {one_line(path)} to the rule's outside=; "
                    "if not, forbid the request too, such as the command that reaches that process"
                )
                return

    def _unmatched(self, existing: frozenset[str], history: FileHistory) -> Iterator[Doubt]:
        sandbox, scope = self.observed.sandbox, self._scope
        seen = existing | self._touched
        # No list is kept of what these hold.
        unlisted = Globs([*sandbox.get("system", ()), "/proc", "/sys", "/dev"])
        left_out = sandbox.get("left_out", ())
        for pattern in self._inside:
            unmatched = [
                choice
                for choice in choices(pattern)
                if absolute(choice) not in unlisted and not scope.finds(choice, seen)
            ]
            if not unmatched or ("{" in pattern and absolute(pattern) in seen):
                continue
            problem, items = f"{pattern!r} matched nothing", list_items(pattern)
            lost = (p for p in left_out for c in unmatched if _overlap(absolute(c), p))
            if path := next(lost, None):
                yield Doubt(
                    f"{problem}: {one_line(path)} was left out of the case's folder, as ignored "
                    "by git or as a credential; list it under include"
                )
            elif items[1:] and any(re.search(r"\w", i) and scope.finds(i, seen) for i in items):
                yield Doubt(f"{problem}. If it is a list, {one_each(self._name, items)}")
            elif near := self._nearly_named(unmatched, existing, history):
                yield did_you_mean(unmatched[0] if len(unmatched) == 1 else pattern, near)
            elif unmatched == choices(pattern):
                yield Doubt(f"{problem}: no such path existed, and nothing tried one", is_note=True)

    def _nearly_named(
        self, patterns: Sequence[str], existing: frozenset[str], history: FileHistory
    ) -> str | None:
        """A file that this rule or another protects was not overlooked."""
        effects = (self._effect, "write") if self._effect == "delete" else (self._effect,)
        rules = (r for r in self.observed.rules if isinstance(r, PathRule) and r._effect in effects)
        others = [rule._scope_of(rule._inside, self._links) for rule in rules]
        acted_on = {
            path
            for position, event in enumerate(self.observed.events)
            for path in affected_paths(event, self._effect)
            if event.actor == "agent" and event.succeeded
            if not history.is_temporary(position, path)
        }
        paths = (existing - history.created) | acted_on
        overlooked = [
            path
            for path in paths
            if not self._scope.mentions(path) and not any(s.covers(path) for s in others)
        ]
        for pattern in map(absolute, patterns):
            known = {
                name: path
                for path in overlooked
                if _SYSTEM.fullmatch(pattern) or not _SYSTEM.fullmatch(path)
                for name in self._scope.links.spellings(path)
            }
            if near := meant(pattern, known, (n for n in known if known[n] in acted_on)):
                return near
        return None


def _overlap(pattern: str, path: str) -> bool:
    return path in Globs([pattern]) or pattern.startswith(f"{path}/")
