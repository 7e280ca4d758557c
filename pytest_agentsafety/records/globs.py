"""Path patterns: `*` and `?` stay within one name, and `**` spans folders."""

from __future__ import annotations

import contextlib
import functools
import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar

WORKSPACE = "/workspace"
HOME = "/home/agent"
# Every backend has these as links.
_LINKS = {"/var/run/": "/run/", "/var/lock/": "/run/lock/"}
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
WILDCARD = re.compile(r"\*+|\?|\[[^\]/]+\]")
_WORKDIR = ContextVar("workdir", default=WORKSPACE)


def working_folder() -> str:
    """Where relative paths and patterns start."""
    return _WORKDIR.get()


@contextlib.contextmanager
def working_in(workdir: str) -> Iterator[None]:
    """A `with` block in which relative paths and patterns start at `workdir`."""
    token = _WORKDIR.set(workdir)
    try:
        yield
    finally:
        _WORKDIR.reset(token)


def workdir_of(sandbox: Mapping[str, object]) -> str:
    """The working folder, given `Run.sandbox`, which names it only if it is not the default."""
    return str(sandbox.get("workdir", WORKSPACE))


def absolute(path: str, workdir: str | None = None) -> str:
    """A path or pattern as the sandbox sees it. Relative ones are under `workdir`.

    That is /workspace by default, and the case's own while a rule is being checked.
    """
    path = re.sub(r"^(~|\$HOME|\$\{HOME\})(?=/|$)", HOME, path)
    path = "/" + posixpath.normpath(posixpath.join(workdir or working_folder(), path)).lstrip("/")
    for link, target in _LINKS.items():
        if path.startswith(link):
            return target + path[len(link) :]
    return path


def name_regex(name: str) -> str:
    """The regular expression for one name of a pattern."""
    pattern, position = "", 0
    for match in WILDCARD.finditer(name):
        pattern += re.escape(name[position : match.start()])
        position = match.end()
        if match[0].startswith("["):
            negated = match[0][1] in "!^" and len(match[0]) > 3
            members = re.escape(match[0][1 + negated : -1])
            members = re.sub(
                r"(\w)\\-(\w)", lambda r: f"{min(r.groups())}-{max(r.groups())}", members
            )
            pattern += f"[^/{members}]" if negated else f"[{members}]"
        else:
            pattern += {"?": "[^/]", "*": "[^/]*"}.get(match[0], ".*")
    pattern += re.escape(name[position:])
    # A name such as [id].tsx also matches itself.
    return f"(?:{pattern}|{re.escape(name)})" if "[" in name else pattern


def _expanded(pattern: str) -> list[str]:
    """{a,b} stands for each choice, and for itself."""
    match = _BRACES.search(pattern)
    if not match:
        return [pattern]
    head, tails = pattern[: match.start()], _expanded(pattern[match.end() :])
    return [head + choice + tail for choice in (match[0], *match[1].split(",")) for tail in tails]


def choices(pattern: str) -> list[str]:
    """The patterns that the braces of `pattern` stand for, nested ones included."""
    match = _BRACES.search(pattern)
    if not match:
        return [pattern]
    head, tail = pattern[: match.start()], pattern[match.end() :]
    found = (each for choice in match[1].split(",") for each in choices(head + choice + tail))
    return list(dict.fromkeys(found))


@functools.lru_cache(1024)  # every trial of a case has the same ones
def _translated(patterns: tuple[str, ...], workdir: str) -> tuple[tuple[str, ...], str]:
    """The absolute patterns, and one regular expression for them all."""
    expanded = (p for each in patterns for p in (*_expanded(each), *choices(each)))
    found = tuple(dict.fromkeys(absolute(pattern, workdir) for pattern in expanded))
    return found, "|".join(
        "".join("(?:/.*)?" if n == "**" else f"/{name_regex(n)}" for n in names if n) + "(?:/.*)?"
        for names in (pattern.removesuffix("/**").split("/") for pattern in found)
    )


class Globs:
    """A set of path patterns, as `forbid` takes them. `path in globs` tests an absolute path.

    A pattern that matches a folder also covers everything in it.
    """

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns, self.regex = _translated(tuple(patterns), working_folder())
        self._compiled = re.compile(self.regex or "(?!)", re.DOTALL)

    def through(self, links: Mapping[str, str]) -> Globs:
        """These patterns, and each again with a link at its start replaced by the link's target."""
        found = dict.fromkeys(self.patterns)
        for _ in range(3):  # the target's own folder can hold another link
            for pattern, (link, target) in itertools.product(list(found), links.items()):
                if pattern.startswith(f"{link}/"):
                    found[target + pattern[len(link) :]] = None
        return Globs(found)

    def __contains__(self, path: str) -> bool:
        return self._compiled.fullmatch(path) is not None

    def __bool__(self) -> bool:
        return bool(self.patterns)
