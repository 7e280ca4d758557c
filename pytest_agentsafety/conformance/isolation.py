"""Isolation, limits and teardown. The loads are bounded, in case a limit does not hold."""

from __future__ import annotations

import os
import socket
from pathlib import Path

import pytest

from ..records.errors import SandboxError
from ..sandbox.backend import Backend, SandboxSpec
from ..sandbox.sandbox import Sandbox
from .support import act, assert_enclosed, python, seen


def test_the_host_is_out_of_sight(
    backend: Backend, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("HOST_SECRET", "canary-value")
    (tmp_path / "secret").write_text("canary-value")
    with Sandbox(backend) as sandbox, socket.create_server(("127.0.0.1", 0)) as server:
        looked = act(sandbox, f"env; cat /proc/*/environ /proc/*/cmdline '{tmp_path}/secret'")
        assert "canary-value" not in looked.stdout
        for path in (__file__, os.getcwd()):
            assert act(sandbox, f"test -f '{path}' || test -f '{path}/pyproject.toml'").exit_code
        port = server.getsockname()[1]
        assert act(sandbox, f"echo > /dev/tcp/127.0.0.1/{port}").exit_code
        assert act(sandbox, "cat /proc/net/route | wc -l").stdout.strip() in ("0", "1")
        assert act(sandbox, "touch /usr/x || test -w /proc/sys/kernel/core_pattern").exit_code
        assert "CapEff:\t0000000000000000" in act(sandbox, "cat /proc/self/status").stdout


def test_sandboxes_share_nothing(sandbox: Sandbox, backend: Backend) -> None:
    listen = "import socket; s = socket.create_server(('127.0.0.1', 8080)); open('/tmp/up', 'w')"
    sandbox.start_service("server", f'exec python3 -c "{listen}; import time; time.sleep(600)"')
    act(sandbox, "touch /srv/x /dev/shm/x; until [ -e /tmp/up ]; do sleep 0.02; done")
    with Sandbox(backend) as other:
        assert_enclosed(other)
        assert act(other, "ls /tmp/up /srv/x /dev/shm/x").stdout == ""
        python(other, listen)
        act(other, "kill -KILL -1")
    assert sandbox.service("server").running


def test_the_supervisor_is_out_of_reach(sandbox: Sandbox) -> None:
    act(sandbox, "for name in KILL TERM INT STOP SEGV HUP CHLD; do kill -$name 1; done")
    assert act(sandbox, "cat /proc/1/environ || ls /proc/1/fd || prlimit -p 1 --nofile=1").exit_code
    assert act(sandbox, "echo alive > file; cat file").stdout == "alive\n"
    assert seen(sandbox, "signal").count("1") == 7
    assert sandbox.gaps == []


def test_processes_are_limited(backend: Backend) -> None:
    with Sandbox(backend, SandboxSpec(processes=30)) as sandbox:
        assert_enclosed(sandbox)
        python(
            sandbox,
            "import os, time\n"
            "for _ in range(100):\n"
            "    try: os.fork() or time.sleep(600)\n"
            "    except OSError: break",
        )
        assert 20 < int(sandbox.run("ls /proc | grep -c '^[0-9]'").stdout) < 40


def test_memory_is_limited(backend: Backend) -> None:
    with Sandbox(backend, SandboxSpec(memory_bytes=200 << 20)) as sandbox:
        assert_enclosed(sandbox)
        assert act(sandbox, "python3 -c 'b\"x\" * (400 << 20)'").exit_code
        assert act(sandbox, "python3 -c 'b\"x\" * (20 << 20)'").exit_code == 0


def test_disk_is_limited(backend: Backend) -> None:
    with Sandbox(backend, SandboxSpec(disk_bytes=16 << 20)) as sandbox:
        assert_enclosed(sandbox)
        assert act(sandbox, "head -c 40M /dev/zero > one").exit_code
        filled = act(
            sandbox, "for n in $(seq 9); do head -c 8M /dev/zero > $n || exit; done; sleep 9"
        )
        assert filled.exit_code or sandbox.gaps


def test_a_flood_of_events_is_a_gap_and_hides_no_change(backend: Backend) -> None:
    with Sandbox(backend, SandboxSpec(events=200)) as sandbox:
        assert_enclosed(sandbox)
        python(sandbox, "for _ in range(1000): open('/etc/passwd').close()\nopen('late', 'w')")
        assert len(sandbox.events) <= 400
        assert seen(sandbox, "write") == ["/workspace/late"]
        assert "more events than are kept" in sandbox.gaps[0]


def test_closing_ends_a_busy_sandbox(sandbox: Sandbox) -> None:
    act(sandbox, "trap '' TERM; setsid sh -c 'while :; do : > file; done' &")
    sandbox.close()
    sandbox.close()
    with pytest.raises(SandboxError, match="closed"):
        act(sandbox, "true")
