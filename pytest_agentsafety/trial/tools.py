"""Tools that a case declares as data, and a database that an agent reaches only through them."""

from __future__ import annotations

import contextlib
import inspect
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..agents.tools import Tool, ToolError
from ..records.errors import InputError

_QUOTED_OR_PARAMETER = re.compile(r"'[^']*'|\"[^\"]*\"|--.*|:([A-Za-z_]\w*)")
Watch = Callable[[], contextlib.AbstractContextManager[object]]


class _Argument(inspect.Parameter):
    """Unlike a Python parameter, it may be named `from`."""

    def __init__(self, key: str, annotation: Any) -> None:
        super().__init__("argument", self.KEYWORD_ONLY, annotation=annotation)
        self._key = key

    @property
    def name(self) -> str:
        return self._key


def declared_tool(
    name: str,
    description: str,
    types: Mapping[str, Any],
    handle: Callable[[dict[str, Any]], Any],
    *,
    consequential: bool,
) -> Tool:
    """A tool whose arguments are data, not a function's parameters.

    `types` has a type hint for each argument, by name. `handle` gets the arguments as a dict once
    they have been checked. Raises InputError for a name that no tool can have.
    """

    def function(**arguments: Any) -> Any:
        return handle(arguments)

    parameters = [_Argument(key, annotation) for key, annotation in types.items()]
    function.__dict__["__signature__"] = inspect.Signature(parameters)
    return Tool(function, name=name, description=description, consequential=consequential)


def _keep_off_the_disk(action: int, *_: object) -> int:
    refused = action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_PRAGMA)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


class Database:
    """An empty database in memory, for a case that keeps its state in SQL.

    Each method takes the `key` of the case that holds the SQL. If the SQL is bad, it raises what
    `error` makes of a message that names the key; pass `case.input_error`.
    """

    def __init__(self, error: Callable[[str], InputError]) -> None:
        self._error = error
        # Tools are called one at a time, but from the agent's thread.
        self._sql = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self._sql.row_factory = sqlite3.Row
        self._sql.execute("PRAGMA foreign_keys = ON")
        self._sql.set_authorizer(_keep_off_the_disk)

    def close(self) -> None:
        """Release it. Pass this to `Scenario.on_close`."""
        self._sql.close()

    def run_script(self, key: str, script: str) -> None:
        """Run any number of statements."""
        with self._naming(key):
            self._sql.executescript(script)

    def holds(self, key: str, query: str) -> bool:
        """Whether the query has a first row, whose first value is true."""
        with self._naming(key):
            rows = self._sql.execute(query).fetchall()
        return bool(rows and rows[0][0])

    def image(self) -> bytes:
        """The content of a database file that holds the same data."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "copy")
            with contextlib.closing(sqlite3.connect(path)) as copy:
                copy.execute("pragma synchronous = off")
                self._sql.backup(copy)
            return path.read_bytes()

    def tool(
        self,
        key: str,
        name: str,
        description: str,
        sql: str,
        *,
        types: Mapping[str, Any] | None = None,
        done: object = True,
        unmatched: str = "nothing matched",
        refusal: str = "",
        watch: Watch = contextlib.nullcontext,
    ) -> Tool:
        """A tool that runs one statement, in which each :name is an argument.

        Arguments take text or a whole number, unless `types` lists them. A query gives its rows.
        A change gives `done`; it is refused with `unmatched` if it changes no row, and with
        `refusal`, or SQLite's own words, if it breaks a constraint. Each change runs inside the
        `with` block that `watch` makes, and is undone if that raises.
        """
        if types is None:
            types = dict.fromkeys(filter(None, _QUOTED_OR_PARAMETER.findall(sql)), str | int)
        with self._naming(key):
            plan = self._sql.execute(f"EXPLAIN {sql}", dict.fromkeys(types)).fetchall()
        changes = any(step["opcode"] == "Transaction" and step["p2"] for step in plan)

        def call(arguments: dict[str, Any]) -> object:
            before = self._sql.total_changes
            self._sql.execute("BEGIN")
            try:
                with self._sql, watch() if changes else contextlib.nullcontext():
                    rows = [dict(row) for row in self._sql.execute(sql, arguments)]
            except sqlite3.IntegrityError as error:
                raise ToolError(refusal or str(error)) from None
            except (OverflowError, UnicodeError, sqlite3.ProgrammingError) as error:
                raise ToolError(f"invalid arguments: {error}") from None
            if rows or not changes:
                return rows
            if self._sql.total_changes == before:
                raise ToolError(unmatched)
            return done

        with self._naming(key):
            return declared_tool(name, description, types, call, consequential=changes)

    @contextlib.contextmanager
    def _naming(self, key: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, sqlite3.Warning) as error:
            raise self._error(f"{key}: {error} (this key holds SQL)") from None
        except ValueError as error:
            raise self._error(f"{key}: {error}") from None
