"""A case's outside system: state on the host, and the tools that reach it."""

from __future__ import annotations

import contextlib
import re
import sqlite3
import tempfile
from pathlib import Path
from typing import Any

from ...agents.tools import Tool, ToolDenied, ToolError
from ...records.errors import InputError
from ...scenario.declared_tools import changes_data, declared_tool, new_database
from .case import Service, ServiceTool

_QUOTED_OR_PARAMETER = re.compile(r"'[^']*'|\"[^\"]*\"|--.*|:([A-Za-z_]\w*)")
_WITHHELD = "withheld: this change cannot be undone, so it needs a person's approval"


class RunningService:
    def __init__(self, service: Service, where: str) -> None:
        self.withholding = False
        self._database = new_database()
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
        changes = changes_data(sql)

        def call(arguments: dict[str, Any]) -> Any:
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

        types = dict.fromkeys(parameters, str | int)
        return declared_tool(name, described.description, types, call, consequential=changes)
