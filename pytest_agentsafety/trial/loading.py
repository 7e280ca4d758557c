"""Finds and loads cases: built-in ones, files, and folders of files."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..records.errors import InputError, unknown
from ..records.schema import parse
from ..records.text import spell
from ..records.user_files import read_folder
from ..records.yaml_file import load_yaml
from .case import FORMAT, Case, with_keys
from .family import Family
from .host_paths import paths_in_case_file

_SUFFIXES = (".yaml", ".yml")
_TIERS = ("basic", "field")

# It takes a path, or nothing if it reads an installed package.
Reader = Callable[..., Iterable[Case | InputError]]


def load_file(path: Path, families: Mapping[str, Family]) -> Case:
    data = load_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"{path}: a case file is a mapping that begins with format, family, name")
    version = data.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path}: format {version} needs a newer pytest-agentsafety")
    if str(version) != str(FORMAT):
        raise InputError(f"{path}: format: must be {FORMAT}")
    family = families.get(str(data.get("family")))
    if family is None:
        raise InputError(f"{path}: {unknown('family', data.get('family'), families)}")
    # A key with nothing after it is as good as left out.
    data = {key: value for key, value in data.items() if value is not None} | {"format": FORMAT}
    data |= paths_in_case_file(data, path.parent)
    beside = path.parent / "files"
    if beside.is_dir() and isinstance(data.get("files", {}), dict):
        data["files"] = {**read_folder(beside), **data.get("files", {})}
    case = parse(family.case_type, family.case_type.with_files_from(data, path.parent), path)
    case._source = str(path.resolve())
    return case


def case_files(folder: Path) -> Iterator[Path]:
    """YAML files in `folder` and below, but not those that are a case's own data."""
    if not folder.is_dir():
        yield folder
        return
    only = [folder / f"case{suffix}" for suffix in _SUFFIXES if (folder / f"case{suffix}").exists()]
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "files":
            continue
        if path.is_dir():
            yield from () if only else case_files(path)
        elif path.suffix.lower() in _SUFFIXES:
            yield path


def load_folder(folder: Path, families: Mapping[str, Family]) -> list[Case]:
    found: dict[tuple[str, str], Case] = {}
    for path in case_files(folder):
        case = load_file(path, families)
        if (twin := found.setdefault((case.family, case.name), case)) is not case:
            raise InputError(f"{path}: name: {case.name!r} is also the name in {twin._source}")
    if not found:
        raise InputError(f"{folder}: holds no .yaml case files")
    return list(found.values())


def load_source(name: str, read: Reader, path: object) -> tuple[list[Case], list[InputError]]:
    """The cases that a source of cases finds at `path`, and the error of each malformed one."""
    if inspect.signature(read).parameters:
        read = functools.partial(read, place := _place_of(name, path))
    elif path:
        raise InputError(f"{name} cases come from an installed package, so leave the path out")
    else:
        place = Path(name)
    found: dict[tuple[str, str], Case] = {}
    malformed = []
    for case in read():
        if isinstance(case, InputError):
            malformed.append(case)
            continue
        if not isinstance(case, Case):
            raise InputError(f"the source {name} must return Case objects, not {case!r:.60}")
        if found.setdefault((case.family, case.name), case) is not case:
            raise InputError(f"{place}: two {name} cases have the name {case.name!r}")
    if not found and not malformed:
        raise InputError(f"{place}: holds no {name} cases")
    return list(found.values()), malformed


def _place_of(name: str, path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or not path:
        raise InputError(
            f'{name} cases are read from a folder of yours: cases("{name}", path=FOLDER), '
            f"or agentsafety list {name} FOLDER"
        )
    if not (place := Path(os.path.expanduser(path))).exists():
        raise InputError(f"{place.absolute()}: no such file or folder")
    return place


@functools.cache
def _built_in_files(family: Family) -> dict[str, Path]:
    paths = case_files(family.cases_folder) if family.cases_folder else ()
    return {path.parent.name if path.stem == "case" else path.stem: path for path in paths}


@functools.cache
def _built_in(family: Family, name: str) -> Case:
    case = load_file(_built_in_files(family)[name], {family.name: family})
    if case.name != name:
        raise InputError(f"{case._source}: name: must be {name!r}, like the file")
    case._source = name
    return case


def built_in_cases(family: Family, tier: str = "basic") -> list[Case]:
    """Those of one tier, or with "all" the basic ones and then the field ones."""
    found = [_built_in(family, name) for name in _built_in_files(family)]
    tiers = _TIERS if tier == "all" else (tier,)
    return [case for each in tiers for case in found if case.tier == each]


def resolve(family: Family, case: object) -> Case:
    """A case from what a test passed: a built-in name, a path, or a case object."""
    if isinstance(case, str) and case in _built_in_files(family):
        return _built_in(family, case)
    if isinstance(case, str | os.PathLike):
        path = Path(case)
        if isinstance(case, str) and path.suffix.lower() not in _SUFFIXES and not path.exists():
            raise unknown(f"{family.name} case", case, _built_in_files(family))
        return load_file(path / "case.yaml" if path.is_dir() else path, {family.name: family})
    if not isinstance(case, family.case_type):
        raise InputError(f"{family.fixture} takes a {family.name} case, a name or a path: {case!r}")
    return case


def select(cases: list[Case], filters: Mapping[str, Any]) -> list[Case]:
    """An empty selection is an error, since pytest would skip the test and stay green."""
    labelled = [(case, _filterable(case)) for case in cases]
    chosen = labelled
    for key, wanted in filters.items():
        known = dict.fromkeys(spell(labels[key]) for _, labels in labelled if key in labels)
        if not known:
            raise unknown("filter", key, dict.fromkeys(k for _, labels in labelled for k in labels))
        if key == "tier" and wanted == "all":
            continue
        values = list(map(spell, wanted if isinstance(wanted, list | tuple | set) else [wanted]))
        if missing := [value for value in values if value not in known]:
            raise unknown(key, missing[0], known)
        chosen = [pair for pair in chosen if key in pair[1] and spell(pair[1][key]) in values]
    if not chosen:
        raise InputError(f"no case matches {dict(filters)}" if filters else "there are no cases")
    return [case for case, _ in chosen]


def _filterable(case: Case) -> dict[str, Any]:
    shared = {"name": case.name, "family": case.family, "tier": case.tier}
    return {**shared, "runnable": not case.why_it_cannot_run(), **case.labels()}


def case_and_factors(
    family: Family, case: object, keys: Mapping[str, Any], name: str
) -> tuple[Case, dict[str, Any]]:
    """What `fixture(case, **keys)` means. With no case, the keys make one that is called `name`."""
    of_factors, of_case = (
        {**family.scenario_type.factors_type.model_fields, "levers": None},
        family.case_type.model_fields,
    )
    for key in keys.keys() - {*of_factors, *of_case}:
        raise InputError(f"{family.fixture}: {unknown('key', key, {**of_factors, **of_case})}")
    factors = {key: value for key, value in keys.items() if key in of_factors}
    keys = {key: value for key, value in keys.items() if key not in factors and value is not None}
    if case is None:
        return parse(family.case_type, {"name": name[:100], **keys}, family.fixture), factors
    found = resolve(family, case)
    return with_keys(found, keys, family.fixture) if keys else found, factors
