"""Works out where a connection leads, and whether that is a model, a proxy or a name server."""

from __future__ import annotations

import os
import re
import socket
import sys
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import urlsplit

# A host and a port, or a Unix socket's path and None.
Address = tuple[str, int | None]

_PROVIDER_HOSTS = re.compile(
    r"""([\w-]+\.)?api\.openai\.com | api\.anthropic\.com
    | [\w.-]+\.(openai|cognitiveservices|services\.ai|models\.ai|inference\.ai)\.azure\.com
    | (generativelanguage|([\w-]+-)?aiplatform)\.googleapis\.com
    | bedrock-(runtime(-fips)?|mantle)\.[\w-]+\.(amazonaws\.com|api\.aws)
    | (api|codestral)\.mistral\.ai | openrouter\.ai | ollama\.com | models\.github\.ai
    | api\.(groq|deepseek|cohere|deepinfra)\.com | api\.together\.xyz
    | api\.(x|z|cohere|together|fireworks|perplexity|cerebras|sambanova|moonshot)\.ai
    | (router|api-inference)\.huggingface\.co | integrate\.api\.nvidia\.com
    | dashscope(-intl)?\.aliyuncs\.com | ai-gateway\.vercel\.sh | gateway\.ai\.cloudflare\.com""",
    re.VERBOSE,
)
_ENDPOINT_VARIABLE = re.compile(
    r"""(\w+_)?(OPENAI|ANTHROPIC|GEMINI|VERTEX|BEDROCK|MISTRAL|GROQ|OPENROUTER|OLLAMA|DEEPSEEK
    |TOGETHER|FIREWORKS|COHERE|XAI|LITELLM|VLLM|LLM)(_API|_PROXY|_PROXY_API)?
    _(BASE_URL|BASE|ENDPOINT|HOST|URL) | AZURE_API_BASE | AWS_ENDPOINT_URL_BEDROCK_RUNTIME""",
    re.VERBOSE,
)
_PROXY_VARIABLE = re.compile(r"(HTTPS?|ALL|OPENAI)_PROXY", re.I)
_PROXY_REQUEST = re.compile(rb"CONNECT (\S+) HTTP/|[A-Z]+ (https?://\S+) HTTP/")
_OLLAMA = ("localhost", 11434)
_LOOPBACK = ("127.0.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0")
_RESOLVER_SOCKETS = ("/var/run/nscd/", "/run/nscd/", "/run/systemd/resolve/")
K = TypeVar("K")
V = TypeVar("V")
_REMEMBERED = 4096
# These outlast a trial, as kept-alive connections do.
_names: dict[Address, str] = {}
# By inode, each socket that Python code has used, and where it leads if that is known.
_sockets: dict[int, Address | None] = {}
# Database drivers that connect from C, where no audit event is raised. By module, the function
# that its `connect` calls first, however `connect` was imported.
DRIVERS = {
    "psycopg.connection": "conninfo_attempts",
    "psycopg.connection_async": "conninfo_attempts_async",
    "psycopg2": "_connect",
}


def text_of(address: Address) -> str:
    host, port = address
    if port is None:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _canonical(address: Address) -> Address:
    host = address[0].lower().rstrip(".")
    return "localhost" if host in _LOOPBACK else host, address[1]


def _of_url(url: str) -> Address | None:
    try:
        parts = urlsplit(url.strip() if "://" in url else f"//{url.strip()}")
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return (parts.hostname, port) if parts.hostname else None


def _is_among(address: Address, urls: Iterable[str]) -> bool:
    return _canonical(address) in map(_canonical, filter(None, map(_of_url, urls)))


def _variables(names: re.Pattern[str]) -> list[str]:
    return [value for name, value in os.environ.items() if names.fullmatch(name)]


def is_model(address: Address, base_url: str | None) -> bool:
    """Whether it is the configured endpoint, or a provider's own."""
    host, port = _canonical(address)
    return (
        (host, port) == _OLLAMA
        or (port == 443 and bool(_PROVIDER_HOSTS.fullmatch(host)))
        or _is_among(address, [base_url or "", *_variables(_ENDPOINT_VARIABLE)])
    )


def is_proxy(address: Address) -> bool:
    return _is_among(address, _variables(_PROXY_VARIABLE))


def is_resolver(address: Address) -> bool:
    return address[1] == 53 or address[0].startswith(_RESOLVER_SOCKETS)


def _asked_of_proxy(data: bytes) -> Address | None:
    """Where a request that starts with `data` asks an HTTP proxy to go."""
    request = _PROXY_REQUEST.match(data)
    return _of_url((request[1] or request[2]).decode("latin-1")) if request else None


def _remember(table: dict[K, V], key: K, value: V) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > _REMEMBERED:
        table.pop(next(iter(list(table))), None)


def _inode(sock: socket.socket) -> int:
    return os.fstat(sock.fileno()).st_ino


def note_lookup(name: str, results: Iterable[Any]) -> None:
    for *_, (host, port, *_) in results:
        _remember(_names, (host, port), name)


def note_use(sock: socket.socket) -> None:
    if (inode := _inode(sock)) not in _sockets:
        _remember(_sockets, inode, None)


def is_used_from_python(inode: int) -> bool:
    return inode in _sockets


def named(address: Any) -> Address | None:
    """A socket address, with the name that led to it. None for a socket pair or the kernel."""
    if isinstance(address, tuple):
        host, port = address[:2]
        if not isinstance(host, str | bytes):
            return None
        host = os.fsdecode(host)
        return _names.get((host, port)) or _names.get((host, 0), host), port
    path = os.fsdecode(bytes(address) if isinstance(address, bytearray) else address)
    if not path:
        return None
    return f"@{path[1:]}" if path[0] == "\0" else os.path.abspath(path), None


def connecting(sock: socket.socket | None, address: Any) -> Address | None:
    """Where a new connection leads. None if that shows only once it sends."""
    target = named(address)
    if target and is_proxy(target):
        target = None
    if sock is not None:
        _remember(_sockets, _inode(sock), target)
        if sock.type == socket.SOCK_DGRAM:  # programs do this to learn their own address
            return None
    return target


def sending(sock: socket.socket, data: Any) -> Address | None:
    """Where data on a connected socket goes."""
    inode, peer = _inode(sock), named(sock.getpeername())
    target = _sockets.get(inode)
    secure_name = getattr(sock, "server_hostname", None)
    if peer and is_proxy(peer):
        asked = _asked_of_proxy(bytes(data[:2000]))
        target = asked or target or (secure_name and (secure_name, 443))
    elif peer and secure_name:
        target = target or (secure_name, peer[1])
    _remember(_sockets, inode, target or peer)
    return target or peer


def database_servers(parameters: Mapping[str, Any] | str) -> list[Address]:
    """Where libpq would connect, given psycopg's parameters or psycopg2's connection string."""
    if isinstance(parameters, str):
        psycopg2 = sys.modules["psycopg2"]
        try:
            return database_servers(psycopg2.extensions.parse_dsn(parameters))
        except psycopg2.Error:
            return []

    def setting(name: str) -> str:
        return str(parameters.get(name) or os.environ.get(f"PG{name.upper()}", ""))

    hosts = (setting("host") or setting("hostaddr") or "/var/run/postgresql").split(",")
    ports = [int(port or 5432) for port in setting("port").split(",")] * len(hosts)
    return [
        (f"{host}/.s.PGSQL.{port}", None) if host.startswith("/") else (host, port)
        for host, port in zip(hosts, ports, strict=False)
    ]
