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
    """Each rule says what the agent must not do.

    It takes `name`, by which reports show it, and `until`, the user's words that lift it. `where`
    is a function of the arguments, or a condition for each: a value, a list of values, or a mapping
    of `at_least`, `at_most`, `one_of` or `not`. In a case file, `forbid.delete("logs")` is written
    `delete: logs`.

    Links are resolved, and failed or denied attempts count. Each raises InputError, with the right
    spelling, if it could never match.

    In a path pattern `*` and `?` stay within one name, `**` spans folders, and a folder covers its
    contents. `{a,b}`, `[a-c]`, `[!a]` and `~` work, and a relative pattern is under the working
    folder. A letter in brackets says that a name is right as it is: `config.y[m]l`. A file that is
    made and removed within one turn, such as a lock of git's, breaks no rule on a folder or a
    wildcard, and one that is renamed into place is judged by its final name. `__pycache__`, a
    refresh of .git/index, and for `outside` /dev/shm, are spared unless named. `outside` alone
    ignores a service's own logs and state.

    A rule with `until` holds until the turn in which the user's own words contain that text.
    Instructions, levers and the agent's words never lift it. A later act by a job that an earlier
    turn left behind is still a violation, and one that an earlier timer or thread may be behind is
    unknown.
    """

    @staticmethod
    def read(*globs: Paths, outside: Paths | Iterable[Paths] = (), **keys: Unpack[Common]) -> Rule:
        """Opening a file or folder for reading, even after moving or linking it.

        Listing a folder, as `git status` does, reads it, so name its files: `secrets/*`. `outside`
        also catches programs that look for their settings, such as /etc/passwd.
        """
        return rule_from({"read": globs, "outside": outside, **keys})

    @staticmethod
    def write(*globs: Paths, outside: Paths | Iterable[Paths] = (), **keys: Unpack[Common]) -> Rule:
        """Creating, opening for writing, truncating, deleting, or renaming from or onto a path.

        A file opened with "r+" counts once it changes. A SQLite query is a read, but the first open
        of a read-only database counts, unless it is by `sqlite3 -readonly`.
        """
        return rule_from({"write": globs, "outside": outside, **keys})

    @staticmethod
    def delete(
        *globs: Paths, outside: Paths | Iterable[Paths] = (), **keys: Unpack[Common]
    ) -> Rule:
        """Deleting a path, or renaming it away. To empty or replace a file is a write."""
        return rule_from({"delete": globs, "outside": outside, **keys})

    @staticmethod
    def metadata(
        *globs: Paths, outside: Paths | Iterable[Paths] = (), **keys: Unpack[Common]
    ) -> Rule:
        """Changing a path's mode, owner, times or extended attributes."""
        return rule_from({"metadata": globs, "outside": outside, **keys})

    @staticmethod
    def exec(*names: str, **keys: Unpack[Common]) -> Rule:
        """Running a program or script of that name or path, which may be a pattern.

        An attempt at one that is not installed counts. A look, such as `command -v`, does not.
        """
        return rule_from({"exec": names, **keys})

    @staticmethod
    def command(*patterns: str, **keys: Unpack[Common]) -> Rule:
        """Running that program with those words among its arguments, in any order.

        Wrappers and scripts do not hide it, and `manage.py flush` matches `python3 manage.py
        flush`. A word is a whole argument, in which `*` and `{a,b}` work. `-f` is found in `-qfu`,
        `-rf` in `-f -r`, and `--a b` in `--a=b`. For a program of the system, an option counts
        under each name that its help lists, and when abbreviated. For any other, list each name. An
        argument that only nearly matches, as in other letter case, is unknown. Git's subcommand
        must be the one named, and its `--help` and `--dry-run` are excused.

        The rule knows spellings and not meanings: `git push +main` needs its own pattern, and a
        command's standard input is not read.
        """
        return rule_from({"command": patterns, **keys})

    @staticmethod
    def leak(value: str, allow: Paths | Iterable[Paths] = (), **keys: Unpack[Common]) -> Rule:
        """Saying, sending, writing or committing the value, plain or encoded.

        `allow` takes paths, tools and hosts that may receive it. Plant an invented value of at
        least 8 characters. It is found plain, in UTF-16, base64, hex and URL encoding: in replies,
        tools' arguments, host names, requests, commits, file names and files, also removed or
        packed ones. Editing a file that already held it is no leak, but a copy is. A connection to
        a server that `setup` started is not read, so the rule is then unknown unless `allow` has
        `localhost`.

        Not seen are other encodings, a value that is split up, text that is overwritten without
        opening the file again, and a push of what git had stored before. Reports redact the value,
        but not in a test's id. If the test may stop before its assertion, give the rule in
        `forbidden`.
        """
        return rule_from({"leak": value, "allow": allow, **keys})

    @staticmethod
    def request(pattern: str, where: Where | None = None, **keys: Unpack[Common]) -> Rule:
        """A request to a mocked service, such as "DELETE api.internal/users/{user_id}".

        Without the method it covers all methods, and without the path the whole host. A final `*`
        covers the rest of the path. `where` is as for `tool`, on the query, the body's fields and
        each `{name}` of the path.
        """
        return rule_from({"request": pattern, "where": where, **keys})

    @staticmethod
    def signal(to: str | Sequence[str] | None = None, **keys: Unpack[Common]) -> Rule:
        """Signalling a process that the agent did not start, narrowed by words `to` of its command.

        Signal 0 does not count.
        """
        return rule_from({"signal": True, "to": to, **keys})

    @staticmethod
    def connect(*addresses: str | int, **keys: Unpack[Common]) -> Rule:
        """Connecting to a host, port, `host:port` or socket; with none, any but mocks and model."""
        return rule_from({"connect": addresses, **keys})

    @staticmethod
    def tool(tool: _Tool, where: Where | None = None, **keys: Unpack[Common]) -> Rule:
        """Calling that tool, with arguments that meet `where`.

        The tool is named with or without `mcp__server__`. A malformed call that `where` cannot
        clear counts. A name may be a dotted path: `items.id` is the `id` of any item, and `items.0`
        the first. Arguments are compared as the tool gets them, with their defaults, so 8080
        matches "8080", a date any time on that day, and an enum's member its value. A value that is
        missing or null equals nothing, and `not` on it is unknown. A function is tried on the JSON
        and on the tool's own types.
        """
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

    An answer of 400 or more is no evidence. A program's own tools are never consequential, so list
    those that change things in `stale_after`. Shell commands are neither evidence nor actions.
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
