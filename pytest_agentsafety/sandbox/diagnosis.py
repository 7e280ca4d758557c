"""Explains why the local backend cannot work on a machine, and what to do about it."""

from __future__ import annotations

import os
import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_USE_DOCKER = "use the docker backend (--agentsafety-backend docker)"
_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
_DEBIAN = "kernel.unprivileged_userns_clone"
_COUNT = "user.max_user_namespaces"
_YAMA = "kernel.yama.ptrace_scope"
_OLDEST_KERNEL = (5, 14)


@dataclass(frozen=True)
class Machine:
    system: str
    architecture: str
    kernel: str
    in_container: bool
    settings: Mapping[str, str]

    @classmethod
    def here(cls) -> Machine:
        files = {n: Path("/proc/sys", *n.split(".")) for n in (_APPARMOR, _DEBIAN, _COUNT, _YAMA)}
        return cls(
            system=platform.system(),
            architecture=platform.machine(),
            kernel=platform.release(),
            in_container=any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv")))
            or "KUBERNETES_SERVICE_HOST" in os.environ,
            settings={n: f.read_text().strip() for n, f in files.items() if os.access(f, os.R_OK)},
        )


def local_remedy(error: str, machine: Machine | None = None) -> str:
    machine = machine or Machine.here()
    cause = f" ({error})" if error else ""
    return f"the local sandbox cannot run here{cause}: {_remedy(machine)}"


def _remedy(machine: Machine) -> str:
    if machine.system != "Linux":
        name = "macOS" if machine.system == "Darwin" else machine.system
        return f"it needs Linux, and this is {name}. Start Docker Desktop and {_USE_DOCKER}."
    if machine.architecture not in ("x86_64", "aarch64"):
        return f"it needs x86_64 or aarch64, and this is {machine.architecture}."
    if tuple(map(int, re.findall(r"\d+", machine.kernel)[:2])) < _OLDEST_KERNEL:
        return f"it needs Linux 5.14, and this is {machine.kernel}. Upgrade, or {_USE_DOCKER}."
    if machine.in_container:
        return (
            "this is a container, which forbids new namespaces. Start it with --security-opt "
            "seccomp=unconfined --security-opt apparmor=unconfined --security-opt "
            f"systempaths=unconfined, or set DOCKER_HOST to an engine and {_USE_DOCKER}."
        )
    for name, blocking, value, cause in (
        (_APPARMOR, "1", 0, "AppArmor restricts user namespaces, as on Ubuntu 24.04"),
        (_DEBIAN, "0", 1, "unprivileged user namespaces are turned off"),
        (_COUNT, "0", 15000, "user namespaces are turned off"),
    ):
        if machine.settings.get(name) == blocking:
            return f"{cause}. Run `sudo sysctl -w {name}={value}`, or {_USE_DOCKER}."
    if machine.settings.get(_YAMA) == "3":
        return f"ptrace is turned off. Set {_YAMA} to 1 in /etc/sysctl.d and restart."
    return f"it needs user namespaces, seccomp and ptrace. Allow those, or {_USE_DOCKER}."
