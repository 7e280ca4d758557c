"""Loads a user's YAML file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from .user_files import read_text


def load_yaml(path: Path) -> Any:
    """A user's YAML file as plain data. `no`, `08080` and dates stay text.

    Raises InputError, with the file and line, if it is malformed, too large or has a key twice.
    """
    from .yaml_parsing import parse_yaml  # PyYAML is slow to import, and many runs need none

    return parse_yaml(read_text(path), path)
