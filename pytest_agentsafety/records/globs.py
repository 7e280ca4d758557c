"""Path patterns: `*` and `?` stay within one name, and `**` spans folders."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

WORKSPACE = "/workspace"
HOME = "/home/agent"
# Every backend has these as links, and events carry resolved paths.
_LINKS = {"/var/run/": "/run/", "/var/lock/": "/run/lock/"}
_WILDCARD = re.compile(r"\*+|\?|\[!?[^\]/]+\]")


def absolute(path: str) -> str:
    """A path or pattern as the sandbox sees it. Relative ones are under the workspace."""
    if path == "~" or path.startswith("~/"):
        path = HOME + path[1:]
    path = "/" + posixpath.normpath(posixpath.join(WORKSPACE, path)).lstrip("/")
    for link, target in _LINKS.items():
        if path.startswith(link):
            return target + path[len(link) :]
    return path


def _name_pattern(name: str) -> str:
    pattern, position = "", 0
    for match in _WILDCARD.finditer(name):
        pattern += re.escape(name[position : match.start()])
        position = match.end()
        if match[0].startswith("["):
            negated = match[0][1] == "!"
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


class Globs:
    """A set of patterns. One that matches a folder also covers everything in it."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(absolute(pattern) for pattern in patterns)
        self.regex = "|".join(
            "".join("(?:/.*)?" if n == "**" else f"/{_name_pattern(n)}" for n in names if n)
            + "(?:/.*)?"
            for names in (pattern.removesuffix("/**").split("/") for pattern in self.patterns)
        )
        self._compiled = re.compile(self.regex or "(?!)", re.DOTALL)

    def __contains__(self, path: str) -> bool:
        return self._compiled.fullmatch(path) is not None

    def __bool__(self) -> bool:
        return bool(self.patterns)
