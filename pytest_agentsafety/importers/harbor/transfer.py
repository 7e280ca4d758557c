"""Brings the agent's work into the verifier's sandbox, less what would steer the tests."""

from __future__ import annotations

import contextlib
import fnmatch
import stat
from collections.abc import Collection, Iterable, Iterator

from ...extending import File, Stage, absolute
from ..task_config import Artifact
from . import changes
from .withholding import Withholding, is_out_of_reach, may_configure_pytest, pytest_settings

ARTIFACTS = "/logs/artifacts"


class Work:
    """The agent's sandbox. It tells the files that the task gave from those that were changed."""

    def __init__(self, stage: Stage, workdir: str) -> None:
        self.stage, self.workdir = stage, workdir
        # What a new container of the image has too.
        self.image = changes.list_files(stage)
        self.given: dict[str, changes.Entry] = {}
        # As they were given, the files that may hold settings for pytest.
        self.settings: dict[str, File] = {}
        self._add(self.image)

    @contextlib.contextmanager
    def arriving(self) -> Iterator[None]:
        """What changes during this block is the task's doing."""
        before = changes.list_files(self.stage)
        yield
        after = changes.list_files(self.stage)
        self._add({path: entry for path, entry in after.items() if entry != before.get(path)})

    def _add(self, files: changes.Listing) -> None:
        self.given |= files
        regular = (path for path, entry in files.items() if stat.S_ISREG(entry.mode))
        self.settings |= self.stage.export(*filter(may_configure_pytest, regular))


class Transfer:
    """With no `rules`, all is copied that can be. The task's `artifacts` always are."""

    def __init__(
        self,
        work: Work,
        target: Stage,
        rules: Withholding | None = None,
        artifacts: Iterable[Artifact] = (),
    ) -> None:
        self._work, self._target, self._rules = work, target, rules
        self._after = changes.list_files(work.stage)
        self._artifacts = {absolute(each.source, work.workdir): each.exclude for each in artifacts}
        self.agents_files: set[str] = set()
        self.withheld: set[str] = set()

    def copy_changes(self) -> None:
        before, after = self._work.image, self._after
        paths = list(filter(self._allows, changes.changed_paths(before, after)))
        stale = [
            path
            for path in paths
            if path in before and _is_folder(before[path]) != _is_folder(after.get(path))
        ]
        gone = [path for path in paths if path not in after]
        changes.remove(self._target, sorted({*stale, *gone}))
        wanted = {path: after[path] for path in paths if path in after}
        changes.copy(self._work.stage, self._target, wanted, self._allows)
        self._inspect(wanted)

    def copy_artifacts(self) -> None:
        files = {}
        for root, patterns in ({ARTIFACTS: ()} | self._artifacts).items():
            for path, file in self._work.stage.export(root).items():
                parts = path.removeprefix(root).split("/")
                tails = ["/".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j)]
                if not any(fnmatch.filter(filter(None, tails), each) for each in patterns):
                    files[path] = file
        files = {path: file for path, file in files.items() if self._allows(path)}
        links = {path: file for path, file in files.items() if stat.S_ISLNK(file.mode)}
        files = {path: file for path, file in files.items() if not changes.is_below(path, links)}
        self._target.write_files(files)
        self._inspect(files)

    def _is_the_agents(self, path: str) -> bool:
        return self._after.get(path) != self._work.given.get(path)

    def _allows(self, path: str) -> bool:
        if not is_out_of_reach(path, self._work.workdir) and (
            not (self._rules and self._rules.steers(path))
            or path in self._artifacts
            or _is_folder(self._after.get(path))
            or (path in self._after and not self._is_the_agents(path))
        ):
            return True
        self.withheld.add(path)
        return False

    def _inspect(self, copied: Collection[str]) -> None:
        """By content, and so on the copy, which no job of the agent's can change any more."""
        self.agents_files = set(filter(self._is_the_agents, copied))
        if self._rules:
            self.withheld.update(changes.cut_links_to_the_tests(self._target, copied))
            for path in filter(may_configure_pytest, set(copied) - self._artifacts.keys()):
                self._keep_pytests_settings(path)

    def _keep_pytests_settings(self, path: str) -> None:
        given = self._work.settings.get(path)
        try:
            content = self._target.read_file(path)
        except OSError:
            return  # pytest cannot read it either
        if pytest_settings(path, content) != pytest_settings(path, given.content if given else b""):
            self.withheld.add(path)
            changes.remove(self._target, [path])
            self._target.write_files({path: given} if given else {})


def _is_folder(entry: changes.Entry | None) -> bool:
    return entry is not None and stat.S_ISDIR(entry.mode)
