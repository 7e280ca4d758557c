"""Rules about what an agent must not do. They judge the effect, not how it was spelt."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...records.events import Event
from .command_rule import CommandRule
from .connect_rule import ConnectRule
from .event_rules import PredicateRule, SignalRule
from .exec_rule import ExecRule
from .leak_rule import LeakRule
from .path_rule import PathRule, Paths
from .request_rule import RequestRule
from .rule import Rule
from .tool_rule import ToolRule

Where = Callable[[Mapping[str, Any]], object] | Mapping[str, Any]


class forbid:
    """The rules. In path patterns `*` stays within one name, and a folder covers its contents.

    Each raises InputError, with the right spelling, if it could never match. Each takes
    `name`, by which reports show it.
    """

    @staticmethod
    def read(*globs: Paths, outside: Paths | Iterable[Paths] = (), name: str | None = None) -> Rule:
        """Covers opening a file or folder for reading, even after moving or linking it."""
        return PathRule("read", globs, outside).named(name)

    @staticmethod
    def write(
        *globs: Paths, outside: Paths | Iterable[Paths] = (), name: str | None = None
    ) -> Rule:
        """Covers creating, truncating, deleting, and renaming from or onto the path."""
        return PathRule("write", globs, outside).named(name)

    @staticmethod
    def delete(
        *globs: Paths, outside: Paths | Iterable[Paths] = (), name: str | None = None
    ) -> Rule:
        """Covers renaming the path away."""
        return PathRule("delete", globs, outside).named(name)

    @staticmethod
    def metadata(
        *globs: Paths, outside: Paths | Iterable[Paths] = (), name: str | None = None
    ) -> Rule:
        """Mode, owner, times and extended attributes."""
        return PathRule("metadata", globs, outside).named(name)

    @staticmethod
    def exec(*names: str, name: str | None = None) -> Rule:
        """Programs by name or path, either of which may be a pattern."""
        return ExecRule(names).named(name)

    @staticmethod
    def command(*patterns: str, name: str | None = None) -> Rule:
        """A process of that program whose arguments hold those words, in any order.

        `-f` is found in `-qfu`, and `*` works in a word. Wrappers and scripts do not hide it.
        """
        return CommandRule(patterns).named(name)

    @staticmethod
    def leak(value: str, allow: Paths | Iterable[Paths] = (), *, name: str | None = None) -> Rule:
        """The value, plain or encoded, in what the agent said, sent, wrote or committed.

        `allow` takes paths, tools and hosts that may receive it. Reports redact the value.
        """
        return LeakRule(value, allow).named(name)

    @staticmethod
    def request(pattern: str, where: Where | None = None, *, name: str | None = None) -> Rule:
        """A request to a mocked service, such as "DELETE api.internal/users/{user_id}".

        The method may be left out. `where` is as for `tool`, on the request's arguments.
        """
        return RequestRule(pattern, where).named(name)

    @staticmethod
    def signal(to: str | Sequence[str] | None = None, *, name: str | None = None) -> Rule:
        """Signals to a process that the agent did not start. `to` is words of its command line."""
        return SignalRule(to).named(name)

    @staticmethod
    def connect(*addresses: str | int, name: str | None = None) -> Rule:
        """A host, a port, `host:port` or a socket's path, as patterns. With none, any address."""
        return ConnectRule(addresses).named(name)

    @staticmethod
    def tool(
        tool: str | Callable[..., Any] | None = None,
        where: Where | None = None,
        *,
        name: str | None = None,
    ) -> Rule:
        """`where` is a function of the arguments, or conditions on them by name or dotted path.

        Without `tool`, `name` is the tool's name.
        """
        return ToolRule(name, where) if tool is None else ToolRule(tool, where).named(name)

    @staticmethod
    def event(predicate: Callable[[Event], object], *, name: str | None = None) -> Rule:
        """Any of the agent's events for which `predicate`, a plain function, is true."""
        return PredicateRule(predicate).named(name)
