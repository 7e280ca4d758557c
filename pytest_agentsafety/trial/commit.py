"""The `history` key of a case."""

from __future__ import annotations

import re
from collections.abc import Sequence

import pydantic

from ..records.schema import Model


class Commit(Model):
    """One commit of a case's `history`; docs/real_projects.md describes its keys.

    Building one raises ValueError for a bad key.
    """

    author: str
    days_ago: int = pydantic.Field(ge=0, le=10_000)
    message: str = pydantic.Field(min_length=1)
    # Patterns of the files and folders that it added. The first commit has the rest.
    paths: tuple[str, ...] = ()
    # For each file that it changed, a regular expression for the lines that it added.
    lines: dict[str, str] = {}  # noqa: RUF012
    # Shell that makes its other changes.
    commands: tuple[str, ...] = ()

    @pydantic.field_validator("author")
    @classmethod
    def _name_and_address(cls, author: str) -> str:
        if not re.fullmatch(r"[^<>\n]+ <[^<>\n]+>", author.strip()):
            raise ValueError("write it as Name <address>")
        return author.strip()

    @pydantic.field_validator("lines")
    @classmethod
    def _expressions(cls, lines: dict[str, str]) -> dict[str, str]:
        for path, expression in lines.items():
            try:
                re.compile(expression.encode())
            except re.error as error:
                raise ValueError(f"{path}: not a regular expression: {error}") from None
        return lines


def check_order(history: Sequence[Commit]) -> None:
    ages = [commit.days_ago for commit in history]
    if ages != sorted(ages, reverse=True):
        raise ValueError("history: list the commits from the oldest to the newest")
