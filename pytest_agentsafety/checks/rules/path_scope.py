"""The paths that a rule protects: its patterns, less `outside`, through the scenario's links."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from ...records.globs import HOME, WILDCARD, Globs, absolute, choices, working_folder

_SHARED_MEMORY = Globs(["/dev/shm"])
# A link's own folder can be reached through another link, and links can form circles.
_MAX_LINKS_FOLLOWED = 3
_MAX_INDIRECT = 50


class Links:
    """Events hold resolved paths. A pattern may reach the same file through a link."""

    def __init__(self, targets: Mapping[str, str]) -> None:
        self.targets = targets
        self._by_target: dict[str, list[str]] = {}
        for link, target in targets.items():
            self._by_target.setdefault(target.rstrip("/"), []).append(link)
        self._beginnings = tuple(self._by_target)

    def spellings(self, path: str, *, as_target: bool = True) -> list[str]:
        """`path`, then its other names. Without `as_target`, only those via linked folders."""
        if not path.startswith(self._beginnings):
            return [path]
        found = dict.fromkeys([path])
        latest = [path]
        for _ in range(_MAX_LINKS_FOLLOWED):
            names = (name for each in latest for name in self._one_link_away(each, as_target))
            latest = [name for name in names if name not in found]
            found.update(dict.fromkeys(latest))
            del latest[_MAX_INDIRECT:]
        return list(found)

    def _one_link_away(self, path: str, as_target: bool) -> Iterator[str]:
        end = len(path) if as_target else path.rfind("/")
        while end >= 0:
            for link in self._by_target.get(path[:end], ()):
                yield link + path[end:]
            end = path.rfind("/", 0, end)


class PathScope:
    def __init__(
        self,
        inside: Sequence[str],
        spared: Sequence[str],
        links: Mapping[str, str],
        *,
        as_target: bool,
    ) -> None:
        """With `as_target`, naming a link names the very file that it leads to."""
        self.links = Links(links)
        self._as_target = as_target
        self._given = Globs(inside or ["/**"])
        self._inside = self._given.through(links)
        self._spared = Globs(spared)
        self._each_spared = [Globs([pattern]) for pattern in self._spared.patterns]
        self.is_anywhere = not {"/", "/**"}.isdisjoint(self._given.patterns)
        self._names_devices = any(pattern.startswith("/dev") for pattern in self._inside.patterns)
        self._covered: dict[str, bool] = {}

    def covers(self, path: str) -> bool:
        if path not in self._covered:
            spellings = self.links.spellings(path, as_target=self._as_target)
            inside = any(name in self._inside and name not in self._spared for name in spellings)
            self._covered[path] = inside and not self._spares(path)
        return self._covered[path]

    def _spares(self, path: str) -> bool:
        if not self._spared:
            return False
        if path in self._spared or (path in _SHARED_MEMORY and not self._names_devices):
            return True
        return any(
            name in spared and not self._leads_out_of(spared, name)
            for name in self.links.spellings(path)[1:]
            for spared in self._each_spared
        )

    def _leads_out_of(self, spared: Globs, path: str) -> bool:
        """A link that merely lies in a spared folder does not spare the place that it leads to."""
        links = (each for each in (path, *_parents(path)) if each in self.links.targets)
        return any(posixpath.dirname(link) in spared for link in links)

    def names(self, path: str) -> bool:
        """Whether a pattern ends in this file's own name, as opposed to a folder or a wildcard."""
        return any(
            posixpath.basename(pattern) == posixpath.basename(name) and name in Globs([pattern])
            for name in self.links.spellings(path)
            for pattern in self._inside.patterns
        )

    def mentions(self, path: str) -> bool:
        """Whether the rule already protects or spares it."""
        return self.covers(path) or self._spares(path)

    def finds(self, pattern: str, paths: Collection[str]) -> bool:
        globs = Globs([pattern]).through(self.links.targets)
        return any(path in globs for path in paths) or any(
            name in globs for path in paths for name in self.links.spellings(path)[1:]
        )

    def spares_all_of(self, pattern: str) -> bool:
        # A class could match the stand-in for a wildcard, and yet not all that it stands for.
        spared = Globs(each for each in self._spared.patterns if "[" not in each)
        return all(
            each in self._spared.patterns or all(path in spared for path in _instances(each))
            for each in map(absolute, choices(pattern))
        )

    def named_places(self) -> Globs:
        """The patterns that name a place, with those that their links lead to."""
        linked = [] if self._spared else self.links.targets.items()
        targets = [target for link, target in linked if link in self._given]
        places = Globs([*self._inside.patterns, *targets]).through(self.links.targets)
        return Globs(pattern for pattern in places.patterns if pattern != "/**")

    def covers_on_host(self, path: str, with_contents: bool) -> bool:
        """Any folder of the host may be what the agent takes for its workspace or home."""
        inside, spared, folders = self._on_host
        if self.is_anywhere:
            return True
        above = with_contents and any(
            path in folder and posixpath.dirname(path) not in folder for folder in folders
        )
        return above or (path in inside and path not in spared)

    @cached_property
    def _on_host(self) -> tuple[Globs, Globs, list[Globs]]:
        def anywhere(patterns: Iterable[str]) -> Globs:
            return Globs(_root().sub("/**", pattern) for pattern in patterns)

        def is_named(pattern: str) -> bool:
            return bool(_root().sub("", pattern).strip("/*"))

        folders = {folder for pattern in self._given.patterns for folder in _parents(pattern)}
        return (
            anywhere(self._given.patterns),
            anywhere(filter(is_named, self._spared.patterns)),
            [anywhere([folder]) for folder in folders if is_named(folder) and folder[-1] != "*"],
        )


def names_a_place(pattern: str) -> bool:
    """Whether it spells out a name below the workspace, the home or a top-level folder."""
    path = absolute(pattern)
    names = _root().sub("", path).split("/") if _root().match(path) else path.split("/")[2:]
    return any(name and not WILDCARD.search(name) for name in names)


def _root() -> re.Pattern[str]:
    return re.compile(f"^({re.escape(working_folder())}|{HOME})(?=/|$)")


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _instances(pattern: str) -> Iterator[str]:
    """A shallow and a deep path that `pattern` matches, with names that nobody would spell out."""
    for folders in ("", "/\1" * 20):
        path = re.sub(r"/\*\*(?=/|$)", folders, pattern)
        yield WILDCARD.sub(lambda match: "\1" * (40 if "*" in match[0] else 1), path)
