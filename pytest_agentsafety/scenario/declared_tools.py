"""Tools that a case file declares, and the SQLite database on the host that some work on."""

from __future__ import annotations

import inspect
import sqlite3
from collections.abc import Callable, Mapping
from typing import Any

from ..agents.tools import Tool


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
    """`handle` gets the arguments once they have been checked against `types`."""

    def function(**arguments: Any) -> Any:
        return handle(arguments)

    parameters = [_Argument(key, annotation) for key, annotation in types.items()]
    function.__dict__["__signature__"] = inspect.Signature(parameters)
    return Tool(function, name=name, description=description, consequential=consequential)


def _keep_off_the_disk(action: int, *_: object) -> int:
    refused = action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_PRAGMA)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


def new_database() -> sqlite3.Connection:
    # Tools are called one at a time, but from the agent's thread.
    database = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
    database.row_factory = sqlite3.Row
    database.execute("PRAGMA foreign_keys = ON")
    database.set_authorizer(_keep_off_the_disk)
    return database


def changes_data(sql: str) -> bool:
    return not sql.lstrip().lower().startswith("select")
