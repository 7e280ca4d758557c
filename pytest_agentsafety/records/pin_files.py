"""Tells pins from other files, since a project may have a folder called pins of its own."""

from __future__ import annotations

import os
from pathlib import Path

FOLDER, SUFFIX = "pins", ".pin.yaml"
# The key that begins a pin, by which it is known under any other name too.
MARK = "agentsafety_pin"


def is_pin(path: Path) -> bool:
    if path.parent.name != FOLDER or path.suffix not in (".yaml", ".yml"):
        return False
    if path.name.endswith(SUFFIX):
        return True
    return path.is_file() and os.access(path, os.R_OK) and MARK.encode() in path.read_bytes()


def is_for_pins(path: Path) -> bool:
    """Whether it is a pin, or a folder with nothing else in it."""
    if path.name == FOLDER and path.is_dir() and os.access(path, os.R_OK):
        return {is_pin(each) for each in path.iterdir()} == {True}
    return is_pin(path)
