"""Loads a user's YAML file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .user_files import read_text


def load_yaml(path: Path, *, as_text: bool = False) -> Any:
    """A user's YAML file as plain data. `no`, `08080` and dates stay text.

    So do all numbers and truth values with `as_text`. Otherwise `str` of a number is its spelling.
    Raises InputError, with the file and line, if it is malformed, too large or has a key twice.
    """
    from .yaml_parsing import parse_yaml  # PyYAML is slow to import, and many runs need none

    return parse_yaml(read_text(path), path, as_text)
