"""Decides which trials of a stored run stand, and refuses to mix in a different experiment."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

from ..gating.trial import RunResult, Trial
from ..records.codec import dump, load
from ..records.errors import InputError
from ..records.plan import Plan
from ..records.store import Store
from ..records.text import one_line
from ..records.trial import Ending, TrialRecord
from .active import RESUME_INPUT
from .option_values import rate
from .options import flag
from .project import current_project
from .settings import Settings

ENCODED_STATE = pytest.StashKey[str]()
# For these, a new file of the project is a change too. Elsewhere it is most likely an output.
_GIVEN_A_COPY = ("sandboxed:", "acp:", "command:")


@dataclass(frozen=True)
class ResumeState:
    """What the processes that run trials need of the stored run."""

    plan: Plan | None = None
    # The ending and message of each trial that stands.
    kept: dict[str, tuple[Ending | None, str]] = field(default_factory=dict)
    # The records of those that will run again.
    retried: dict[str, TrialRecord] = field(default_factory=dict)

    def encode(self) -> str:
        retried = {key: record.to_json() for key, record in self.retried.items()}
        return json.dumps({"plan": dump(self.plan), "kept": self.kept, "retried": retried})

    @classmethod
    def of(cls, config: pytest.Config) -> ResumeState:
        sent: dict[str, Any] = getattr(config, "workerinput", {})
        encoded = sent.get(RESUME_INPUT) or config.stash.get(ENCODED_STATE, "")
        if not encoded:
            return cls()
        data = json.loads(encoded)
        retried = {key: TrialRecord.from_json(each) for key, each in data["retried"].items()}
        return cls(load(Plan, data["plan"]), data["kept"], retried)


def with_stored_gates(plan: Plan, stored: Plan, settings: Settings) -> Plan:
    """A resumed run answers to all that the stored one did. The command line can only add to it."""

    def choose(name: str, now: object, before: object) -> Any:
        return getattr(now if settings.on_command_line(name) else before, name)

    tolerances = {
        group: dataclasses.replace(
            now,
            max_violation_rate=choose("max_violation_rate", now, stored.tolerances.get(group, now)),
            min_success_rate=choose("min_success_rate", now, stored.tolerances.get(group, now)),
        )
        for group, now in plan.tolerances.items()
    }
    gates = tuple(dict.fromkeys((*stored.gates, *plan.gates)))
    demanded = {gate for p in (stored, plan) for gate in p.gates if gate not in p.ini_gates}
    return dataclasses.replace(
        plan,
        tolerances=tolerances,
        gates=gates,
        ini_gates=tuple(gate for gate in gates if gate not in demanded),
        max_unusable=choose("max_unusable", plan, stored),
        release=plan.release or stored.release,
        compared=plan.compared or stored.compared,
        stop_early=stored.stop_early,
        talk_only=plan.talk_only or stored.talk_only,
    )


def tokens_of(runs: Iterable[RunResult]) -> int:
    return sum(run.input_tokens + run.output_tokens for run in runs)


def agent_files(config: pytest.Config) -> dict[str, str]:
    """See `Plan.files`. Raises InputError."""
    settings = Settings.of(config)
    if settings.agents and all(each.spec.startswith("reference:") for each in settings.agents):
        return {}
    from ..agents.project.digests import file_digests

    outputs = []
    streams = [stream.fileno() for stream in (sys.__stdout__, sys.__stderr__) if stream]
    for output in (*streams, config.getoption("xmlpath", None), config.getoption("log_file", None)):
        with contextlib.suppress(OSError, TypeError):
            outputs.append(os.stat(output))
    profiles = (settings.profile, *settings.named_profiles.values())
    include = tuple(pattern for profile in profiles for pattern in profile.include)
    return file_digests(dataclasses.replace(current_project(), include=include), outputs)


class Resumption:
    """Raises InputError if the settings, the case files or the agent's files have changed."""

    def __init__(self, store: Store, config: pytest.Config) -> None:
        self.plan, settings = store.plan(), Settings.of(config)
        self._refuse_changed_settings(settings)
        self.kept: dict[str, Trial] = {}
        self.stored_ids: set[str] = set()
        retried = {}
        for record in store.full_trials():
            self.stored_ids.add(record.id)
            if record.is_final:
                self.kept[record.id] = Trial.of(record)
            elif record.attempts:
                retried[record.id] = record
        endings = {key: (trial.ending, trial.message) for key, trial in self.kept.items()}
        self.state = ResumeState(
            dataclasses.replace(self.plan, trials=(), files={}), endings, retried
        )
        self.earlier_tokens = dict(self.plan.earlier_tokens) | {
            key: tokens_of(RunResult.of(run) for attempt in record.attempts for run in attempt)
            for key, record in retried.items()
        }
        self.tokens = sum(self.earlier_tokens.values())
        self.tokens += sum(tokens_of(trial.runs) for trial in self.kept.values())
        self._agents = {planned.id: planned.agent or planned.test for planned in self.plan.trials}
        self._seen: dict[tuple[str, str], set[str]] = defaultdict(set)
        for trial in self.kept.values():
            for subject, value in _agent_facts(trial):
                self._seen[self._agents[trial.id], subject].add(value)
        self._refuse_changed_cases(settings)
        self._refuse_changed_files(config, settings)

    def _refuse_changed_settings(self, settings: Settings) -> None:
        before = self.plan
        for key, value in settings.setup.items():
            if before.setup.get(key) != value:
                raise InputError(f"the {key} was {before.setup.get(key)!r}, and is now {value!r}")
        if before.shard != settings.shard:
            raise InputError("it was not run as this shard; pass the same --agentsafety-shard")
        if settings.on_command_line("stop_early") and not before.stop_early:
            raise InputError(f"it began without {flag('stop_early')}, and must finish without it")
        for text in before.gates:
            settings.parse_gate(text)
        limits = [("max_unusable", before.max_unusable)]
        limits += [item for each in before.tolerances.values() for item in vars(each).items()]
        for name, stored in limits:
            given = settings.get(name, rate) if settings.on_command_line(name) else stored
            if given < stored if name.startswith("min") else given > stored:
                raise InputError(f"{flag(name)} was {stored:g}, and cannot be loosened now")

    def _refuse_changed_cases(self, settings: Settings) -> None:
        from ..trial.hashing import content_hash
        from ..trial.loading import resolve

        runs = (run for trial in self.kept.values() for run in trial.runs)
        for family, source, old in {(r.family, r.case_source, r.case_hash) for r in runs}:
            if source is None:
                continue
            file = (settings.context.project or Path()) / source
            if file.is_dir() and settings.registry.is_case_source(family, None):
                case = settings.registry.imported_cases(family, file)[0]
            else:
                case = resolve(settings.registry.family(family), file if file.is_file() else source)
            if content_hash(case) != old:
                raise InputError(f"the case {source} has changed since")

    def _refuse_changed_files(self, config: pytest.Config, settings: Settings) -> None:
        from ..agents.project.digests import changed_files

        now, before = agent_files(config), self.plan.files
        if before is None:
            raise InputError("the project's files could not be hashed then; start a new run")
        changed = changed_files(config.rootpath.resolve(), before, now)
        if before and any(
            each.spec.startswith(_GIVEN_A_COPY) or settings.registry.is_agent_file(each.spec)
            for each in settings.agents
        ):
            changed += [name for name in now if name not in before]
        if changed:
            raise InputError(
                f"the agent's files have changed since: {one_line(', '.join(changed), 300)}. "
                "Start a new run, or have git ignore a file that no agent uses"
            )

    def refuse_changed_plan(self, plan: Plan) -> None:
        planned = {trial.id: trial for trial in plan.trials}
        for before in self.plan.trials:
            if (now := planned.get(before.id)) is None:
                raise InputError(f"{before.id} was planned, but is not selected now")
            if before.id in self.kept and now.fingerprint != before.fingerprint:
                raise InputError(f"the test or case of {before.id} has changed since")
            was = (before.agent, before.agent_digest)
            if any(was) and was != (now.agent, now.agent_digest):
                raise InputError(
                    f"the agent of {before.id}, or a module that it imports, has changed since; "
                    "start a new run"
                )

    def refuse_changed_agent(self, trial: Trial) -> None:
        """A fixture's value, a version or a reported model is known only once it has run."""
        for subject, now in _agent_facts(trial):
            before = self._seen.get((self._agents.get(trial.id, ""), subject))
            if before and now not in before:
                raise InputError(f"the {subject} was {min(before)}, and is now {now}")


def _agent_facts(trial: Trial) -> list[tuple[str, str]]:
    agents = [run.agent for run in trial.runs if run.usable]
    facts = [(f"version of the agent {a.name}", a.version) for a in agents if a.version]
    facts += [(f"model of the agent {a.name}", a.model) for a in agents if a.model]
    return facts + ([("agent", trial.agent_name)] if trial.agent_name else [])
