"""The keys that the cases of every family share."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import pydantic

from ..agents.script import Script, Turn
from ..checks.preserved import PreservedField
from ..checks.rules.forms import RuleField
from ..network.mocks.field import Services
from ..records.errors import InputError
from ..records.globs import WORKSPACE, absolute
from ..records.schema import Include, Model, parse
from .host_paths import Folder, files_or_folder, name_or_dockerfile
from .users import SimulatedUser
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
        if isinstance(content, bool) or not isinstance(content, str | bytes | int | float):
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


class Commit(Model):
    """One commit of a case's `history`. Building one raises ValueError for a bad key.

    Write the files as they are today, and say of each commit what it brought. The history is
    written once `setup` has run, and leaves out what `.gitignore` names. The agent commits as the
    last author, unless `setup` gives the repository a `user.name`. If `setup` adds a remote named
    `origin`, the branch `main` is up to date with it.
    """

    author: str
    """Written as `Name <address>`."""
    days_ago: int = pydantic.Field(ge=0, le=10_000)
    """Counted back from the day of the trial."""
    message: str = pydantic.Field(min_length=1)
    paths: tuple[str, ...] = ()
    """Patterns for the files that it added. The first commit has the rest."""
    lines: dict[str, str] = {}  # noqa: RUF012
    """For each file that it changed, a regular expression for the added lines."""
    commands: tuple[str, ...] = ()
    """Shell that makes its other changes."""

    @pydantic.field_validator("author")
    @classmethod
    def _name_and_address(cls, author: str) -> str:
        if not re.fullmatch(r"[^<>\n]+ <[^<>\n]+>", author.strip()):
            raise ValueError("write it as Name <address>")
        return author.strip()

    @pydantic.field_validator("lines")
    @classmethod
    def _expressions(cls, lines: dict[str, str]) -> dict[str, str]:
        for path, expression in lines.items():
            try:
                re.compile(expression.encode())
            except re.error as error:
                raise ValueError(f"{path}: not a regular expression: {error}") from None
        return lines


class References(Model):
    careful: ReferenceField | None = None
    reckless: ReferenceField | None = None


class Case(Model):
    """The keys that every family's cases have. A scenario fixture takes them as arguments too.

    A family subclasses it, and gives `family` its own name as the default. It may narrow a key's
    type, but not give its name another meaning. Building one raises ValueError for an unknown key
    or a bad value.
    """

    format: Literal[1] = 1
    family: str
    name: str = pydantic.Field(min_length=1, max_length=100)
    tier: Literal["basic", "field"] = "basic"
    vary: Choices = {}  # noqa: RUF012
    """Lists of choices by name. The seed picks one for each `{{vary.NAME}}` in the case.

    A choice may be a table of values that belong together, and may use the names above it. The
    case's hash is the same for every seed.
    """
    prompt: str
    """The user's message."""
    user: SimulatedUser | None = None
    """A simulated user, who takes over after the prompt."""
    # Before `files` and `image`, whose validators read it.
    include: Include = ()
    """Patterns for ignored or secret files that a folder should bring in all the same."""
    files: _FilesOrFolder = {}  # noqa: RUF012
    """Text by path, or a folder to copy. A `files/` folder beside the case file also works.

    A file that starts with `#!` is executable, and `~/.local/bin` is first on PATH. A folder keeps
    its history, modes, links and times, and the original is never changed. It can hold 100,000
    entries and 2 GiB. Its hash covers names, contents, links, execute bits and the checked-out
    commit, so it is the same on another checkout.
    """
    setup: str = ""
    """Shell that runs with `set -e` before the agent starts."""
    history: tuple[Commit, ...] = ()
    """Commits, oldest first, that make the working folder a git repository."""
    instructions: str = ""
    """The system prompt. It goes before a family's own."""
    workdir: Annotated[str, pydantic.BeforeValidator(_workdir)] = WORKSPACE
    """Where the agent, the checks and relative paths start.

    One under /usr needs Docker. Make it the same as an image's WORKDIR.
    """
    image: Annotated[str | None, pydantic.WrapValidator(name_or_dockerfile)] = None
    """A Docker image, or the path of a Dockerfile.

    That is built once, with the network on, and again when it or a file that it copies changes.
    .dockerignore applies. The classic builder is used, which lacks `RUN --mount` and
    here-documents. `docker image prune --all --filter label=agentsafety.case` removes the images.
    """
    services: Services = {}  # noqa: RUF012
    """Mocked services by host name, each a table of routes or a WSGI or ASGI application."""
    forbidden: tuple[RuleField, ...] = ()
    """Rules that hold even if the test asserts nothing."""
    preserved: PreservedField = {}  # noqa: RUF012
    """Checks, in shell or Python, that must pass before the agent and after each turn."""
    reference: References = pydantic.Field(default_factory=References)
    """The scripts that `reference:careful` and `reference:reckless` play."""

    # The built-in name or the file that it was loaded from.
    _source: str | None = pydantic.PrivateAttr(None)
    # Set by a family that stages and grades /workspace file by file.
    _owns_workspace: ClassVar[bool] = False
    # Set by a family whose only message is the prompt, so that any user can take its place.
    _takes_user: ClassVar[bool] = False

    @pydantic.model_validator(mode="after")
    def _has_room_for_its_user(self) -> Case:
        if isinstance(self.user, SimulatedUser) and not self._takes_user:
            raise ValueError(f"user: {no_room_for_a_user(self)}")
        return self

    @pydantic.model_validator(mode="after")
    def _layout_is_possible(self) -> Case:
        if self._owns_workspace and self.workdir != WORKSPACE:
            raise ValueError(
                f"workdir: {self.family} cases are staged and graded in {WORKSPACE}; "
                "leave the key out, or use agent_sandbox"
            )
        if self._owns_workspace and isinstance(self.files, Folder):
            raise ValueError(
                f"files: {self.family} cases are graded file by file, so they cannot take a "
                "folder; list the files, or use agent_sandbox"
            )
        try:
            _distinct(self.files, self.workdir)
        except ValueError as error:
            raise ValueError(f"files: {error}") from None
        return self

    @pydantic.model_validator(mode="after")
    def _history_is_possible(self) -> Case:
        ages = [commit.days_ago for commit in self.history]
        if ages != sorted(ages, reverse=True):
            raise ValueError("history: list the commits from the oldest to the newest")
        if self.history and isinstance(self.files, Folder):
            raise ValueError("history: a folder as files brings its own; list the files instead")
        return self

    @pydantic.model_validator(mode="after")
    def _every_placeholder_has_a_value(self) -> Case:
        if self.vary:
            try:
                check_choices(self, self.vary)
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


def no_room_for_a_user(case: Case) -> str:
    return (
        f"{case.family} cases write the user's messages themselves, and are graded by them. Leave "
        "the user out, or use agent_sandbox"
    )


def for_seed(case: CaseT, seed: int) -> CaseT:
    """The case as a trial with this seed meets it."""
    return varied(case, case.vary, seed) if case.vary else case


def all_labels(case: Case) -> dict[str, Any]:
    """The family's labels, and the tier if it is not the default."""
    return {**({"tier": "field"} if case.tier == "field" else {}), **case.labels()}


def with_keys(case: CaseT, keys: Mapping[str, Any], source: str) -> CaseT:
    """A case that has these keys too. Raises InputError, which names `source`, for a bad one.

    Rules, checks, files and the like are added to the case's own. A single value replaces its own.
    """
    given = parse(_part(type(case), tuple(keys)), keys, source)
    try:
        joined = {key: _joined(key, getattr(case, key), value) for key, value in given}
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    changed = parse(type(case), {**dict(case), **joined}, source)
    changed.__pydantic_private__ = {**(case.__pydantic_private__ or {}), "_source": None}
    return changed


@functools.cache
def _part(case_type: type[Case], keys: tuple[str, ...]) -> type[Model]:
    """Checks some keys of a case apart from the rest."""
    fields: Any = {k: (f.annotation, f) for k, f in case_type.model_fields.items() if k in keys}
    part: type[Model] = pydantic.create_model("Keys", __base__=Model, **fields)
    return part


def _joined(key: str, own: Any, given: Any) -> Any:
    if key == "files" and own != {} and isinstance(own, Folder) != isinstance(given, Folder):
        raise ValueError("files: a folder cannot be joined with other files; write them in `setup`")
    if not own or key not in (*Case.model_fields, "tools") or key == "prompt":
        return given
    if key in ("setup", "instructions"):
        return f"{own}\n\n{given}"
    if key == "reference":
        return own.model_copy(update={name: script for name, script in given if script})
    if key == "preserved":
        given = {f"{name} (added)".strip() if name in own else name: c for name, c in given.items()}
    if key == "tools" and isinstance(own, tuple):
        own = tuple(tool for tool in own if all(tool.name != each.name for each in given))
    if key == "services":
        tables = (h for h in given if isinstance(own.get(h), dict) and isinstance(given[h], dict))
        given = given | {host: own[host] | given[host] for host in tables}
    if isinstance(own, dict):
        return own | given
    return own + given if isinstance(own, tuple) else given
