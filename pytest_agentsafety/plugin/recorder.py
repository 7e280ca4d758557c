"""The stored runs of one pytest session: its own, its baseline, and the one that it resumes."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import pytest

from ..gating.results import Result, comparable_results
from ..gating.trial import Trial
from ..records.errors import InputError
from ..records.plan import Plan
from ..records.store import Store
from .progress import RunControl, keep_budgets
from .resume import ENCODED_STATE, Resumption, agent_files
from .settings import Settings


class Recorder:
    def __init__(self, config: pytest.Config, control: RunControl) -> None:
        self._config = config
        self._settings = Settings.of(config)
        self._control = control
        self._baseline_folder: str | None = None
        self._baseline_digest = ""
        self.store: Store | None = None
        self.baseline: list[Result] | None = None
        self.resumption: Resumption | None = None

    def open_named_folder(self, runs_tests: bool) -> None:
        """Call it first, so that a refused run leaves no earlier "passed" there."""
        baseline, folder, resumed = map(self._settings.folder, ("baseline", "dir", "resume"))
        if baseline and baseline.resolve() in (f.resolve() for f in (folder, resumed) if f):
            raise InputError("the run would replace its own baseline; store it in another folder")
        replayed = self._settings.folder("replay")
        if replayed and folder and replayed.resolve() == folder.resolve():
            raise InputError(
                "the replay would replace its recording; pass another --agentsafety-dir"
            )
        if folder and not resumed and runs_tests:
            self._open(Store(folder))

    def load_earlier_runs(self, runs_tests: bool) -> None:
        """Raises InputError."""
        settings = self._settings
        baseline, folder, resumed = map(settings.folder, ("baseline", "dir", "resume"))
        if baseline:
            with settings.naming_option("baseline"):
                self._load_baseline(baseline)
        if resumed and runs_tests:
            with settings.naming_option("resume"):
                if settings.on_command_line("dir") and folder != resumed:
                    raise InputError("a resumed run stays in its folder; drop --agentsafety-dir")
                self.resumption = Resumption(Store.existing(resumed), self._config)
                self._keep_baseline(self.resumption.plan)
                keep_budgets(settings, self.resumption)
            self._open(Store(resumed), resuming=True)
            self._config.stash[ENCODED_STATE] = self.resumption.state.encode()

    def _load_baseline(self, folder: Path) -> None:
        self.baseline = comparable_results(Store.existing(folder))
        self._baseline_folder = os.path.relpath(folder, self._config.rootpath)
        results = [(r.planned.id, r.trial and r.trial.status) for r in self.baseline]
        self._baseline_digest = hashlib.sha256(ascii(results).encode()).hexdigest()[:16]

    def _keep_baseline(self, stored: Plan) -> None:
        if stored.compared and self.baseline is None:
            if stored.baseline is None or not (self._config.rootpath / stored.baseline).is_dir():
                raise InputError("it was compared with a baseline; pass --agentsafety-baseline")
            self._load_baseline(self._config.rootpath / stored.baseline)
        if stored.baseline_digest not in ("", self._baseline_digest):
            raise InputError(f"its baseline, {stored.baseline}, held other results; pass that one")

    def _open(self, store: Store, resuming: bool = False) -> Store:
        store.begin(resume=resuming)
        self._config.add_cleanup(store.end)
        self.store = store
        return store

    def _refuse_to_resume(self, error: InputError) -> None:
        self.store = None  # what is stored stays as it was
        reason = f"--agentsafety-resume: {error}"
        self._control.fail_and_stop("resume", "the run can be resumed", reason)

    def write_plan(self, plan: Plan) -> None:
        try:
            if self.resumption:
                self.resumption.refuse_changed_plan(plan)
        except InputError as error:
            self._refuse_to_resume(error)
            return
        plan = dataclasses.replace(
            plan,
            baseline=self._baseline_folder,
            baseline_digest=self._baseline_digest,
            files=self._agent_files(),
            token_budget=self._settings.token_budget,
            cost_budget=self._settings.cost_budget,
            earlier_tokens=self.resumption.earlier_tokens if self.resumption else {},
        )
        try:
            (self.store or self._open(Store.under(self._config.rootpath))).write_plan(plan)
        except (InputError, OSError) as error:
            self.store = None
            self._control.fail_and_stop("store", "the run is stored", str(error))

    def _agent_files(self) -> Mapping[str, str] | None:
        try:
            return self.resumption.plan.files if self.resumption else agent_files(self._config)
        except InputError:  # only resuming needs them
            return None

    def write_trial(self, trial: Trial, encoded: str) -> None:
        try:
            if self.resumption:
                self.resumption.refuse_changed_agent(trial)
            if self.store:
                self.store.write_trial(trial.id, encoded)
        except InputError as error:
            self._refuse_to_resume(error)
        except OSError as error:
            reason = f"cannot write to {error.filename or 'the store'}: {error}"
            self._control.fail_and_stop("store", "the run is stored", reason)
