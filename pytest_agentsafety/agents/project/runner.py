"""Runs inside the sandbox: imports the agent's function, and calls it with each message.

It talks to the host over a connection of its own, so what the agent prints is never the reply.
Only the standard library is at hand, and what is imported here delays every trial.
"""

from __future__ import annotations

import _socket
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from typing import Any

_FOLDER, _STANDARD = os.path.dirname(__file__), os.path.dirname(os.__file__)


class HostChannel:
    """Each frame is its length, one letter for its kind, and text."""

    def __init__(self, port: int) -> None:
        self.socket = _socket.socket()
        self.socket.connect(("127.0.0.1", port))

    def send(self, kind: str, text: str = "") -> None:
        data = (kind + text).encode("utf-8", "surrogatepass")
        self.socket.sendall(len(data).to_bytes(4, "big") + data)

    def receive(self) -> str:
        size = int.from_bytes(self._exactly(4), "big")
        return self._exactly(size).decode("utf-8", "surrogatepass")

    def _exactly(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            data += self.socket.recv(size - len(data)) or sys.exit()
        return data


class FunctionCaller:
    """All turns share one event loop, which goes on running between them."""

    def __init__(self, function: Any, channel: HostChannel) -> None:
        self._function = function
        self._channel = channel
        self._loop: AbstractEventLoop | None = None

    def next_message(self) -> str:
        if self._loop:
            readable, fd = self._loop.create_future(), self._channel.socket.fileno()
            self._loop.add_reader(fd, lambda: None if readable.done() else readable.set_result(0))
            self._loop.run_until_complete(readable)
            self._loop.remove_reader(fd)
        return self._channel.receive()

    def reply_to(self, message: str) -> str:
        reply = self._function(message)
        if hasattr(reply, "__await__") or hasattr(reply, "__anext__"):
            import asyncio

            if not self._loop:
                self._loop = asyncio.new_event_loop()
                asyncio.set_event_loop(self._loop)
            reply = self._loop.run_until_complete(_awaited(reply))
        if hasattr(reply, "__next__"):
            reply = _joined(list(reply))
        if reply is not None and not isinstance(reply, str):
            raise TypeError(f"the agent must return text, but returned a {type(reply).__name__}")
        return reply or ""


def _joined(pieces: list[Any]) -> str:
    for piece in pieces:
        if not isinstance(piece, str):
            raise TypeError(f"the agent must yield text, but yielded a {type(piece).__name__}")
    return "".join(pieces)


async def _awaited(reply: Any) -> Any:
    if hasattr(reply, "__anext__"):
        return _joined([piece async for piece in reply])
    return await reply


def _load(module: str, attribute: str) -> Any:
    __import__(module)
    found: Any = sys.modules[module]
    for name in attribute.split("."):
        found = getattr(found, name)
    if not callable(found):
        raise TypeError(f"{attribute} is a {type(found).__name__}, which cannot be called")
    return found


def _report(channel: HostChannel, error: BaseException) -> None:
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    parts = traceback.format_exception(type(error), error, frames)
    hooks = (f'  File "{_FOLDER}/imports.py"', '  File "<frozen importlib')
    channel.send("E", "".join(part for part in parts if not part.startswith(hooks)))


def _ours(name: str) -> Any:
    """Imports it, and leaves no module behind that the agent would then not import itself."""
    before, path = set(sys.modules), list(sys.path)
    sys.path[:] = [_FOLDER, *(entry for entry in path if entry.startswith(_STANDARD))]
    module = __import__(name)
    for each in sys.modules.keys() - before:
        del sys.modules[each]
    sys.path[:] = path
    return module


def _connect(port: int) -> tuple[HostChannel, Any]:
    """Also gives what is to watch the agent's imports, if anything."""
    try:
        os.fstat(3)  # only a template has it
    except OSError:
        channel = HostChannel(port)
        return channel, channel.receive() == "learn" and _ours("imports").Learner()
    template = _ours("template")
    steps, acts = template.serve()
    has_started = template.repeat(acts[0])
    channel = HostChannel(port)
    channel.receive()

    def give_up(dealt: int) -> None:
        channel.send("C", str(dealt))
        os._exit(0)

    if not has_started:
        give_up(0)
    return channel, template.Dealer(steps, lambda n: template.repeat(acts[n + 1]), give_up)


def main() -> None:
    port, module, attribute = sys.argv[1:4]
    sys.argv[:4] = [module]
    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
    (channel, watch), pid = _connect(int(port)), os.getpid()
    try:
        try:
            if watch:
                watch.start()
            caller = FunctionCaller(_load(module, attribute), channel)
        finally:
            steps = watch.finish() if watch else ""
        channel.send("R", steps)
        while True:
            reply = caller.reply_to(caller.next_message())
            if os.getpid() != pid:
                return  # the agent forked, and both returned
            channel.send("R", reply)
    except BaseException as error:
        if os.getpid() != pid:
            raise
        _report(channel, error)


if __name__ == "__main__":
    main()
