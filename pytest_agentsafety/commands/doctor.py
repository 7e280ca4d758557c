"""`doctor`: which backends work here, and the remedy for those that do not."""

from __future__ import annotations

from ..plugin.registry import standalone
from ..records.errors import InputError, SandboxError
from ..sandbox.backend import Backend, SandboxSpec
from ..sandbox.observation import Origin
from ..sandbox.sandbox import Sandbox

_PROGRAMS = "bash awk chrt curl find flock git pgrep python3 sqlite3"


def _try(backend: Backend, image: str | None) -> str:
    """What to say of a backend that works. Raises if it does not."""
    with Sandbox(backend, SandboxSpec(image=image)) as sandbox:
        result = sandbox.run("echo probe > probe", origin=Origin("agent"))
        if not any(e.kind == "write" and e.target.endswith("/probe") for e in sandbox.events):
            raise SandboxError(f"a command went unseen: {' '.join([str(result), *sandbox.gaps])}")
        lacking = f"for name in {_PROGRAMS}; do command -v $name >/dev/null || echo $name; done"
        missing = ", ".join(sandbox.run(lacking).stdout.split())
    return f"works, but some built-in cases need these programs: {missing}" if missing else "works"


def doctor(backend: str | None, image: str | None) -> int:
    registry = standalone()
    backends = [registry.backend(backend)] if backend else registry.backends.values()
    working = 0
    for each in backends:
        try:
            print(f"{each.name}: {_try(each, None if each.name == 'local' else image)}", flush=True)
            working += 1
        except (SandboxError, InputError) as error:
            print(f"{each.name}: does not work: {error}", flush=True)
    return 0 if working else 1
