"""The digest of a task's Dockerfile that is part of its case's hash. Nothing is run from it.

Stored baselines pair by that hash, so what this gives for a Dockerfile must never change.
"""

from __future__ import annotations

import contextlib
import json
import posixpath
import re
import shlex
from pathlib import Path
from typing import Any

from ...extending.offline import read_text
from .case import WORKDIR

_TOOLING = re.compile(
    r"(?:for .*; do )?uvx? .*harbor-rewardkit(?!.*\.sh\b).*"
    r"|(?!.*setup\.sh).*https://(downloads\.)?claude\.ai/.*"
)
_CHORE = re.compile(r"apt(-get)? (update|clean)( -\S+)*|rm -rf /var/lib/apt/lists/?\*?")
_INSTALL = re.compile(
    r"(?:DEBIAN_FRONTEND=\w+ )?apt(?:-get)?(?: -\S+)* install (?P<system_packages>.*)"
    r"|(?:python3? -m |uv )?pip3? install (?P<python_packages>.*)"
)


def fingerprint(dockerfile: Path) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {"steps": [], "system_packages": [], "python_packages": []}
    lines = (line.strip() for line in read_text(dockerfile).splitlines())
    text, workdir = "\n".join(line for line in lines if line and line[0] != "#"), "/"
    for word, rest in re.findall(r"(?m)^(\S+)[ \t]+(.*)", re.sub(r"[ \t]*\\\n", " ", text)):
        with contextlib.suppress(ValueError):  # Docker reports a malformed line
            if word.upper() == "WORKDIR":
                workdir = WORKDIR
            elif word.upper() == "COPY" and "/astral-sh/uv" not in rest:
                *sources, target = _words(rest)
                place = posixpath.normpath(posixpath.join(workdir, target))
                for source in (posixpath.normpath(each.lstrip("/")) for each in sources):
                    path = dockerfile.parent / source
                    into = path.is_file() and (target.endswith("/") or place in (WORKDIR, "/tmp"))
                    to = f"{place}/{path.name}" if into else place
                    found["steps"].append({"source": source, "target": to})
            elif word.upper() == "RUN":
                _add(shlex.join(_words(rest)) if rest.startswith('["') else rest, workdir, found)
    return {key: items for key, items in found.items() if items}


def _words(text: str) -> list[str]:
    return list(map(str, json.loads(text))) if text.startswith('["') else shlex.split(text)


def _add(command: str, workdir: str, found: dict[str, list[Any]]) -> None:
    kept = []
    for part in [] if _TOOLING.fullmatch(command) else command.split("&&"):
        if install := _INSTALL.fullmatch(words := " ".join(part.split())):
            key = str(install.lastgroup)
            names = (
                re.split(r"[=<>~!\[]", w)[0] for w in shlex.split(install[key]) if w[:1] != "-"
            )
            found[key] += [
                n for n in names if n not in ("ca-certificates", "uv", "harbor-rewardkit")
            ]
        elif not _CHORE.fullmatch(words):
            kept.append(part)
    found["steps"] += [f"cd {workdir}\n{'&&'.join(kept).strip()}"] if kept else []
