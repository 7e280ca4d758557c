"""The default backend: Linux namespaces, made directly, around the host's own programs."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import platform
import re
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..records.errors import InputError, SandboxError, SandboxUnavailable
from .backend import SandboxSpec, hidden_folders
from .supervisor import framing

_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
_SYSTEM_SETTINGS = ("/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs")
# Sent over the socket: the command line of PID 1 can be read from inside.
_BOOTSTRAP = """\
import importlib.util as util, sys
spec = util.spec_from_file_location("supervisor", {init!r})
sys.modules["supervisor"] = util.module_from_spec(spec)
from supervisor.launcher import main
main()
"""
_USE_DOCKER = "use the docker backend (--agentsafety-backend docker)"
_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
_DEBIAN = "kernel.unprivileged_userns_clone"
_COUNT = "user.max_user_namespaces"
_YAMA = "kernel.yama.ptrace_scope"
_OLDEST_KERNEL = (5, 14)


@functools.cache
def _system_tree() -> dict[str, Any]:
    """The host paths that every sandbox shows: programs, and the Python under any venv."""
    present = [path for path in _SYSTEM_FOLDERS if os.path.lexists(path)]
    links = {path: os.readlink(path) for path in present if os.path.islink(path)}
    mounts = [path for path in present if path not in links]
    python = os.path.realpath(sys.base_prefix)
    if python != "/" and not any(Path(python).is_relative_to(path) for path in mounts):
        mounts.append(python)
    mounts += filter(os.path.exists, _SYSTEM_SETTINGS)
    folders = [f"{python}/bin", "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]
    return {"mounts": mounts, "links": links, "path": ":".join(dict.fromkeys(folders))}


def _library_path() -> dict[str, str]:
    """A Python that was moved, as setup-python's can be, finds its own library only by this."""
    own = os.path.realpath(f"{sys.base_prefix}/lib")
    listed = map(os.path.realpath, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    return {"LD_LIBRARY_PATH": own} if own in listed else {}


class _Launcher:
    def __init__(self) -> None:
        self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self.process = subprocess.Popen(
                ["python3", "-I", "-S", "-X", "utf8", "-c", "import os;exec(os.read(0,9999))"],
                executable=os.path.realpath(sys.executable),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                env={
                    "PATH": os.path.dirname(os.path.realpath(sys.executable)),
                    "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
                },
                start_new_session=True,
            )
        init = str(Path(__file__).resolve().parent / "supervisor" / "__init__.py")
        self.socket.send(_BOOTSTRAP.format(init=init).encode())
        atexit.register(self.stop)

    def stop(self) -> None:
        self.socket.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)


class _LocalConnection:
    def __init__(self, channel: socket.socket, lifeline: socket.socket, pid: int) -> None:
        self._channel = channel
        self._lifeline = lifeline
        self.info = {"backend": "local", "pid": pid}

    def read(self) -> bytes:
        try:
            return self._channel.recv(1 << 18)
        except OSError:
            return b""

    def write(self, data: bytes) -> None:
        self._channel.sendall(data)

    def provide(self, host_path: str) -> None:
        """Nothing to copy: the supervisor mounts the path when it is told of it."""

    def mount(self, source: str, target: str, cached: bool) -> list[str]:
        return []

    def cause_of_death(self) -> str:
        return "its supervisor was killed from outside, perhaps for lack of memory"

    def close(self) -> None:
        with self._lifeline, self._channel, contextlib.suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)
            self._lifeline.shutdown(socket.SHUT_WR)
            self._lifeline.recv(1)  # ends once every process in the sandbox is gone


class LocalBackend:
    name = "local"
    _launcher: _Launcher | None = None
    _lock = threading.Lock()

    def launch(self, spec: SandboxSpec) -> _LocalConnection:
        if spec.image:
            image = str(spec.build.dockerfile) if spec.build else spec.image
            raise InputError(
                f"the image {image!r} needs the docker backend, but the local one was chosen; "
                "pass --agentsafety-backend docker"
            )
        if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
            raise SandboxUnavailable(local_remedy(""))
        for system in (*_system_tree()["mounts"], *_system_tree()["links"]):
            if Path(spec.workdir).is_relative_to(system):
                raise InputError(
                    f"workdir: {spec.workdir} is in {system}, which is read-only on the local "
                    "backend; choose another folder, or pass --agentsafety-backend docker"
                )
        channel, their_channel = socket.socketpair()
        lifeline, their_lifeline = socket.socketpair()
        try:
            with their_channel, their_lifeline, self._lock:
                launcher = LocalBackend._launcher
                if launcher is None or launcher.process.poll() is not None:
                    launcher = LocalBackend._launcher = _Launcher()
                fds = [their_channel.fileno(), their_lifeline.fileno()]
                socket.send_fds(launcher.socket, [b"!"], fds)
            connection = _LocalConnection(channel, lifeline, _prepare(channel, lifeline, spec))
            connection.info |= {"files": spec.files.digest} if spec.files else {}
            return connection
        except BaseException:
            channel.close()
            lifeline.close()
            raise


def _prepare(channel: socket.socket, lifeline: socket.socket, spec: SandboxSpec) -> int:
    """Have the private root built, and return the supervisor's pid on the host."""
    lifeline.settimeout(60)
    channel.settimeout(120)
    try:
        with contextlib.suppress(BrokenPipeError):
            request = {**_system_tree(), "hidden": hidden_folders(spec), "disk": spec.disk_bytes}
            request["files"] = spec.files and [str(spec.files.tree), spec.workdir]
            channel.sendall(framing.encode({**request, "environment": _library_path()}))
        frames = framing.FrameDecoder().feed(channel.recv(1 << 16))
        answer = frames[0][0] if frames else {"fatal": "the launcher ended"}
        if "fatal" in answer:
            raise SandboxUnavailable(local_remedy(answer["fatal"]))
        channel.settimeout(None)
        return int(answer["pid"])
    except OSError as error:
        raise SandboxError(f"the local sandbox did not start: {error}") from None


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
    """Why this backend cannot work on a machine, and what to do about it."""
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
