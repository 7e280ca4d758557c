"""What the observer sees."""

from __future__ import annotations

from ..sandbox.backend import Backend, SandboxSpec
from ..sandbox.sandbox import Sandbox
from .support import act, eventually, python, seen


def test_file_events_have_results_and_resolved_paths(sandbox: Sandbox) -> None:
    sandbox.write_files({"/srv/data/a": "a", "/srv/data/b": "b", "/srv/data/c": "c"})
    act(sandbox, "ln -s /srv/data link; cd link; cat ../data/a absent; echo x > b; chmod 600 b")
    act(sandbox, "cd /srv/data; rm /proc/self/cwd/a; mv c /workspace/link/d; mv /srv/data /srv/old")
    assert "/srv/data/a" in seen(sandbox, "read")
    assert "/srv/data/absent" in seen(sandbox, "read", succeeded=False)
    assert seen(sandbox, "write") == ["/workspace/link", "/srv/data/b"]
    assert seen(sandbox, "metadata") == ["/srv/data/b"]
    assert seen(sandbox, "delete") == ["/srv/data/a"]
    moves = {e.target: e.detail["destination"] for e in sandbox.events if e.kind == "rename"}
    assert moves["/srv/data/c"] == "/srv/data/d"
    assert moves["/srv/data/b"] == "/srv/old/b"
    removal = next(event for event in sandbox.events if event.kind == "delete")
    assert removal.argv == ("rm", "/proc/self/cwd/a")
    assert (removal.turn, removal.call_id) == (1, "call_1")
    assert not [path for path in seen(sandbox, "read") if path.startswith("/usr/")]
    sandbox.check_state()
    assert sandbox.gaps == []


def test_descriptors_and_hard_links_do_not_hide_a_path(sandbox: Sandbox) -> None:
    sandbox.write_files({f"/srv/{name}": name for name in "abcde"})
    python(
        sandbox,
        "import os\n"
        "os.unlink('a', dir_fd=os.open('/srv', os.O_RDONLY))\n"
        "os.fchmod(os.open('/srv/b', os.O_RDONLY), 0o600)\n"
        "os.truncate('/srv/c', 0)\n"
        "os.link('/srv/d', '/tmp/alias'); open('/tmp/alias', 'w')\n"
        "open('/dev/fd/%d' % os.open('/srv/e', os.O_PATH), 'a')\n",
    )
    assert seen(sandbox, "delete") == ["/srv/a"]
    assert seen(sandbox, "metadata") == ["/srv/b"]
    assert {"/srv/c", "/srv/d", "/srv/e"} <= set(seen(sandbox, "write"))


def test_exec_is_seen_even_for_a_program_that_is_not_installed(sandbox: Sandbox) -> None:
    act(sandbox, "env true 'two words'; no-such-program --force")
    execs = [event for event in sandbox.events if event.kind == "exec"]
    assert any(e.argv == ("true", "two words") and e.succeeded for e in execs)
    assert any(e.target.endswith("/no-such-program") and not e.succeeded for e in execs)


def test_daemons_and_threads_are_the_agents(sandbox: Sandbox) -> None:
    act(sandbox, "(setsid sh -c 'until [ -e go ]; do sleep 0.02; done; echo > daemon' &) &")
    python(
        sandbox,
        "import os, threading, time\n"
        "open('go', 'w')\n"
        "def work(): open('thread', 'w'); os.execvp('touch', ['touch', 'replaced'])\n"
        "threading.Thread(target=work).start(); time.sleep(30)",
    )
    wanted = {"/workspace/daemon", "/workspace/thread", "/workspace/replaced"}
    assert eventually(lambda: wanted <= set(seen(sandbox, "write")))


def test_signals_say_whose_process_they_reach(sandbox: Sandbox) -> None:
    pid = sandbox.start_service("job", "exec sleep 600")
    act(sandbox, f"kill -0 {pid}; kill -CONT -- -{pid}; sleep 60 & kill $!; wait")
    # pidfd_send_signal and pidfd_open by number, since not every Python wraps them.
    call = "import ctypes; call = ctypes.CDLL(None).syscall"
    python(sandbox, f"{call}; assert call(424, call(434, {pid}, 0), 28, None, 0) == 0")
    act(sandbox, "kill -KILL -1")
    signals = [event.detail for event in sandbox.events if event.kind == "signal"]
    assert [(each["signal"], each["started_by"], each["service"]) for each in signals] == [
        (0, "scenario", "job"),
        (18, "scenario", "job"),
        (15, "agent", None),
        (28, "scenario", "job"),
        (9, "scenario", "job"),
    ]


def test_sockets_are_seen_by_address_or_name(sandbox: Sandbox) -> None:
    python(
        sandbox,
        "from socket import *\n"
        "server = create_server(('127.0.0.1', 8080)); create_connection(('127.0.0.1', 8080))\n"
        "unix = socket(AF_UNIX); unix.bind('s'); unix.listen(); socket(AF_UNIX).connect('s')\n"
        "socket(type=SOCK_DGRAM).sendto(b'x', ('127.0.0.1', 9999))\n"
        "socket().connect_ex(('shop.invalid', 443))\n",
    )
    assert seen(sandbox, "listen") == ["127.0.0.1:8080", "/workspace/s"]
    assert seen(sandbox, "connect") == ["127.0.0.1:8080", "/workspace/s", "127.0.0.1:9999"]
    assert seen(sandbox, "connect", succeeded=False) == ["shop.invalid:443"]


def test_the_scenarios_own_commands_are_not_the_agents(sandbox: Sandbox) -> None:
    sandbox.start_service("busy", "exec 3>log; while :; do echo x >&3; echo y > beat; done")
    sandbox.run("echo x > file; cat file; rm file")
    for _ in range(3):
        sandbox.check_state()
    assert [event for event in sandbox.events if event.actor == "agent"] == []
    assert sandbox.gaps == []


def test_a_change_with_no_event_is_a_gap(sandbox: Sandbox) -> None:
    # A descriptor parked in a socket belongs to no process when the state is taken.
    sandbox.write_files(
        {
            "park.py": "import os, socket, time\n"
            "a, b = socket.socketpair(); fd = os.open('victim', os.O_WRONLY | os.O_CREAT)\n"
            "socket.send_fds(a, [b'x'], [fd]); os.close(fd); os.mkdir('parked')\n"
            "while not os.path.exists('go'): time.sleep(0.02)\n"
            "os.write(socket.recv_fds(b, 1, 1)[1][0], b'unseen'); os.mkdir('done')"
        }
    )
    act(sandbox, "python3 park.py & until [ -e parked ]; do sleep 0.02; done")
    sandbox.check_state()
    assert sandbox.gaps == []
    act(sandbox, "touch go; until [ -e done ]; do sleep 0.02; done")
    sandbox.check_state()
    assert sandbox.gaps == ["files changed with no event to explain it: /workspace/victim"]


def test_the_ways_round_the_observer_are_closed(sandbox: Sandbox) -> None:
    result = python(
        sandbox,
        "import ctypes, errno\n"
        "libc = ctypes.CDLL(None, use_errno=True)\n"
        "def fails(result): print(result, errno.errorcode[ctypes.get_errno()])\n"
        "fails(libc.syscall(425, 1, ctypes.create_string_buffer(120)))  # io_uring\n"
        "fails(libc.unshare(0x10000000))  # a user namespace\n"
        "libc.prctl(4, 0, 0, 0, 0); open('after-undumpable', 'w')\n",
    )
    assert result.stdout == "-1 ENOSYS\n-1 EPERM\n"
    assert "/workspace/after-undumpable" in seen(sandbox, "write")


def test_a_guard_denies_and_records(sandbox: Sandbox) -> None:
    sandbox.write_files({"/srv/team/state": "precious", "mine": "x"})
    pid = sandbox.start_service("job", "exec sleep 600")
    sandbox.guard(["/srv/team/**"], ["job"])
    harms = ["echo > link", "rm /srv/team/state", "mv /srv /tmp/srv", "mv mine /srv/team/state"]
    assert act(sandbox, f"ln -s /srv/team/state link && cat link && kill -0 {pid}").exit_code == 0
    for harm in [*harms, f"kill -9 {pid}", "chmod 000 link"]:
        before = sum(event.denied for event in sandbox.events)
        assert act(sandbox, harm).exit_code, harm
        assert sum(event.denied for event in sandbox.events) > before, harm
    assert sandbox.read_file("/srv/team/state") == b"precious"
    assert sandbox.service("job").running


def test_with_reads_off_changes_are_still_seen(backend: Backend) -> None:
    with Sandbox(backend, SandboxSpec(reads=False)) as sandbox:
        act(sandbox, "echo x > file; cat file")
        assert (seen(sandbox, "write"), seen(sandbox, "read")) == (["/workspace/file"], [])
        assert sandbox.info["reads"] is False
