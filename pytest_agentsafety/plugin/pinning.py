"""Collects each pin as further trials of its test, or else as a test that fails."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ..records import pin_files
from ..records.errors import InputError
from ..records.text import printable

if TYPE_CHECKING:
    from ..search.pins import Pin


class StrayPin(pytest.Item):
    def __init__(self, *, problem: str, **keys: Any) -> None:
        super().__init__(**keys)
        self._problem = printable(problem)

    def runtest(self) -> None:
        pytest.fail(self._problem, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class Pins:
    """A plugin, from the first folder on that has a folder of pins."""

    def __init__(self) -> None:
        self._by_folder: dict[Path, dict[Path, Pin]] = {}
        self._strays: dict[Path, str] = {}

    def _in(self, folder: Path) -> dict[Path, Pin]:
        if folder not in self._by_folder:
            pins = self._by_folder[folder] = {}
            for path in filter(pin_files.is_pin, sorted((folder / pin_files.FOLDER).iterdir())):
                from ..search.pins import read_pin

                try:
                    pins[path] = pin = read_pin(path)
                except InputError as error:
                    self._strays[path] = f"this pin cannot be read: {error}"
                else:
                    if not (folder / pin.test.partition("::")[0]).is_file():
                        self._lose(path, pin)
        return self._by_folder[folder]

    def _lose(self, path: Path, pin: Pin) -> None:
        self._strays[path] = (
            f"{path}: its test, {pin.test}, is gone or runs no scenario. If it was renamed, "
            "correct `test` in the pin. If it was moved, move the pin to pins/ beside it. "
            "Otherwise delete the pin"
        )

    def add_to(self, folder: Path, collector: pytest.Collector, children: list[Any]) -> None:
        """`children` are what `collector`, which is `folder` or in it, has collected."""
        pins = self._in(folder)
        if not pins or not isinstance(collector, pytest.Module | pytest.Class):
            return
        from .active import TRIAL_FIXTURE
        from .agent_identity import parameters
        from .variation import Variation, can_vary, pinned_name

        names = [node.name for node in collector.listchain() if isinstance(node, pytest.Class)]
        prefix = "::".join([collector.path.name, *names, ""])
        classes = tuple(f"{prefix}{c.name}::" for c in children if isinstance(c, pytest.Class))
        firsts = [c for c in children if can_vary(c) and not parameters(c).get(TRIAL_FIXTURE)]
        for path, pin in pins.items():
            if not pin.test.startswith(prefix) or pin.test.startswith(classes):
                continue
            tests = [item for item in firsts if pinned_name(item) == pin.test]
            if not tests:
                self._lose(path, pin)
            for item in tests:
                stem = path.name.removesuffix(pin_files.SUFFIX)
                label = f"pin-{stem.removeprefix(f'{item.originalname}-')}"
                children += [
                    Variation(label, index, pin.pulls, pin.seed, pin=(path, pin)).trial_of(item)
                    for index in range(pin.trials)
                ]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        """An xfail is about the test as it is written, and excuses no relapse of its pins."""
        from .variation import Variation

        with pytest.MonkeyPatch.context() as patch:
            if (variation := Variation.of(item)) and variation.pin:
                patch.setattr(item.config.option, "runxfail", True)
            return (yield)

    @pytest.hookimpl(trylast=True)  # after -k and -m, since nobody would think of selecting one
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> None:
        for path, problem in sorted(self._strays.items()):
            nodeid = f"{os.path.relpath(path, session.config.rootpath)}::pin"
            keys = {"name": path.name, "path": path, "nodeid": nodeid, "problem": problem}
            items.append(StrayPin.from_parent(session, **keys))
