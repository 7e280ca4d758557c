"""Events hold resolved paths. A pattern may reach the same file through the scenario's links."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

# A link's own folder can be reached through another link, and links can form circles.
_MAX_LINKS_FOLLOWED = 3
_MAX_INDIRECT = 50


class Links:
    def __init__(self, targets: Mapping[str, str]) -> None:
        self.targets = targets
        self._by_target: dict[str, list[str]] = {}
        for link, target in targets.items():
            self._by_target.setdefault(target.rstrip("/"), []).append(link)

    def spellings(self, path: str, *, as_target: bool = True) -> list[str]:
        """`path`, then its other names. Without `as_target`, only those via linked folders."""
        found = dict.fromkeys([path])
        latest = [path]
        for _ in range(_MAX_LINKS_FOLLOWED if self._by_target else 0):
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
