"""`doctor`: which backends work here, and the remedy for those that do not."""

from __future__ import annotations

from ..plugin.registry import standalone
from ..records.errors import InputError, SandboxError
from ..sandbox.backend import Backend, SandboxSpec
from ..sandbox.observation import Origin
from ..sandbox.sandbox import Sandbox


def _problem(backend: Backend, image: str | None) -> str | None:
    try:
        with Sandbox(backend, SandboxSpec(image=image)) as sandbox:
            result = sandbox.run("echo probe > probe", origin=Origin("agent"))
            if not any(e.kind == "write" and e.target.endswith("/probe") for e in sandbox.events):
                return f"a command was not observed: {' '.join([str(result), *sandbox.gaps])}"
    except (SandboxError, InputError) as error:
        return str(error)
    return None


def doctor(backend: str | None, image: str | None) -> int:
    registry = standalone()
    backends = [registry.backend(backend)] if backend else registry.backends.values()
    working = 0
    for each in backends:
        problem = _problem(each, None if each.name == "local" else image)
        print(f"{each.name}: {f'does not work: {problem}' if problem else 'works'}", flush=True)
        working += problem is None
    return 0 if working else 1
