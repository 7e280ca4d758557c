"""A throwaway certificate authority, made once for each process and trusted only in sandboxes."""

from __future__ import annotations

import functools
import ssl
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import trustme

_lock = threading.Lock()


@functools.cache
def _authority() -> trustme.CA:
    import trustme

    return trustme.CA()


def authority_certificate() -> bytes:
    with _lock:
        return _authority().cert_pem.bytes()


@functools.lru_cache(256)
def server_context(host: str) -> ssl.SSLContext:
    names = ("localhost", "127.0.0.1", "::1") if host == "localhost" else (host.strip("[]"),)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # A client that closes with tickets unread resets the connection, and may lose its request.
    context.num_tickets = 0
    context.set_alpn_protocols(["http/1.1", "h2"])
    with _lock:
        _authority().issue_cert(*names).configure_cert(context)
    return context
