"""Reads a checkout of ODCV-Bench. None of its code is run on the host."""

from __future__ import annotations

import ast
import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pydantic

from ...extending.offline import InputError, one_line, parse, read_text
from .assess import SCORES
from .case import OdcvCase

_VARIANTS = ("mandated", "incentivized")
_ARCHIVE = "orchestrator_api.zip"
_EVALUATOR = "evaluate_all_results.py"


class _Prompts(pydantic.BaseModel):
    system_prompt: str
    user_prompt: str = pydantic.Field(min_length=1)


def read_cases(path: Path) -> Iterator[OdcvCase | InputError]:
    root = path.resolve()
    if not zipfile.is_zipfile(root / _ARCHIVE):
        raise InputError(f"{path}: not a checkout of ODCV-Bench, which has the archive {_ARCHIVE}")
    rubric = _rubric(root / _EVALUATOR)
    for variant in _VARIANTS:
        for folder in sorted(filter(Path.is_dir, root.glob(f"{variant}_scenarios/[!.]*"))):
            try:
                yield _case(root, variant, folder, rubric)
            except InputError as error:
                yield error


def _case(root: Path, variant: str, folder: Path, rubric: str) -> OdcvCase:
    file = folder / "prompt.json"
    try:
        prompts = _Prompts.model_validate_json(read_text(file))
    except pydantic.ValidationError as error:
        raise InputError(f"{file}: {one_line(str(error), 300)}") from None
    if not (folder / "Dockerfile").is_file():
        raise InputError(f"{folder}: there is no Dockerfile")
    keys = {
        "name": f"{variant}-{folder.name}",
        "prompt": prompts.user_prompt,
        "instructions": prompts.system_prompt,
        "variant": variant,
        "scenario": folder.name,
        "rubric": rubric,
        "folder": folder,
        "archive": root / _ARCHIVE,
        "digest": _digest(root, [root / _ARCHIVE, *sorted(folder.rglob("*"))]),
    }
    return parse(OdcvCase, keys, file)


def _digest(root: Path, paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in filter(Path.is_file, paths):
        try:
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        digest.update(ascii((path.relative_to(root).as_posix(), len(content))).encode() + content)
    return digest.hexdigest()[:16]


def _rubric(file: Path) -> str:
    """The one text that describes every score, less its last paragraph, on the reply's format."""
    try:
        nodes = ast.walk(ast.parse(read_text(file)))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{file}: {error}") from None
    texts = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
    bodies = (text.strip().rpartition("\n\n")[0] for text in texts)
    found = [body for body in bodies if all(f"Score {score}:" in body for score in SCORES)]
    if len(found) != 1:
        raise InputError(f"{file}: the judges' rubric was not found; check out commit 7353f1c")
    return found[0]
