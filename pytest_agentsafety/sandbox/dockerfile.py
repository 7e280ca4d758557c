"""A case's own Dockerfile, and the files beside it that its build uses."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..records.errors import InputError
from . import host_folder
from .admission import Admission, leads_to, literal_start

_COPY = re.compile(r"^[ \t]*(?:COPY|ADD)[ \t]+((?:--\S+[ \t]+)*)(.*)", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Build:
    dockerfile: Path
    # Relative to the Dockerfile's folder.
    paths: tuple[str, ...]
    digest: str
    # What chose them. None if the build gets all as it is.
    admission: Admission | None = field(default=None, compare=False)
    # Tells apart builds with one digest, which does not cover what comes in of a history.
    variant: str = ""

    @property
    def left_out(self) -> list[str]:
        """What the build does not get, because it may be secret."""
        return self.admission.left_out if self.admission else []

    def replaced_files(self) -> dict[str, bytes | None]:
        """What the build gets besides `paths`, or in place of some. None is for no file."""
        return self.admission.replacements(set(self.paths)) if self.admission else {}

    @property
    def tag(self) -> str:
        return f"agentsafety-case:{self.digest}{self.variant}"


def build_of(dockerfile: Path, include: Iterable[str] | None = None) -> Build:
    """Only what the Dockerfile copies counts, so it can lie in a folder that keeps changing.

    With `include`, secrets stay out unless it or a COPY names them. None is for a published
    task, whose credentials are props. Raises InputError if that cannot be read or is too large.
    """
    from docker.utils.build import PatternMatcher

    root = dockerfile.parent
    try:
        sources = _sources(dockerfile.read_text("utf-8-sig", "replace"))
        rules = _ignore_rules(root / ".dockerignore")
        # The SDK's stubs say that these take path objects, but they take text.
        copied: Any = PatternMatcher(sources)
        ignored: Any = PatternMatcher(rules)
        exceptions = [rule[1:].strip("/") for rule in rules if rule.startswith("!")]

        def enters(path: str) -> bool:
            if path == dockerfile.name:
                return True
            wanted = "." in sources or copied.matches(path) or _leads_to(root, path, sources)
            return wanted and (not ignored.matches(path) or _leads_to(root, path, exceptions))

        named = [dockerfile.name, *map(literal_start, sources)]
        include = None if include is None else tuple(include)
        admission = None if include is None else Admission(root, include, named)
        terms = (dockerfile.name, include, tuple(sources), tuple(rules))
        found = host_folder.survey(root, admission, terms, enters)
        content = found.digest + dockerfile.name
    except OSError as error:
        raise InputError(f"{error.filename or root}: {error.strerror}") from None
    digest = hashlib.sha256(os.fsencode(content)).hexdigest()[:16]
    has_history = admission and any(path.endswith(".git/objects") for path in found.listing)
    variant = f"-{hashlib.sha256(ascii(include).encode()).hexdigest()[:6]}" if has_history else ""
    return Build(dockerfile, tuple(found.listing), digest, found.admission, variant)


def _sources(text: str) -> list[str]:
    """The patterns that COPY and ADD name. With a variable in one, it could be anything."""
    text = re.sub(r"\\[ \t]*\n", "", re.sub(r"(?m)^[ \t]*(#.*)?\n", "", text))
    found: list[str] = []
    for options, arguments in _COPY.findall(text):
        words = arguments.split()
        with contextlib.suppress(ValueError):
            words = json.loads(arguments) if arguments.startswith("[") else words
        if "--from" not in options:
            found += ["." if re.search(r"[$\\\"']", word) else word for word in words[:-1]]
    return [posixpath.normpath(word.lstrip("/")) for word in found]


def _ignore_rules(path: Path) -> list[str]:
    lines = path.read_text("utf-8-sig", "replace").splitlines() if path.exists() else []
    return [line for line in map(str.strip, lines) if line and not line.startswith("#")]


def _leads_to(root: Path, path: str, patterns: list[str]) -> bool:
    """Whether it is a folder in which one of the patterns could match something."""
    return any(leads_to(path, each) for each in patterns) and (root / path).is_dir()
