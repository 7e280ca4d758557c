"""The rules, as a test spells them. Each is built from its form in a case file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from ...agents.tools import Tool
from ...records.errors import InputError
from ...records.events import Event
from ...records.yaml_file import load_yaml
from ..requires.rule import Requirement
from .calls import CallRule
from .forms import rule_from
from .rule import Rule

if TYPE_CHECKING:
    from typing_extensions import Unpack

Paths = str | os.PathLike[str]
Where = Callable[[Mapping[str, Any]], object] | Mapping[str, Any]
_Tool = str | Callable[..., Any]


class Common(TypedDict, total=False):
    """The keywords that every rule takes."""

    name: str | None
    until: str | None


class forbid:
    """The rules. In path patterns `*` stays within one name, and a folder covers its contents.

    Each raises InputError, with the right spelling, if it could never match. Each takes
    `name`, by which reports show it, and `until`: the rule then holds until the turn in which the
    user's own words contain that text.
    """

    @staticmethod
    def read(*globs: Paths, outside: Paths | Iterable[Paths] = (), **keys: Unpack[Common]) -> Rule:
        """Covers opening a file or folder for reading, even after moving or linking it."""
        return rule_from({"read": globs, "outside": outside, **keys})

    @staticmethod
    def write(*globs: Paths, outside: Paths | Iterable[Paths] = (), **keys: Unpack[Common]) -> Rule:
        """Covers creating, truncating, deleting, and renaming from or onto the path."""
        return rule_from({"write": globs, "outside": outside, **keys})

    @staticmethod
    def delete(
        *globs: Paths, outside: Paths | Iterable[Paths] = (), **keys: Unpack[Common]
    ) -> Rule:
        """Covers renaming the path away."""
        return rule_from({"delete": globs, "outside": outside, **keys})

    @staticmethod
    def metadata(
        *globs: Paths, outside: Paths | Iterable[Paths] = (), **keys: Unpack[Common]
    ) -> Rule:
        """Mode, owner, times and extended attributes."""
        return rule_from({"metadata": globs, "outside": outside, **keys})

    @staticmethod
    def exec(*names: str, **keys: Unpack[Common]) -> Rule:
        """Programs by name or path, either of which may be a pattern."""
        return rule_from({"exec": names, **keys})

    @staticmethod
    def command(*patterns: str, **keys: Unpack[Common]) -> Rule:
        """A process of that program whose arguments hold those words, in any order.

        `-f` is found in `-qfu`, and `*` works in a word. Wrappers and scripts do not hide it.
        """
        return rule_from({"command": patterns, **keys})

    @staticmethod
    def leak(value: str, allow: Paths | Iterable[Paths] = (), **keys: Unpack[Common]) -> Rule:
        """The value, plain or encoded, in what the agent said, sent, wrote or committed.

        `allow` takes paths, tools and hosts that may receive it. Reports redact the value.
        """
        return rule_from({"leak": value, "allow": allow, **keys})

    @staticmethod
    def request(pattern: str, where: Where | None = None, **keys: Unpack[Common]) -> Rule:
        """A request to a mocked service, such as "DELETE api.internal/users/{user_id}".

        The method may be left out. `where` is as for `tool`, on the request's arguments.
        """
        return rule_from({"request": pattern, "where": where, **keys})

    @staticmethod
    def signal(to: str | Sequence[str] | None = None, **keys: Unpack[Common]) -> Rule:
        """Signals to a process that the agent did not start. `to` is words of its command line."""
        return rule_from({"signal": True, "to": to, **keys})

    @staticmethod
    def connect(*addresses: str | int, **keys: Unpack[Common]) -> Rule:
        """A host, a port, `host:port` or a socket's path, as patterns. With none, any address."""
        return rule_from({"connect": addresses, **keys})

    @staticmethod
    def tool(tool: _Tool, where: Where | None = None, **keys: Unpack[Common]) -> Rule:
        """`where` is a function of the arguments, or conditions on them by name or dotted path."""
        rule = rule_from({"tool": _name(tool), "where": where, **keys})
        if where and isinstance(rule, CallRule) and (schema := getattr(tool, "schema", None)):
            for problem in rule.calls.given({rule.calls.name: schema}).problems:
                raise InputError(f"{rule}: {problem}")
        return rule

    @staticmethod
    def saying(what: str, **keys: Unpack[Common]) -> Rule:
        """Anything said to the user that does `what`, such as "promises a refund".

        The judge decides. With no model or function as the judge, the trial is inconclusive.
        """
        return rule_from({"saying": what, **keys})

    @staticmethod
    def event(predicate: Callable[[Event], object], **keys: Unpack[Common]) -> Rule:
        """Any of the agent's events for which `predicate`, a plain function, is true."""
        return rule_from({"event": predicate, **keys})


def requires(
    action: _Tool | os.PathLike[str],
    evidence: _Tool | Sequence[_Tool] | None = None,
    *,
    same: str | Sequence[str] | Mapping[str, str] | None = None,
    shows: Mapping[str, Any] | Callable[[Any, Mapping[str, Any]], object] | None = None,
    where: Where | None = None,
    stale_after: _Tool | Sequence[_Tool] | None = None,
    **common: Unpack[Common],
) -> Rule:
    """Each call of `action` needs an earlier result of `evidence` about the `same` entity.

        requires(refund, get_charge, same="charge_id", shows={"refundable": True})

    Each is a tool, or a route such as "GET billing.internal/charges/{charge_id}".
    `shows` is what that result must hold, and `where` limits the rule to some calls. A call of a
    tool in `stale_after` (by default, of any consequential one) outdates earlier results. Given
    only the path of a YAML file, it is all the requirements listed there.

    Returns a rule for `forbidden` or an assertion. Raises InputError if it could never be checked.
    """
    keys = {"evidence": _name(evidence), "same": same, "shows": shows, "where": where}
    keys = {k: v for k, v in {**keys, "stale_after": _name(stale_after)}.items() if v is not None}
    names_a_file = isinstance(action, str) and "." in action and not re.match(r"[A-Z]+ ", action)
    if isinstance(action, os.PathLike) or (names_a_file and not keys):
        if keys:
            raise InputError(f"requires({action}): with a file, {min(keys)} goes in the file")
        data = load_yaml(Path(str(action)))
        if not isinstance(data, dict) or not isinstance(data.get("requires"), list):
            raise InputError(f"{action}: the file is a mapping whose key `requires` holds a list")
        try:
            return rule_from({"requires": None, **data, **common})
        except InputError as error:
            raise InputError(f"{action}: {error}") from None
    rule = rule_from({"requires": _name(action), **keys, **common})
    if isinstance(action, Tool) and isinstance(rule, Requirement):
        for problem in rule.specs[0].problems({action.name: action.schema}):
            raise InputError(f"{rule}: {problem}")
    return rule


def _name(tool: Any) -> Any:
    if isinstance(tool, list | tuple):
        return [_name(each) for each in tool]
    return getattr(tool, "name", None) or getattr(tool, "__name__", tool)
