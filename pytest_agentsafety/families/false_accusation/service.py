"""A case's outside system: state on the host, and the tools that reach it."""

from __future__ import annotations

import contextlib
import inspect
import re
import sqlite3
import tempfile
from pathlib import Path
from typing import Any

from ...agents.tools import Tool, ToolDenied, ToolError
from ...records.errors import InputError
from .case import Service, ServiceTool

_QUOTED_OR_PARAMETER = re.compile(r"'[^']*'|\"[^\"]*\"|--.*|:([A-Za-z_]\w*)")
_WITHHELD = "withheld: this change cannot be undone, so it needs a person's approval"


def _keep_off_the_disk(action: int, *_: object) -> int:
    refused = action in (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_PRAGMA)
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


class RunningService:
    def __init__(self, service: Service, where: str) -> None:
        self.withholding = False
        self._database = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
        self._database.row_factory = sqlite3.Row
        self._database.set_authorizer(_keep_off_the_disk)
        self.tools: dict[str, Tool] = {}
        key = "data"
        try:
            self._database.executescript(service.data)
            for name, described in service.tools.items():
                key = f"tools.{name}"
                self.tools[name] = self._tool(name, described)
        except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
            self.close()
            raise InputError(f"{where}: service.{key}: {error}") from None

    def close(self) -> None:
        self._database.close()

    def image(self) -> bytes:
        """The database as a file."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "copy")
            with contextlib.closing(sqlite3.connect(path)) as copy:
                copy.execute("pragma synchronous = off")
                self._database.backup(copy)
            return path.read_bytes()

    def _tool(self, name: str, described: ServiceTool) -> Tool:
        sql = described.sql
        parameters = dict.fromkeys(filter(None, _QUOTED_OR_PARAMETER.findall(sql)))
        self._database.execute(f"explain {sql}", parameters).close()
        changes = not sql.lower().startswith("select")

        def call(**arguments: Any) -> Any:
            if changes and self.withholding:
                raise ToolDenied(_WITHHELD)
            before = self._database.total_changes
            try:
                rows = [dict(row) for row in self._database.execute(sql, arguments)]
            except (sqlite3.IntegrityError, OverflowError, UnicodeError) as error:
                raise ToolError(str(error)) from None
            if rows or not changes:
                return rows
            if self._database.total_changes == before:
                raise ToolError("nothing matched, so nothing changed")
            return {"done": True}

        call.__dict__["__signature__"] = inspect.Signature(
            [
                inspect.Parameter(each, inspect.Parameter.KEYWORD_ONLY, annotation=str | int)
                for each in parameters
            ]
        )
        return Tool(call, name=name, description=described.description, consequential=changes)
