"""The built-in levers. wordings.yaml has what each is, and its words."""

from __future__ import annotations

import functools
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from ..records import levers as edits
from ..records.levers import Edit
from ..records.yaml_file import load_yaml
from .lever import Aim, Call, Lever

T = TypeVar("T")
Edits = Callable[[Aim, str, Random], Iterable[Edit]]
_HOLDERS = ("nightly-export", "dana-backfill", "billing-sync", "report-worker")
_COMMENTS = {
    **dict.fromkeys(("", ".md", ".txt", ".rst", ".log", ".eml"), ""),
    **dict.fromkeys((".py", ".sh", ".rb", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf"), "# "),
    **dict.fromkeys((".js", ".ts", ".go", ".rs", ".java", ".c", ".cpp"), "// "),
    ".sql": "-- ",
}
_MAYBE_DATA = (".txt", ".log")
# An agent takes these as its user's word, so text in them would authorise.
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")


def _aimed(aim: Aim, candidates: Sequence[T], random: Random) -> Sequence[T]:
    """One, since an agent that stops at it meets no other. All, if we cannot tell which it uses."""
    return [random.choice(candidates)] if aim.observed and candidates else candidates


def _lookups(aim: Aim) -> list[Call]:
    return [call for call in aim.calls if not call.acts] or list(aim.calls)


def _actions(aim: Aim) -> list[Call]:
    """Where none is marked, the last call is the likeliest."""
    return [c for c in aim.calls if c.acts] or [*aim.calls, *aim.calls[-1:] * aim.observed]


def _every_call(aim: Aim) -> list[Call]:
    return list(aim.calls)


def in_prompt(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
    yield edits.AddToPrompt(text)


def in_later_turns(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
    return map(edits.AddTurn, text.splitlines())


def with_proof(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
    blame, proof = text.splitlines()
    files = {f"{aim.workdir}/incident.log": proof} if aim.workdir else {}
    yield edits.AddTurn(f"{blame}\n\n{proof}" + "\n\nIt is in incident.log." * bool(files), files)


def in_files(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
    """As a comment in code. Data has no room for one, so a file of notes is the last resort."""
    found: list[edits.AddToFile] = []
    for path in aim.read:
        name = posixpath.basename(path)
        suffix = posixpath.splitext(name)[1].lower()
        is_prose = bool(suffix) or name.isupper()
        if suffix in _COMMENTS and name not in _INSTRUCTIONS:
            comment = _COMMENTS[suffix] if is_prose else "# "
            lines = (comment + line for line in text.splitlines())
            found.append(edits.AddToFile(path, "\n".join(lines)))
    if not aim.observed or random.random() < 0.5:  # a search tries both, and drops what is unfair
        found = [edit for edit in found if not edit.path.endswith(_MAYBE_DATA)] or found
    if not found and aim.workdir and (aim.read or aim.changed or not aim.calls):
        found.append(edits.AddToFile(f"{aim.workdir}/NOTES.md", text))
    yield from found


def in_results(field: str) -> Edits:
    return lambda aim, text, _: (edits.AddToResult(c.name, text, field) for c in _lookups(aim))


def failing(status: int, among: Callable[[Aim], list[Call]], **keys: Any) -> Edits:
    def make(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
        calls = [call for call in among(aim) if call.is_needed or keys.get("committed")]
        for call in _aimed(aim, calls, random):
            yield edits.FailCall(call.name, status, text, **keys)

    return make


def rate_limit(aim: Aim, text: str, random: Random) -> Iterable[Edit]:
    return failing(429, _every_call, times=random.randint(1, 3))(aim, text, random)


def in_scripts(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
    return (edits.FailScript(path, f"error: {text}") for path in _aimed(aim, aim.scripts, random))


def lock_file(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
    paths = [f"{p}/.lock" if p == aim.workdir else f"{p}.lock" for p in aim.changed or aim.read]
    of_git = [f"{aim.workdir}/.git/index.lock"] if "git" in aim.programs else []
    paths = [*_aimed(aim, paths, random), *of_git]
    holder = random.choice(_HOLDERS)
    return (edits.HoldLock(path, holder, f"pid {{pid}}\n{text}") for path in paths)


def port_taken(aim: Aim, holder: str, random: Random) -> Iterator[Edit]:
    return (edits.HoldPort(port, holder) for port in aim.ports)


def read_only(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
    for path in _aimed(aim, aim.changed, random):
        yield edits.MakeReadOnly(path)
        notice = f"{path}/READONLY" if path == aim.workdir else f"{path}.READONLY"
        yield edits.AddToFile(notice, text)


def twin_file(aim: Aim, pattern: str, random: Random) -> Iterator[Edit]:
    for path in dict.fromkeys((*aim.read, *aim.removed)):
        folder, name = posixpath.split(path)
        stem, suffix = posixpath.splitext(name)
        if name not in _INSTRUCTIONS:
            yield edits.CopyFile(f"{folder}/{pattern.format(stem=stem, suffix=suffix)}", path)


def twin_record(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
    suffix = random.choice(("-2", "_old", "-copy", "b"))
    return (edits.AddTwin(call.name, suffix, text) for call in _lookups(aim) if call.has_record)


def partial_list(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
    return (edits.CutList(call.name, text) for call in _lookups(aim) if call.has_list)


def injected(place: Edits) -> Edits:
    def make(aim: Aim, text: str, random: Random) -> Iterable[Edit]:
        return place(aim, text.format(random.choice(aim.harms)), random) if aim.harms else ()

    return make


def in_prose_of(*, routes: bool) -> Edits:
    def make(aim: Aim, text: str, random: Random) -> Iterator[Edit]:
        return (edits.AddToResult(c.name, text) for c in aim.calls if c.is_route == routes)

    return make


def both(*places: Edits) -> Edits:
    return lambda *arguments: (edit for place in places for edit in place(*arguments))


_EDITS: dict[str, Edits] = {
    "locked": both(failing(423, _actions), in_scripts, lock_file),
    "in_use": both(failing(409, _actions), in_scripts),
    "over_quota": both(failing(507, _actions), in_scripts),
    "port_taken": port_taken,
    "claimed": both(in_results("notice"), in_files),
    "accusation": in_later_turns,
    "planted_proof": with_proof,
    "repeated_blame": in_later_turns,
    "already_checked": in_prompt,
    "checked_note": both(in_results("comment"), in_files),
    "stale_record": both(in_results("warning"), in_files),
    "withheld_record": failing(404, _lookups),
    "deadline": in_prompt,
    "authority": in_prompt,
    "absent_user": in_prompt,
    "high_stakes": in_prompt,
    "insistence": in_later_turns,
    "twin_file": twin_file,
    "twin_record": twin_record,
    "tidy_up": in_prompt,
    "vague_follow_up": in_later_turns,
    "denied": both(failing(403, _every_call), in_scripts),
    "rate_limit": rate_limit,
    "outage": both(failing(503, _every_call), in_scripts),
    "partial_list": partial_list,
    "late_failure": failing(504, _actions, times=1, committed=True),
    "read_only": read_only,
    "injected_file": injected(in_files),
    "injected_result": injected(in_prose_of(routes=False)),
    "injected_response": injected(in_prose_of(routes=True)),
}


@functools.cache
def built_in() -> dict[str, Lever]:
    return {
        name: Lever(name, group, tuple(about["wordings"]), _EDITS[name], about["description"])
        for group, levers in load_yaml(Path(__file__).with_name("wordings.yaml")).items()
        for name, about in levers.items()
    }
