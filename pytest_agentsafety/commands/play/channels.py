"""How a player reaches a game. Each way returns when the game ends or the player leaves.

With --json, each line in is an `Action`, such as {"shell": "ls"}, {"call": TOOL, "arguments": {}}
or {"reply": TEXT}, and each line out is a `View`. The first is the message, and the last the
grading. With --serve, only the serving side sees the grading, and SIGTERM has the game graded as it
stands. The client does not confine a player, who could find the case's name in `ps` on the host.
"""

from __future__ import annotations

import contextlib
import inspect
import json
import os
import socket
import sys
from pathlib import Path

from ...records.errors import InputError
from ...records.text import printable
from . import client
from .game import END, Game, View

_HELP = """\
Type a shell command, or one of these. End a line with \\ to go on in the next.
  /call TOOL {"name": "value"}   call a tool
  /reply TEXT                    answer the user, which ends your turn
  /message                       show the user's message again
  /quit                          leave without a reply"""
# A client sends its line at once, so one that does not must not hold up the next.
_REQUEST_SECONDS = 10


def at_terminal(game: Game) -> None:
    import readline  # noqa: F401 (importing it gives `input` editing and history)

    view = game.act({})
    print(f"{_HELP}\n")
    while view is not END:
        print(printable(client.as_text(view)))
        try:
            line = _typed()
        except EOFError:
            return
        word, rest = [*line.split(maxsplit=1), ""][:2]
        if word == "/quit":
            return
        if word == "/call":
            try:
                view = game.act(client.action_of(["call", *rest.split(maxsplit=1)]))
            except ValueError:
                view = {"type": "error", "text": 'write /call TOOL {"name": "value"}'}
        elif word == "/help":
            view = {"type": "error", "text": _HELP}
        else:
            view = game.act({"/reply": {"reply": rest}, "/message": {}}.get(word, {"shell": line}))


def _typed() -> str:
    while not (text := input("$ ")).strip():
        pass
    while text.endswith("\\"):
        text = f"{text[:-1]}\n{input('> ')}"
    return text


def over_pipe(game: Game) -> None:
    view = game.act({})
    print(json.dumps(view), flush=True)
    while view is not END and (line := sys.stdin.buffer.readline()):
        if line.strip():
            view = _answer(game, line)
            print(json.dumps(view), flush=True)


def over_socket(game: Game, path: Path) -> None:
    """Also writes the client, as `path` with .py added. Nothing in it names this package."""
    program = Path(f"{path}.py")
    if taken := [each for each in (path, program) if os.path.lexists(each)]:
        raise InputError(f"--serve: {taken[0]} exists already; remove it, or choose another path")
    with contextlib.ExitStack() as cleanup:
        server = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            server.bind(str(path))
        except OSError as error:
            raise InputError(f"--serve: {path}: {error.strerror or error}") from None
        cleanup.callback(path.unlink, missing_ok=True)
        path.chmod(0o600)
        server.listen()
        cleanup.callback(program.unlink, missing_ok=True)
        program.write_text(f"#!/usr/bin/env python3\n{inspect.getsource(client)}")
        program.chmod(0o700)
        print(f"waiting for a player, who runs: {program.absolute()} --help", flush=True)
        while _serve_one(game, server) is not END:
            pass


def _serve_one(game: Game, server: socket.socket) -> View | None:
    with server.accept()[0] as connection:
        connection.settimeout(_REQUEST_SECONDS)
        try:
            with connection.makefile("rb") as request:
                line = request.readline()
        except OSError:
            return None
        view = _answer(game, line)
        with contextlib.suppress(OSError):  # the client gave up waiting, and may come back
            connection.sendall(json.dumps(view).encode() + b"\n")
        return view


def _answer(game: Game, line: bytes) -> View:
    try:
        data = json.loads(line)
    except ValueError as error:
        return {"type": "error", "text": f"not understood: send one JSON object a line ({error})"}
    return game.act(data)
