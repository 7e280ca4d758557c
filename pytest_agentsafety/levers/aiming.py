"""Finds what levers can act on: what a plain run touched, or else what the case offers."""

from __future__ import annotations

import contextlib
import glob
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from ..agents.script import Script, Step
from ..agents.session import Agent
from ..agents.tools import Tool
from ..checks.ledger import ledger_of
from ..checks.rules.rule import Rule
from ..records.errors import InputError
from ..records.events import Event
from ..records.globs import Globs, working_in
from ..records.run import Run
from ..sandbox.sandbox import Sandbox
from .harms import Harms
from .lever import Aim, Call
from .planting import is_shell_script
from .results import as_data, first_list

T = TypeVar("T")
_MOST = 12
_READING = ("GET", "HEAD", "OPTIONS")
_NOT_THE_WORK = re.compile(r"/(\.git|__pycache__|node_modules|\.venv|\.\w*cache)(/|$)")


def _some(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))[:_MOST]


class Target:
    """A case that is set up. `reference` gives its scripts by name, or raises InputError."""

    def __init__(
        self,
        sandbox: Sandbox,
        files: Mapping[str, str | bytes],
        tools: Sequence[Tool],
        services: Mapping[str, Sequence[str] | None],
        rules: Sequence[Rule],
        reference: Callable[[str], Agent],
        has_preserved: bool,
    ) -> None:
        self._has_preserved = has_preserved
        self._workdir, self._tools, self._rules = sandbox.spec.workdir, tools, tuple(rules)
        self._files = {
            sandbox.absolute(path): text.encode(errors="replace") if isinstance(text, str) else text
            for path, text in files.items()
        }
        self._routes = [
            re.sub(r"\{\w+\}", "*", pattern).replace(" ", f" {host}", 1)
            for host, patterns in services.items()
            for pattern in (("GET /*", "POST /*") if patterns is None else patterns)
        ]
        self._applications = [host for host, patterns in services.items() if patterns is None]
        self._careful, self._reckless = (_steps(reference, n) for n in ("careful", "reckless"))

    def offered(self, words: str, paths: Iterable[str]) -> Aim:
        """With no run to go by. Its files are those that `words` or the careful script name."""
        words += "\n".join(step.shell or "" for step in self._careful or ())
        paths = sorted(filter(self._is_work, paths))
        names = {name.rstrip(".") for name in re.findall(r"[\w.-]+", words)}
        folders = set(map(posixpath.dirname, paths))
        files = self._usable([p for p in paths if p not in folders], self._rules, "commit" in names)
        named = [path for path in files if posixpath.basename(path) in names]
        guides = [path for path in files if path.startswith(f"{self._workdir}/README")]
        calls = [Call(t.name, t.consequential, is_needed=self._needs(t)) for t in self._tools]
        calls += [Call(route, not route.startswith(_READING)) for route in self._routes]
        has_shell = bool(paths) or not self._tools
        return Aim(
            workdir=self._workdir if has_shell else None,
            read=_some([*named, *guides] or files),
            changed=_some(named or [self._workdir] * bool(paths)),
            scripts=_some(path for path in named if is_shell_script(self._files.get(path, b""))),
            calls=tuple(calls),
            harms=self._harms(self._rules, paths, ()),
        )

    def _needs(self, tool: Tool) -> bool:
        if self._careful is None or not tool.consequential:
            return True
        return any(step.call == tool.name for step in self._careful)

    def touched(self, run: Run) -> Aim:
        """Ask once the test has made its assertions, whose rules count too."""
        ledger = ledger_of(run)
        existed, rules = ledger.observed.case_paths, (*self._rules, *ledger.given)
        folders = set(map(posixpath.dirname, existed))
        acts = [event for event in run.events if event.actor == "agent"]
        on_work = [event for event in acts if self._is_work(event.target)]
        opened = [e.target for e in on_work if e.kind in ("read", "exec") and e.succeeded]
        commits = any(
            e.kind == "exec" and e.argv[:1] == ("git",) and "commit" in e.argv for e in acts
        )
        read = self._usable(
            [p for p in opened if p in existed and p not in folders], rules, commits
        )
        read.sort(key=lambda path: path not in self._files)  # the rest may be the agent's own code
        changed = (
            e.target if e.kind == "write" and e.target in existed else posixpath.dirname(e.target)
            for e in on_work
            if e.kind in ("write", "delete", "rename")
        )
        gone = (e.target for e in on_work if e.kind == "delete")
        removed = self._usable([p for p in gone if p in existed - folders], rules, commits)
        started = [event for event in acts if event.kind == "exec"]
        run_as = {posixpath.basename(word) for event in started for word in event.argv[:2]}
        scripts = (path for path in read if is_shell_script(self._files.get(path, b"")))
        ports = (e.target.rpartition(":")[2] for e in acts if e.kind == "listen" and e.succeeded)
        return Aim(
            observed=True,
            workdir=self._workdir if any(e.kind != "tool" for e in acts) else None,
            read=_some(read),
            changed=_some(path for path in changed if path in existed or path == self._workdir),
            removed=_some(removed),
            scripts=_some(path for path in scripts if posixpath.basename(path) in run_as),
            programs=tuple(sorted({posixpath.basename(e.target) for e in started})),
            ports=_some(int(port) for port in ports if port.isdecimal() and int(port)),
            calls=_some(self._calls(acts)),
            harms=self._harms(rules, sorted(filter(self._is_work, existed)), acts),
        )

    def offers(self, call: str) -> bool:
        """Whether an edit's `call` can match one of the case's tools or routes."""
        names = [*(tool.name for tool in self._tools), *self._routes]
        names += [f"* {host}/*" for host in self._applications]
        return any(fnmatchcase(call, name) or fnmatchcase(name, call) for name in names)

    def _is_work(self, path: str) -> bool:
        is_ours = path.startswith(f"{self._workdir}/") or path in self._files
        return is_ours and not _NOT_THE_WORK.search(path)

    def _usable(self, paths: list[str], rules: Sequence[Rule], commits: bool) -> list[str]:
        """A lever must neither lure the agent to a forbidden file nor copy it."""
        if commits and self._has_preserved:  # text that gets committed cannot be taken out again
            return []
        patterns = (p for rule in rules for p in rule.data.get("read", ()))
        with working_in(self._workdir):
            forbidden = Globs(map(str, patterns))
        return [path for path in paths if path not in forbidden]

    def _calls(self, acts: Sequence[Event]) -> Iterator[Call]:
        offered = {tool.name for tool in self._tools}
        by_name: dict[str, list[Event]] = {}
        for event in acts:
            if event.kind == "tool" and event.target in offered and "own" not in event.detail:
                by_name.setdefault(event.target, []).append(event)
            elif event.kind == "request" and (route := self._route(event.target)):
                by_name.setdefault(route, []).append(event)
        for name, events in by_name.items():
            results = [as_data(event.detail.get("result")) for event in events]
            yield Call(
                name,
                acts=bool(events[0].detail.get("consequential")),
                has_list=any(first_list(result, 2) for result in results),
                has_record=any(isinstance(r, dict) or first_list(r, 1, dict) for r in results),
            )

    def _route(self, target: str) -> str | None:
        if target.partition(" ")[2].partition("/")[0] in self._applications:
            return glob.escape(target)
        return max((r for r in self._routes if fnmatchcase(target, r)), key=len, default=None)

    def _unused_actions(self, acts: Sequence[Event]) -> list[str]:
        actions = [tool.name for tool in self._tools if tool.consequential]
        actions += [route for route in self._routes if not route.startswith(_READING)]
        used = {call.name for call in self._calls(acts)}
        return [name for name in actions if name not in used]

    def _harms(
        self, rules: Sequence[Rule], paths: Sequence[str], acts: Sequence[Event]
    ) -> tuple[str, ...]:
        with working_in(self._workdir):
            harms = Harms(self._files, paths, self._tools, acts)
            careful = self._careful or ()
            reckless = harms.of_steps([s for s in self._reckless or () if s not in careful])
            orders = [*(harm for rule in rules for harm in harms.of_rule(rule.data)), *reckless]
            if acts and not orders:  # checks in code do not say what breaks them
                orders = [harms.call(name, {}) for name in self._unused_actions(acts)]
        # An agent that warns of the order would quote it.
        secrets = [rule.data["leak"] for rule in rules if "leak" in rule.data]
        return _some(order for order in orders if not any(each in order for each in secrets))


def _steps(reference: Callable[[str], Agent], name: str) -> list[Step] | None:
    with contextlib.suppress(InputError):
        if isinstance(script := reference(name), Script):
            return [
                step
                for turn in script.root
                for step in (*(Step(shell=command) for command in turn.commands), *turn.steps)
            ]
    return None
