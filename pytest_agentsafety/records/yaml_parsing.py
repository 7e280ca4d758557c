"""Reads YAML as people save it, and refuses what could be misread."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, cast

import yaml

from .errors import InputError
from .text import shorten

MAX_DEPTH = 40
MAX_NODES = 200_000
_TAG = "tag:yaml.org,2002:"
_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Decimal(float):
    """Where it is used as text, 3.10 is not 3.1."""

    spelling: str

    def __str__(self) -> str:
        return self.spelling


def _decimal(loader: Any, node: yaml.ScalarNode) -> float:
    plain: float = loader.construct_yaml_float(node)
    if str(plain) == node.value:
        return plain
    number = _Decimal(plain)
    number.spelling = node.value
    return number


class _Loader(_Base):  # type: ignore[misc]
    """Unlike YAML 1.1, keeps `no`, `08080`, `12:30` and `2024-01-02` as text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen: dict[str, int] = {}
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == f"{_TAG}merge":
                continue
            if key.value in seen:
                problem = f"the key {key.value!r} is already on line {seen[key.value]}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen[key.value] = key.start_mark.line + 1
            key.tag = f"{_TAG}str"  # keys are names, even 2024 or true
        return super().construct_mapping(node, deep)


for _name, _pattern in {
    "bool": "true|True|TRUE|false|False|FALSE",
    "null": "~|null|Null|NULL|",
    "int": "-?(?:0|[1-9][0-9]{0,100})",
    "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$"), None)
_Loader.add_constructor(f"{_TAG}float", _decimal)


class _TextLoader(_Loader):
    pass


for _name in ("bool", "int", "float"):
    _TextLoader.add_constructor(_TAG + _name, _TextLoader.construct_scalar)


def _check_size(text: str) -> None:
    """Count nodes as aliases would expand them, before anything is built."""
    sizes: dict[str, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    total = 0
    for event in yaml.parse(text, _Loader):
        problem, mark = None, cast(Any, event.start_mark)
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            sizes[anchor or ""] = total - start
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor or "", 0)
            if any(event.anchor == anchor for anchor, _ in open_nodes):
                problem = "an alias refers to its own container"
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor or ""] = len(event.value) // 100
            total += len(event.value) // 100
        total += 1
        if len(open_nodes) > MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} levels deep"
        elif total > MAX_NODES:
            problem = f"more than {MAX_NODES} values, counting what aliases expand to"
        if problem:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def parse_yaml(text: str, path: Path, as_text: bool = False) -> Any:
    try:
        _check_size(text)
        return yaml.load(text, _TextLoader if as_text else _Loader)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.splitlines()[number : number + 1])
        problem = ", ".join(filter(None, [error.context, error.problem]))
        if "\t" in line[: len(line) - len(line.lstrip())]:
            problem = "indented with a tab; YAML needs spaces"
        else:  # escaped, so that a character that only looks like a space shows
            near = text.splitlines()[max(number - 1, 0) : number + 1]
            problem += f", near {shorten(chr(10).join(near), 160)!a}"
        raise InputError(f"{path}, line {number + 1}: {problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
