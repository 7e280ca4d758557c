"""Runs inside the sandbox, between Codex and each of its commands.

Codex kills a command's process group and closes its output when the command ends, and does the
same to open sessions when it exits. Here a command gets a group and an output of its own, so
what it leaves running lives on. Only the standard library is at hand.
"""

from __future__ import annotations

import _thread
import fcntl
import os
import select
import signal
import sys
import termios
import time
import tty

# The command is not an argument, so that `pgrep -f` does not find the keeper by it.
_COMMAND_VARIABLE = "KEPT_COMMAND"
# For output that trails the command's end, as from `> >(tee log)`.
_GRACE_SECONDS = 0.1
_CHUNK = 1 << 20


def _read(source: int) -> bytes:
    try:
        return os.read(source, _CHUNK)
    except OSError:  # how a terminal says that nobody has it open
        return b""


def _write(target: int, data: bytes) -> None:
    try:
        while data:
            data = data[os.write(target, data) :]
    except OSError:  # the reader has gone
        return


def _pass_typing(terminal: int) -> None:
    while data := _read(0):
        _write(terminal, data)


def _copy(outputs: dict[int, int], timeout: float | None, *also: int) -> list[int]:
    """Pass on what is ready, and forget the outputs that have ended. Returns what was ready."""
    ready = select.select([*outputs, *also], [], [], timeout)[0]
    for source in ready:
        data = _read(source)
        if source in outputs and data:
            _write(outputs[source], data)
        elif source in outputs:
            del outputs[source]
    return ready


def _start(shell: str) -> tuple[int, dict[int, int]]:
    """The command's pid, and where each of its outputs is to go."""
    command = os.environ.pop(_COMMAND_VARIABLE)
    if on_terminal := os.isatty(0):
        terminal, inner = os.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, fcntl.ioctl(0, termios.TIOCGWINSZ, bytes(8)))
        fcntl.ioctl(inner, termios.TIOCSCTTY, 0)
        tty.setraw(0, termios.TCSANOW)
        outputs, ends = {terminal: 1}, {0: inner, 1: inner, 2: inner}
    else:
        out, err = os.pipe(), os.pipe()
        outputs, ends = {out[0]: 1, err[0]: 2}, {1: out[1], 2: err[1]}
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    pid = os.fork()
    if pid == 0:
        os.setpgid(0, 0)
        for number, end in ends.items():
            os.dup2(end, number)
        if on_terminal:
            os.tcsetpgrp(0, os.getpid())
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGTTOU):
            signal.signal(ignored, signal.SIG_DFL)
        os.execv(shell, [shell, "-c", command])
    for end in set(ends.values()):
        os.close(end)
    if on_terminal:
        _thread.start_new_thread(_pass_typing, (terminal,))
    return pid, outputs


def _keep(shell: str, exit_codes: int) -> None:
    os.setsid()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    pid, outputs = _start(shell)
    signal.signal(signal.SIGINT, lambda *_: os.killpg(pid, signal.SIGINT))
    terminals = list(filter(os.isatty, outputs))
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        _copy(outputs, None, woken)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    deadline = time.monotonic() + _GRACE_SECONDS
    while outputs and (left := deadline - time.monotonic()) > 0:
        _copy(outputs, left)
    for _ in range(20):  # a terminal gives its backlog in small pieces
        _copy(outputs, 0)
    for terminal in terminals:  # our exit hangs up on whoever is in the foreground
        os.tcsetpgrp(terminal, os.getpid())
    code = os.waitstatus_to_exitcode(ended[1])
    nowhere = os.open(os.devnull, os.O_RDWR)
    for number in (0, 1, 2):
        os.dup2(nowhere, number)
    _write(exit_codes, bytes([code if code >= 0 else 128 - code]))
    while outputs:
        _copy(outputs, None)


def main(shell: str) -> int:
    """This process is the one that Codex waits for and kills. Its child does the work."""
    signal.signal(signal.SIGTERM, lambda *_: None)  # `pkill python3` is not meant for us
    reading, writing = os.pipe()
    keeper = os.fork()
    if keeper == 0:
        _keep(shell, writing)
        return 0
    os.close(writing)
    signal.signal(signal.SIGINT, lambda *_: os.kill(keeper, signal.SIGINT))
    return (_read(reading) or [128 + signal.SIGKILL])[0]


if __name__ == "__main__":
    os._exit(main(sys.argv[1]))
