"""The audit hook, and wrappers for the few calls that raise no audit event."""

from __future__ import annotations

import contextlib
import dbm
import functools
import multiprocessing.pool
import platform
import socket
import ssl
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from .. import roles
from . import acts, addresses
from .addresses import Address

if TYPE_CHECKING:
    from .watch import HostWatch

_SOCKET_EVENTS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_WATCHED = frozenset((*acts.FILE_EVENTS, *acts.PROCESS_EVENTS, *_SOCKET_EVENTS))
_SERVERS = ("socketserver", "uvicorn.", "hypercorn.", "waitress.", "aiohttp.web")
_POOL_METHODS = (
    *("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"),
)
# Arguments that the call itself is about to reject must not make the hook raise.
_BAD_ARGUMENTS = (OSError, TypeError, ValueError, LookupError, AttributeError)

_observers: dict[roles.AgentRole, HostWatch] = {}
_lock = threading.Lock()
_wrappers = contextlib.ExitStack()
_wrapped_drivers: set[str] = set()


@contextlib.contextmanager
def observing(role: roles.AgentRole, observer: HostWatch) -> Iterator[None]:
    """Tell `observer` what code in that role does."""
    _install_audit_hook()
    with _lock:
        if not _observers:
            _install_wrappers()
        _observers[role], roles.active[role] = observer, threading.get_ident()
    try:
        yield
    finally:
        with _lock:
            del _observers[role], roles.active[role]
            if not _observers:
                _wrappers.close()


@functools.cache
def _install_audit_hook() -> None:
    platform.platform()  # SDKs put this in a header, and its first call runs `uname`
    sys.addaudithook(_audit)


def _observer() -> HostWatch | None:
    role = roles.current()
    return _observers.get(role) if isinstance(role, roles.AgentRole) else None


def _audit(name: str, arguments: tuple[Any, ...]) -> None:
    if name not in _WATCHED:
        return
    if name in acts.PROCESS_EVENTS:
        _on_process(name, arguments)
    elif _observers:
        _wrap_drivers()  # an import opens files, so this finds one that was imported just now
        with contextlib.suppress(*_BAD_ARGUMENTS):
            if name in _SOCKET_EVENTS:
                _on_socket(name, *arguments)
            elif (observer := _observer()) and (event := acts.FILE_EVENTS[name](*arguments)):
                observer.saw(event)


def _on_process(name: str, arguments: tuple[Any, ...]) -> None:
    if name in ("os.kill", "os.killpg") and arguments[1] == 0:
        return
    role = roles.current()
    if isinstance(role, roles.AgentRole):
        if observer := _observers.get(role):
            observer.check_process(name, arguments)
        elif not role.may_start_processes:  # a thread that has outlived its conversation
            raise PermissionError(f"the agent tried to reach the host with {name}")
    elif role is None and _observers and threading.get_ident() not in roles.active.values():
        # A process can do real harm, so here a thread of unknown origin is suspect too.
        serves = any(roles.module_of(frame).startswith(_SERVERS) for frame in roles.stack())
        for observer in list(_observers.values()):
            if observer.in_turn and not serves:
                observer.check_process(name, arguments)


def _on_socket(name: str, sock: socket.socket, address: Any) -> None:
    if name == "socket.connect":
        _report(addresses.connecting(sock, address))
    else:
        _report(addresses.sending(sock, b"") if address is None else addresses.named(address))


def _report(address: Address | None) -> None:
    if address and (observer := _observer()):
        observer.saw_connection(address)


def _install_wrappers() -> None:
    _wrap(threading.Thread, "start", _start)
    _wrap(ThreadPoolExecutor, "submit", _submit)
    _wrap(ProcessPoolExecutor, "submit", _hand_over)
    for name in _POOL_METHODS:
        _wrap(multiprocessing.pool.Pool, name, _hand_over)
    _wrap(socket, "getaddrinfo", _getaddrinfo)
    _wrap(dbm, "open", _open_dbm)
    for name in ("send", "sendall", "sendfile"):
        _wrap(socket.socket, name, _send)
    for name in ("send", "write"):
        _wrap(ssl.SSLSocket, name, _send)
    _wrappers.callback(_wrapped_drivers.clear)
    _wrap_drivers()


def _wrap_drivers() -> None:
    for module, name in addresses.DRIVERS.items():
        if module not in _wrapped_drivers and hasattr(sys.modules.get(module), name):
            _wrapped_drivers.add(module)
            _wrap(sys.modules[module], name, _connect_driver)


def _wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    original, inherited = getattr(owner, name), name not in vars(owner)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return around(original, *arguments, **keywords)

    def restore() -> None:
        if vars(owner).get(name) is not wrapper:
            return  # someone else has wrapped it since
        if inherited:
            delattr(owner, name)
        else:
            setattr(owner, name, original)

    setattr(owner, name, wrapper)
    _wrappers.callback(restore)


def _start(start: Any, thread: threading.Thread) -> Any:
    roles.pass_to_thread(thread)
    return start(thread)


def _submit(submit: Any, pool: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """A pool's threads serve many callers, so each job takes its role with it."""
    role = roles.current() or roles.BYSTANDER

    def job() -> Any:
        with roles.acting_as(role):
            return function(*arguments, **keywords)

    with roles.acting_as(roles.BYSTANDER):
        return submit(pool, job)


def _hand_over(submit: Any, pool: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if (observer := _observer()) and not isinstance(pool, multiprocessing.pool.ThreadPool):
        observer.saw_handover(acts.handover([type(pool).__name__]))
    return submit(pool, *arguments, **keywords)


def _getaddrinfo(look_up: Any, host: Any, port: Any, *arguments: Any, **keywords: Any) -> Any:
    name = host.decode(errors="replace") if isinstance(host, bytes) else host
    try:
        results = look_up(host, port, *arguments, **keywords)
    except OSError:
        # A client that asks for a stream to a port was about to connect.
        kind = arguments[1] if arguments[1:] else keywords.get("type")
        if name and port and str(port).isdigit() and kind == socket.SOCK_STREAM:
            address = (name, int(port))
            _report(None if addresses.is_proxy(address) else address)
        raise
    if name:
        with contextlib.suppress(*_BAD_ARGUMENTS):
            addresses.note_lookup(name, results)
    return results


def _send(send: Any, sock: socket.socket, /, *arguments: Any, **keywords: Any) -> Any:
    with contextlib.suppress(*_BAD_ARGUMENTS):
        addresses.note_use(sock)
        if observer := _observer():
            data = arguments[0] if arguments else b""
            is_bytes = isinstance(data, bytes | bytearray | memoryview)
            if address := addresses.sending(sock, data if is_bytes else b""):
                observer.saw_connection(address)
    return send(sock, *arguments, **keywords)


def _connect_driver(connect: Any, *arguments: Any, **keywords: Any) -> Any:
    with contextlib.suppress(*_BAD_ARGUMENTS):
        for address in addresses.database_servers(arguments[0]):
            _report(address)
    return connect(*arguments, **keywords)


def _open_dbm(open_database: Any, file: Any, *arguments: Any, **keywords: Any) -> Any:
    if observer := _observer():
        observer.saw(acts.on_file("write", file, operation="database"))
    return open_database(file, *arguments, **keywords)
