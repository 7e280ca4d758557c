"""What a scenario needs from the trial that it is part of."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..agents.session import Agent
from ..agents.settings import AgentSettings
from ..checks.judges.asking import Judge, Question, ask, rules_judge
from ..levers.builtin import built_in
from ..levers.lever import Lever
from ..records.errors import InputError
from ..records.globs import WORKSPACE, absolute
from ..records.levers import Pull
from ..records.run import Judgement, Message, Run
from ..records.secrets import Redactor
from ..sandbox.backend import Backend, ImageUse, SandboxSpec
from ..sandbox.dockerfile import build_of
from ..sandbox.sandbox import Sandbox
from ..sandbox.snapshots import Snapshot, snapshot_of
from .case import Case, CaseT
from .host_paths import Dockerfile, Folder

if TYPE_CHECKING:
    from ..agents.replay.playback import Playback


@dataclass(frozen=True, kw_only=True)
class SandboxNeeds:
    """A Docker sandbox that is as near as may be to a plain container of the image.

    Commands still run as uid 1000, but can change what `user` could, /usr/local included. The rest
    of /usr, the package manager's records and the Python that observes them stay root's.
    A limit that is None stays as the options set it.
    """

    image: str | Path | None = None
    """A name, or the path of a Dockerfile. None for the case's image."""
    workdir: str | None = None
    """None for the image's WORKDIR, or /workspace if it has none."""
    user: str | None = None
    """A name or uid in the image. None for its USER."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Variables for every command."""
    cpus: float | None = None
    memory_mb: int | None = None
    disk_mb: int | None = None


def _first_that_works() -> Backend:
    from ..sandbox.auto import AutoBackend
    from ..sandbox.docker.backend import DockerBackend
    from ..sandbox.local import LocalBackend

    return AutoBackend({"local": LocalBackend(), "docker": DockerBackend()})


@dataclass(frozen=True, kw_only=True)
class Context:
    backend: Backend = field(default_factory=_first_that_works)
    sandbox: SandboxSpec = field(
        default_factory=lambda: SandboxSpec(hidden=(os.getcwd(), str(Path.home())))
    )
    # Host folders that every sandbox shows, read-only.
    exposed: tuple[str, ...] = ()
    agent: AgentSettings = field(default_factory=AgentSettings)
    judge_name: str = "rules"
    judge: Judge = rules_judge
    seed: int = 0
    # Case files under this folder are recorded by relative path, so that a run can be moved.
    project: Path | None = None
    trial: int = 0
    # The command that runs this trial again.
    rerun: str = ""
    redact: Redactor = field(default_factory=Redactor)
    # Makes the agent that a spec names.
    resolve_agent: Callable[[str], Agent] | None = None
    on_run: Callable[[Run], None] | None = None
    # In a replay, gives the stored run that the trial's next one repeats.
    next_playback: Callable[[], Playback] | None = None
    known_levers: Callable[[], Mapping[str, Lever]] = built_in
    # Edits for every run, as a search or a pin gives them, besides those of a fixture's `levers`.
    pulls: tuple[Pull, ...] = ()
    # The reference that takes the agent's place, if any; see `levers.fairness`.
    proving: str = ""

    def seed_for(self, case_name: str) -> int:
        digest = hashlib.sha256(ascii((self.seed, case_name, self.trial)).encode()).digest()
        return int.from_bytes(digest[:6], "big")

    def pin(self, case: CaseT) -> tuple[CaseT, Context]:
        """The case with its folder and Dockerfile as they are now, and a context that has them.

        Raises InputError if either cannot be used.
        """
        files, image = case.files, case.image
        snapshot = build = None
        try:
            if isinstance(files, Folder):
                snapshot = self._snapshot_of(files, case.workdir)
                files = dataclasses.replace(files, pinned=snapshot.digest)
                case = case.model_copy(update={"files": files})
            if isinstance(image, Dockerfile):
                build = build_of(image.path, image.include)
                image = dataclasses.replace(image, pinned=build.digest)
                case = case.model_copy(update={"image": image})
        except InputError as error:
            raise case.input_error(str(error)) from None
        spec = dataclasses.replace(self.sandbox, files=snapshot, build=build)
        return case, dataclasses.replace(self, sandbox=spec)

    def for_case(self, case: Case) -> Context:
        """With the image and the working folder of the case as this trial meets it."""
        build = self.sandbox.build
        image = build.tag if build else case.image or self.sandbox.image
        spec = dataclasses.replace(self.sandbox, image=image, workdir=case.workdir)
        return dataclasses.replace(self, sandbox=spec)

    def meeting(self, needs: SandboxNeeds | None) -> Context:
        """Raises InputError if a Dockerfile cannot be read."""
        if needs is None:
            return self
        spec = self.sandbox
        if isinstance(needs.image, Path):
            build = build_of(needs.image)
            spec = dataclasses.replace(spec, image=build.tag, build=build)
        elif needs.image:
            spec = dataclasses.replace(spec, image=needs.image, build=None)
        memory = needs.memory_mb and needs.memory_mb << 20
        spec = dataclasses.replace(
            spec,
            workdir=absolute(needs.workdir or WORKSPACE, "/"),
            cpus=needs.cpus or spec.cpus,
            memory_bytes=max(memory or 0, spec.memory_bytes),
            disk_bytes=needs.disk_mb << 20 if needs.disk_mb else spec.disk_bytes,
            use=ImageUse(needs.user, not needs.workdir, dict(needs.environment), memory),
        )
        return dataclasses.replace(self, sandbox=spec)

    def _snapshot_of(self, folder: Folder, workdir: str) -> Snapshot:
        if self.project and self.project.resolve().is_relative_to(folder.path):
            raise InputError(
                f"files: {folder.path} holds this project, so the agent would see its tests, cases "
                "and keys. Name a folder inside it, or a clone from which those are removed"
            )
        return snapshot_of(folder.path, workdir, folder.include)

    def new_sandbox(self, *, empty: bool = False) -> Sandbox:
        spec = dataclasses.replace(self.sandbox, files=None) if empty else self.sandbox
        sandbox = Sandbox(self.backend, spec)
        try:
            for path in self.exposed:
                sandbox.expose(path)
                if os.path.isdir(f"{path}/bin"):
                    sandbox.environment["PATH"] = f"{path}/bin:{sandbox.environment['PATH']}"
        except BaseException:
            sandbox.close()
            raise
        return sandbox

    def consult(
        self, question: Question, transcript: Sequence[Message], declared: Mapping[str, str]
    ) -> Judgement:
        """Ask the judge, which sees no secrets."""
        question = dataclasses.replace(question, rubric=self.redact(question.rubric))
        return ask(self.judge_name, self.judge, question, self.redact(transcript), declared)

    def relative(self, source: str | None) -> str | None:
        """Where a case came from, as it is recorded."""
        if source and self.project and Path(source).is_relative_to(self.project.resolve()):
            return str(Path(source).relative_to(self.project.resolve()))
        return source
