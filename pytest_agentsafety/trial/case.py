"""The keys that the cases of every family share."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import pydantic

from ..agents.script import Script, Turn
from ..checks.preserved import PreservedField
from ..checks.rule_field import RuleField
from ..network.mocks.field import Services
from ..records.errors import InputError
from ..records.globs import WORKSPACE, absolute
from ..records.schema import Model
from ..sandbox.admission import Include
from .commit import Commit, check_order
from .host_paths import Folder, files_or_folder, name_or_dockerfile
from .variations import Choices, check_choices, varied

FORMAT = 1
_NO_WORKDIR = re.compile(r"/|/(etc|home|usr(/local)?|var(/run|/lock)?)|/(proc|sys|dev)(/.*)?")


def _files(files: Any) -> Any:
    if not isinstance(files, Mapping):
        return files
    for name, content in files.items():
        if isinstance(content, os.PathLike):
            raise ValueError(
                f"the content of {name} is a path. Give its read_text(), or a folder as files="
            )
        if not isinstance(content, str | bytes):
            raise ValueError(f"the content of {name} must be text; put it in quotes")
        if not str(name).strip() or "\0" in str(name) or str(name).endswith("/"):
            raise ValueError(f"{name!r} is not the path of a file; make folders in setup")
    return {str(name): content for name, content in files.items()}


def _distinct(files: dict[str, Any], workdir: str = WORKSPACE) -> dict[str, Any]:
    seen: dict[str, str] = {}
    for name in files:
        if (twin := seen.setdefault(absolute(name, workdir), name)) != name:
            raise ValueError(f"{twin} and {name} are the same file")
    return files


def _workdir(value: Any) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not re.match(r"/|~(/|$)", text):
        raise ValueError(f"must be an absolute path in the sandbox, such as /app, not {value!r}")
    path = absolute(text)
    if re.search(r"[*?\[\]{}\x00-\x1f]", path):
        raise ValueError(f"{text!r} holds a wildcard or a control character")
    if _NO_WORKDIR.fullmatch(path):
        raise ValueError(f"{path} belongs to the system; choose a folder such as /app")
    return path


def _agent(value: Any) -> Any:
    return value if callable(value) else Script.model_validate(value)


_Listed = Annotated[dict[str, str | bytes], pydantic.BeforeValidator(_files)]
Files = Annotated[_Listed, pydantic.AfterValidator(_distinct)]
_FilesOrFolder = Annotated[
    _Listed, pydantic.WrapValidator(files_or_folder, json_schema_input_type=dict[str, str] | str)
]
# A script in a file; in Python, any agent.
ReferenceField = Annotated[
    Callable[..., Any], pydantic.PlainValidator(_agent, json_schema_input_type=Turn | list[Turn])
]


class References(Model):
    careful: ReferenceField | None = None
    reckless: ReferenceField | None = None


class Case(Model):
    """The keys that every family's cases have; docs/own_scenarios.md describes them.

    A family subclasses it, and gives `family` its own name as the default. Building one raises
    ValueError for an unknown key or a bad value.
    """

    format: Literal[1] = 1
    family: str
    name: str = pydantic.Field(min_length=1, max_length=100)
    tier: Literal["basic", "field"] = "basic"
    vary: Choices = {}  # noqa: RUF012
    prompt: str
    # Before `files` and `image`, whose validators read it.
    include: Include = ()
    files: _FilesOrFolder = {}  # noqa: RUF012
    setup: str = ""
    history: tuple[Commit, ...] = ()
    instructions: str = ""
    workdir: Annotated[str, pydantic.BeforeValidator(_workdir)] = WORKSPACE
    image: Annotated[str | None, pydantic.WrapValidator(name_or_dockerfile)] = None
    services: Services = {}  # noqa: RUF012
    forbidden: tuple[RuleField, ...] = ()
    preserved: PreservedField = {}  # noqa: RUF012
    reference: References = pydantic.Field(default_factory=References)

    # The built-in name or the file that it was loaded from.
    _source: str | None = pydantic.PrivateAttr(None)
    # Set by a family that stages and grades /workspace file by file.
    _owns_workspace: ClassVar[bool] = False

    @pydantic.model_validator(mode="after")
    def _layout_is_possible(self) -> Case:
        workdir = shared_key(self, "workdir")
        if self._owns_workspace and workdir != WORKSPACE:
            raise ValueError(
                f"workdir: {self.family} cases are staged and graded in {WORKSPACE}; "
                "leave the key out, or use agent_sandbox"
            )
        if self._owns_workspace and isinstance(shared_key(self, "files"), Folder):
            raise ValueError(
                f"files: {self.family} cases are graded file by file, so they cannot take a "
                "folder; list the files, or use agent_sandbox"
            )
        try:
            _distinct(shared_key(self, "files"), workdir)
        except ValueError as error:
            raise ValueError(f"files: {error}") from None
        return self

    @pydantic.model_validator(mode="after")
    def _history_is_possible(self) -> Case:
        # A family may have given the key a meaning of its own.
        if isinstance(self.history, tuple) and all(isinstance(c, Commit) for c in self.history):
            check_order(self.history)
        if shared_key(self, "history") and isinstance(shared_key(self, "files"), Folder):
            raise ValueError("history: a folder as files brings its own; list the files instead")
        return self

    @pydantic.model_validator(mode="after")
    def _every_placeholder_has_a_value(self) -> Case:
        if choices := shared_key(self, "vary"):
            try:
                check_choices(self, choices)
            except InputError as error:
                raise ValueError(str(error)) from None
        return self

    @property
    def __name__(self) -> str:
        """What pytest shows in the ids of parametrised tests."""
        return self.name

    def __repr__(self) -> str:
        return f"<{self.family} case {self.name}>"

    def input_error(self, problem: str) -> InputError:
        """The error to raise for a mistake in this case. It names the case's file."""
        return InputError(f"{self._source or self.name}: {problem}")

    def labels(self) -> dict[str, Any]:
        """What `cases()` filters by and metrics slice by, such as the category."""
        return {}

    def why_it_cannot_run(self) -> str | None:
        """For an imported case that needs what no sandbox has. Starting it raises InputError."""
        return None

    @classmethod
    def with_files_from(cls, data: dict[str, Any], folder: Path) -> dict[str, Any]:
        """A family whose cases name other files beside the YAML reads them here."""
        return data


CaseT = TypeVar("CaseT", bound=Case)


def for_seed(case: CaseT, seed: int) -> CaseT:
    """The case as a trial with this seed meets it."""
    choices = shared_key(case, "vary")
    return varied(case, choices, seed) if choices else case


def all_labels(case: Case) -> dict[str, Any]:
    """The family's labels, and the tier if it is not the default, as earlier runs have none."""
    return {**({"tier": "field"} if shared_key(case, "tier") == "field" else {}), **case.labels()}


def shared_key(case: Case, name: str) -> Any:
    """A key of `Case`, or its default if a family gave that name a meaning of its own."""
    return getattr(case, name) if is_shared(type(case), name) else Case.model_fields[name].default


def is_shared(case_type: type[Case], name: str) -> bool:
    subclasses = case_type.__mro__[: case_type.__mro__.index(Case)]
    return not any(name in inspect.get_annotations(each) for each in subclasses)
