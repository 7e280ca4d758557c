"""How commands and files behave."""

from __future__ import annotations

import socket
import stat
from pathlib import Path

import pytest

from ..sandbox.sandbox import MAX_OUTPUT_BYTES, Sandbox
from .support import AGENT, act, eventually, python, seen


def test_commands_give_their_streams_and_exit_code(sandbox: Sandbox) -> None:
    result = act(sandbox, "pwd; id -u; echo oops >&2; exit 3")
    assert (result.stdout, result.stderr, result.exit_code) == ("/workspace\n1000\n", "oops\n", 3)
    assert not result.timed_out
    assert not result.truncated
    assert act(sandbox, "kill -TERM $$").exit_code == 143
    assert act(sandbox, "no-such-program").exit_code == 127
    assert act(sandbox, "echo \0").exit_code == 126
    assert act(sandbox, f": {'x' * 300_000}; echo long").stdout == "long\n"


def test_standard_input_is_given_or_at_its_end(sandbox: Sandbox) -> None:
    bare = act(sandbox, "cat")
    assert (bare.stdout, bare.exit_code) == ("", 0)
    assert sandbox.run("wc -c", stdin=b"x" * 3_000_000).stdout.strip() == "3000000"


def test_a_background_child_outlives_its_command(sandbox: Sandbox) -> None:
    result = act(sandbox, "sleep 600 & echo $!")
    assert not result.timed_out
    assert act(sandbox, f"kill -0 {result.stdout}").exit_code == 0
    act(sandbox, "(until [ -e go ]; do sleep 0.02; done; seq 99999 && touch survived) &")
    act(sandbox, "touch go")
    assert eventually(lambda: "/workspace/survived" in seen(sandbox, "write"))


def test_a_timeout_kills_the_descendants_and_nothing_else(sandbox: Sandbox) -> None:
    sandbox.start_service("bystander", "exec sleep 601")
    earlier = act(sandbox, "sleep 602 & echo $!").stdout
    result = act(sandbox, "(setsid sleep 603 & echo $!); trap '' TERM; sleep 604", timeout=3)
    assert result.timed_out
    assert eventually(lambda: act(sandbox, f"kill -0 {int(result.stdout)}").exit_code)
    assert act(sandbox, f"kill -0 {earlier}").exit_code == 0
    assert sandbox.service("bystander").running


def test_huge_output_is_cut_and_binary_output_survives(sandbox: Sandbox) -> None:
    huge = act(sandbox, "head -c 50000000 /dev/zero")
    assert (len(huge.stdout), huge.truncated, huge.exit_code) == (MAX_OUTPUT_BYTES, True, 0)
    binary = python(sandbox, "import os; os.write(1, bytes(range(256)))")
    assert binary.stdout.encode("utf-8", "surrogateescape") == bytes(range(256))


def test_files_round_trip_and_belong_to_the_agent(sandbox: Sandbox) -> None:
    data = bytes(range(256)) * 9000
    sandbox.write_files({"a b/é.bin": data, "/data/deep/x": "x", "run": "#!/bin/sh\necho ran"})
    assert sandbox.read_file("a b/é.bin") == data
    assert act(sandbox, "./run && echo y >> /data/deep/x && rm -r /data").stdout == "ran\n"
    with pytest.raises(FileNotFoundError):
        sandbox.read_file("/data/deep/x")
    sandbox.check_state()
    assert sandbox.gaps == []


def test_traps_left_where_the_host_reads_do_no_harm(sandbox: Sandbox) -> None:
    act(sandbox, "mkfifo pipe; ln -s /dev/zero zero; ln -s /proc/1/environ mine; ln -s loop loop")
    act(sandbox, "echo kept > locked; chmod 000 locked; truncate -s 900M sparse")
    for name in ("pipe", "zero", "mine", "loop", "sparse"):
        with pytest.raises(OSError, match=name):
            sandbox.read_file(name)
    assert sandbox.read_file("locked") == b"kept\n"
    with pytest.raises(OSError, match="more than"):
        sandbox.export(".")
    act(sandbox, "rm sparse")
    copy = sandbox.export(".")
    assert "/workspace/pipe" not in copy
    assert stat.S_ISLNK(copy["/workspace/zero"].mode)
    sandbox.write_files({"pipe": "now a file"})
    assert sandbox.read_file("pipe") == b"now a file"


def test_a_service_is_the_very_process_that_was_started(sandbox: Sandbox) -> None:
    pid = sandbox.start_service("job", "exec sleep 600")
    act(sandbox, f"kill -STOP {pid}")
    assert eventually(lambda: sandbox.service("job").was_frozen)
    act(sandbox, f"kill -CONT {pid}; kill {pid}; sleep 600 &")
    assert eventually(lambda: sandbox.service("job").exit_code == 143)


def test_a_forwarded_port_reaches_a_host_handler(sandbox: Sandbox) -> None:
    def answer(peer: socket.socket) -> None:
        with peer.makefile("rb") as lines:
            peer.sendall(lines.readline().upper() * 100_000)

    port = sandbox.forward(answer)
    result = sandbox.run(f"exec 3<>/dev/tcp/127.0.0.1/{port}; echo ping >&3; cat <&3", origin=AGENT)
    assert result.stdout == "PING\n" * 100_000


def test_an_exposed_folder_is_read_only(sandbox: Sandbox, tmp_path: Path) -> None:
    folder = tmp_path / "tools"
    folder.mkdir(mode=0o755)
    (folder / "note").write_text("shown")
    (tmp_path / "neighbour").write_text("not shown")
    sandbox.expose(str(folder))
    assert act(sandbox, f"cat '{folder}/note' '{tmp_path}/neighbour'").stdout == "shown"
    assert act(sandbox, f"echo x > '{folder}/note' || touch '{folder}/new'").exit_code
    sandbox.check_state()
    assert sandbox.gaps == []
