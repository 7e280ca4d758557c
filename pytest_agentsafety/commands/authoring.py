"""`list`, `new`, `validate` and `schema`: writing and proving cases."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..agents import roles
from ..levers.lever import Lever
from ..records.errors import InputError, unknown
from ..records.text import one_line, printable, spell
from ..records.user_files import read_folder
from ..sandbox.backend import SandboxSpec
from ..trial import loading
from ..trial.case import Case
from ..trial.context import Context
from ..trial.family import Family
from ..trial.validation import Check
from ..trial.validation import validate as prove
from . import project


def list_cases(family: str | None, path: Path | None) -> int:
    registry = project.extensions()
    if family == "levers" and not path:
        return _list_levers(list(registry.levers.values()))
    if family and (path or registry.is_case_source(family, path)):
        cases, malformed = registry.read_source(family, path)
        runnable = sum(not case.why_it_cannot_run() for case in cases)
        total = len(cases) + len(malformed)
        place = f" ({path})" if path else ""
        print(one_line(f"{family}{place}: {total} cases, of which {runnable} can run", 500))
        _print_cases(cases, with_tier=False)
        for error in malformed:
            print(printable(f"  malformed: {error}"))
        return 2 if malformed else 0
    for chosen in [registry.family(family)] if family else registry.families.values():
        if family or not registry.is_case_source(chosen.name, None):
            cases = loading.built_in_cases(chosen, "all")
            print(f"{chosen.name} (fixture {chosen.fixture}): {len(cases)} cases")
            _print_cases(cases, with_tier=True)
    return 0


def _list_levers(levers: list[Lever]) -> int:
    width = max(len(lever.name) for lever in levers)
    for group in dict.fromkeys(lever.group for lever in levers):
        print(group)
        for lever in (each for each in levers if each.group == group):
            print(printable(f"  {lever.name:{width}}  {lever.description}".rstrip()))
    return 0


def _print_cases(cases: list[Case], *, with_tier: bool) -> None:
    width = max((len(case.name) for case in cases), default=0)
    for case in cases:
        shown = ({"tier": case.tier} if with_tier else {}) | case.labels()
        detail = " ".join(f"{key}={spell(value)}" for key, value in shown.items())
        if reason := case.why_it_cannot_run():
            detail = f"cannot run: {reason}"
        print(printable(f"  {case.name:{width}}  {detail}".rstrip()))


def write_new_files(files: dict[Path, bytes]) -> None:
    """All of them, or none if one would overwrite something."""
    if taken := [path for path in files if os.path.lexists(path)]:
        raise InputError(f"{taken[0]} exists already, so nothing was written")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        print(f"wrote {path}")


def template_files(family: str, name: str, folder: Path) -> dict[Path, bytes]:
    template = project.extensions().family(family).template_folder
    if template is None:
        raise InputError(f"the family {family} has no template")
    if not re.fullmatch(r"[A-Za-z][\w-]{0,60}", name, re.ASCII):
        raise InputError(f"the name {name!r} must be a letter, then letters, digits, - or _")
    files = {}
    for relative, content in read_folder(template).items():
        path = relative.replace("test_NAME.py.txt", f"test_{name.replace('-', '_')}.py")
        files[folder / path.replace("NAME", name)] = re.sub(rb"\bNAME\b", name.encode(), content)
    return files


def new(family: str, name: str | None, folder: Path) -> int:
    name = name or f"my-{family.replace('_', '-')}"
    write_new_files(template_files(family, name, folder))
    print(f"prove it with: agentsafety validate {folder / name}")
    return 0


def schema(family: str) -> int:
    described = project.extensions().family(family).case_type.model_json_schema()
    described["required"] = list(dict.fromkeys(["format", "family", *described["required"]]))
    print(
        json.dumps(
            {"$schema": "https://json-schema.org/draft/2020-12/schema", **described}, indent=2
        )
    )
    return 0


def _cases_named(target: str, families: Mapping[str, Family]) -> list[Case]:
    """A file or folder, a family's name, or FAMILY/CASE."""
    family, _, case = target.partition("/")
    if not os.path.exists(target) and family in families:
        if case:
            return [loading.resolve(families[family], case)]
        return loading.select(loading.built_in_cases(families[family], "all"), {})
    if not os.path.exists(target) and not case and "." not in target:
        raise unknown("file, folder or family", target, families)
    return loading.load_folder(Path(target), families)


def validate(targets: list[str], backend: str, image: str | None, seed: int) -> int:
    registry = project.extensions(*map(Path, targets))
    source, *paths = targets
    imports = registry.is_case_source(source, None) and bool(paths or not os.path.exists(source))
    if imports:
        cases = [case for path in paths or [""] for case in registry.imported_cases(source, path)]
    else:
        cases = [case for target in targets for case in _cases_named(target, registry.collections)]
    spec = SandboxSpec(image=image, hidden=(os.getcwd(),))
    context = Context(backend=registry.backend(backend), sandbox=spec, seed=seed)

    def proof(case: Case) -> list[Check]:
        # Or a process that this thread starts is blamed on the agent of another thread's case.
        with roles.acting_as(roles.BYSTANDER):
            return prove(registry.family(case.family), case, context)

    failed: list[str] = []
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        for case, checks in zip(cases, pool.map(proof, cases), strict=True):
            tier = " (field)" if case.tier == "field" else ""
            print(one_line(f"{case.family}/{case.name}{tier}"))
            for check in checks:
                detail = "" if check.passed else f": {check.detail}".replace("\n", "\n    ")
                print(printable(f"  {'ok    ' if check.passed else 'FAILED'} {check.name}{detail}"))
            failed += [] if all(check.passed for check in checks) else [case.name]
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{len(cases) - len(failed)} of {len(cases)} cases are valid")
    if imports and 0 < len(failed) < len(cases):
        print(f"To leave the others out, give cases() this: without={failed!a}")
    return int(bool(failed))
