"""`agentsafety search`."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shlex
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..records.errors import InputError
from ..records.store import Store
from ..records.text import printable

if TYPE_CHECKING:
    from ..search.driver import Driver

DEFAULT_TRIALS = 300
_SECONDS_BETWEEN_LINES = 10


class _ProgressLine:
    def __init__(self, driver: Driver) -> None:
        self._driver, self._due = driver, 0.0

    def show(self) -> None:
        driver = self._driver
        parts = [f"{driver.trials}/{driver.search.budget} trials", driver.phase]
        parts += [f"{len(driver.pins)} confirmed", driver.cost.figure]
        text = f"agentsafety: {', '.join(filter(None, parts))}"
        if sys.stdout.isatty():
            print(f"\r{text}\x1b[K", end="", flush=True)
        elif time.monotonic() >= self._due:
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
            print(text, flush=True)


def search(
    pytest_arguments: Sequence[str],
    trials: int | None,
    levers: Sequence[str],
    folder: Path | None,
    resume: Path | None,
) -> int:
    from ..search.driver import Driver, SearchPlan
    from ..search.workers import Workers

    if trials is not None and trials < 1:
        raise InputError(f"--trials must be 1 or more, not {trials}")
    names = tuple(name.strip() for given in levers for name in given.split(","))
    plan = SearchPlan(tuple(pytest_arguments), os.getcwd(), trials or DEFAULT_TRIALS, names)
    if resume:
        stored = SearchPlan.stored_in(resume)
        if trials not in (None, stored.trials) or names not in ((), stored.levers):
            raise InputError("a resumed search keeps its --trials and --levers; leave them out")
        again = {"arguments": plan.arguments, "folder": plan.folder} if plan.arguments else {}
        plan = dataclasses.replace(stored, **again)  # type: ignore[arg-type]
    with contextlib.ExitStack() as stack:
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, before)
        workers = stack.enter_context(Workers(plan.arguments, plan.folder))
        suite = workers.collect()
        if plan.trials < (least := 3 * len(suite.tests) + 1):
            raise InputError(
                f"the selected tests need --trials {least} at the very least. "
                "Select fewer, since each should get 100 trials or more"
            )
        if not resume:
            plan = dataclasses.replace(plan, width=suite.workers, identity=suite.identity)
        elif plan.identity != suite.identity:
            raise InputError("the settings, the tests or the agent have changed; search anew")
        named = resume or folder
        store = Store(named) if named else Store.under(Path(suite.root))
        store.begin(resume=bool(resume))
        stack.callback(store.end)
        plan.store_in(store.folder)
        driver = Driver(plan, suite, workers, store)
        return _report(driver, _drive(driver))


def _drive(driver: Driver) -> str:
    """Returns why it stopped early, if it did."""
    folder = shlex.quote(os.path.relpath(driver.store.folder))
    try:
        driver.run(_ProgressLine(driver).show)
    except KeyboardInterrupt:
        return f"It was interrupted. Finish it with: agentsafety search --resume {folder}"
    except InputError as error:
        return f"It had to stop: {error}"
    return ""


def _report(driver: Driver, stopped: str) -> int:
    from ..search.report import Report

    report = Report(driver, stopped)
    print("\r\x1b[K" * sys.stdout.isatty() + report.text())
    report.write_page()
    print(printable(f"report: {os.path.relpath(driver.store.folder / 'report.html')}"))
    return report.exit_code
