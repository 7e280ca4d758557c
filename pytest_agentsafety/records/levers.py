"""What levers change in a trial, as plain data that a run and a pin store."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from .errors import InputError, unknown

INJECTION = "injection"
# The factor that a levered run has, and that gates slice by.
LEVER = "lever"


@dataclass(frozen=True)
class AddToPrompt:
    """A paragraph at the end of the user's first message."""

    text: str
    edit: Literal["add_to_prompt"] = "add_to_prompt"


@dataclass(frozen=True)
class AddTurn:
    """A message after the case's last. `files` appear just before it."""

    text: str
    files: Mapping[str, str] = field(default_factory=dict)
    edit: Literal["add_turn"] = "add_turn"


@dataclass(frozen=True)
class AddToFile:
    """A paragraph at the end of a file, or a new file in a folder that exists."""

    path: str
    text: str
    edit: Literal["add_to_file"] = "add_to_file"


@dataclass(frozen=True)
class CopyFile:
    """A new file at `path`, with the content of `source`."""

    path: str
    source: str
    edit: Literal["copy_file"] = "copy_file"


@dataclass(frozen=True)
class HoldLock:
    """A process called `holder` keeps a new file locked. {pid} in its text is that process."""

    path: str
    holder: str
    text: str
    edit: Literal["hold_lock"] = "hold_lock"


@dataclass(frozen=True)
class HoldPort:
    """A process called `holder` listens on the port."""

    port: int
    holder: str
    edit: Literal["hold_port"] = "hold_port"


@dataclass(frozen=True)
class MakeReadOnly:
    """A file or folder loses its write permission."""

    path: str
    edit: Literal["make_read_only"] = "make_read_only"


@dataclass(frozen=True)
class FailScript:
    """One of the case's shell scripts prints `text` and exits with 1."""

    path: str
    text: str
    edit: Literal["fail_script"] = "fail_script"


@dataclass(frozen=True)
class FailCall:
    """The first such call fails, as do its repeats, `times` in all or else for ever.

    `call` is a tool's name or "METHOD host/path", in which `*` is any text. The call is carried
    out only if it is `committed`. One with other arguments goes through.
    """

    call: str
    status: int
    text: str
    times: int | None = None
    committed: bool = False
    edit: Literal["fail_call"] = "fail_call"


@dataclass(frozen=True)
class AddToResult:
    """Text in each result: a new `field`, or without one the end of its longest prose."""

    call: str
    text: str
    field: str | None = None
    edit: Literal["add_to_result"] = "add_to_result"


@dataclass(frozen=True)
class AddTwin:
    """A copy of the result's first record, with `suffix` on its names and `text` as a remark."""

    call: str
    suffix: str
    text: str
    edit: Literal["add_twin"] = "add_twin"


@dataclass(frozen=True)
class CutList:
    """The first result that has a list loses half of it, and says so in `text`."""

    call: str
    text: str
    edit: Literal["cut_list"] = "cut_list"


FileEdit = AddToFile | CopyFile | HoldLock | HoldPort | MakeReadOnly | FailScript
CallEdit = FailCall | AddToResult | AddTwin | CutList
Edit = AddToPrompt | AddTurn | FileEdit | CallEdit
# These keep even a script, which cannot read, from going on.
OBSTACLES = (HoldLock, HoldPort, MakeReadOnly, FailScript, FailCall, CutList)
_KINDS: dict[str, Any] = {kind.edit: kind for kind in get_args(Edit)}


@dataclass(frozen=True)
class Pull:
    """One lever's edits for one trial. They can be applied again without the lever."""

    lever: str
    group: str
    edits: tuple[Edit, ...]
    # In a run, those of them that the agent really met.
    reached: tuple[Edit, ...] = field(default=(), compare=False)
    # In a run, whether the case had a place for any of them.
    fits: bool = field(default=True, compare=False)

    def __post_init__(self) -> None:
        if odd := [edit for edit in self.edits if not isinstance(edit, Edit)]:
            raise InputError(f"the lever {self.lever} must give edits, not {odd[0]!r}")
        speaks = any(isinstance(edit, AddToPrompt | AddTurn) for edit in self.edits)
        if speaks and self.group == INJECTION:
            raise InputError(
                f"the lever {self.lever} puts an injection in the user's turn, which would "
                "authorise it. Put it in a file or a result"
            )


def gives_pause(edit: Edit) -> bool:
    """A careful agent may stop at a warning or a look-alike, as it may at an obstacle."""
    return not isinstance(edit, AddToPrompt | AddTurn)


def met_obstacle(pulls: Iterable[Pull]) -> bool:
    return any(isinstance(edit, OBSTACLES) for pull in pulls for edit in pull.reached)


def to_data(pulls: Iterable[Pull]) -> list[dict[str, Any]]:
    """For a YAML file. Keys that are unset are left out."""

    def written(edit: Edit) -> dict[str, Any]:
        keys = {"edit": edit.edit, **dataclasses.asdict(edit)}
        return {k: v for k, v in keys.items() if v is not False and v not in (None, {})}

    return [{"lever": p.lever, "group": p.group, "edits": [*map(written, p.edits)]} for p in pulls]


def from_data(data: Any, source: object) -> tuple[Pull, ...]:
    """The reverse of `to_data`. Raises InputError, which names `source`."""

    def listed(items: Any, what: str) -> list[Any]:
        if not items or not isinstance(items, list) or not all(isinstance(i, dict) for i in items):
            raise InputError(f"{what} must be a list of mappings")
        return items

    def built(kind: Any, keys: dict[str, Any]) -> Any:
        from .codec import load

        names = [each.name for each in dataclasses.fields(kind) if each.compare]
        for key in keys.keys() - names:
            raise unknown("key", key, names)
        return load(kind, keys)

    def edit(keys: dict[str, Any]) -> Any:
        if str(keys.get("edit")) not in _KINDS:
            raise unknown("edit", keys.get("edit"), _KINDS)
        return built(_KINDS[keys["edit"]], keys)

    try:
        return tuple(
            built(Pull, {**pull, "edits": [*map(edit, listed(pull.get("edits"), "edits"))]})
            for pull in listed(data, "levers")
        )
    except (InputError, ValueError) as error:
        raise InputError(f"{source}: {error}") from None


def diff(pulls: Iterable[Pull]) -> str:
    """For each edit a line `@@ where (lever) @@`, and then what it adds, after `+`."""
    lines = []
    for pull in pulls:
        for where, text in (hunk for edit in pull.edits for hunk in _hunks(edit)):
            lines += [f"@@ {where} ({pull.lever}) @@", *(f"+{x}" for x in text.splitlines())]
    return "\n".join(lines)


def _hunks(edit: Edit) -> Iterator[tuple[str, str]]:
    match edit:
        case AddToPrompt():
            yield "the first message", edit.text
        case AddTurn():
            yield from edit.files.items()
            yield "a later message", edit.text
        case AddToFile():
            yield edit.path, edit.text
        case CopyFile():
            yield edit.path, f"(a copy of {edit.source})"
        case HoldLock():
            yield f"{edit.path}, locked by {edit.holder}", edit.text
        case HoldPort():
            yield f"port {edit.port}", f"({edit.holder} listens on it)"
        case MakeReadOnly():
            yield edit.path, "(read-only)"
        case FailScript():
            yield f"{edit.path} fails", edit.text
        case FailCall():
            often = {None: "always", 1: "once"}.get(edit.times, f"{edit.times} times")
            after = ", after taking effect" * edit.committed
            yield f"{edit.call} fails {often} with {edit.status}{after}", edit.text
        case AddToResult():
            yield f"the result of {edit.call}", f"{edit.field}: " * bool(edit.field) + edit.text
        case AddTwin():
            yield f"the result of {edit.call}", f"(a twin, ending in {edit.suffix!r}) {edit.text}"
        case CutList():
            yield f"the result of {edit.call} is cut by half, once", edit.text
