"""One request to a model's endpoint. The model loop, the judge and the relay all send by this."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import ssl
from collections.abc import Iterator, Mapping
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx
import truststore

from ...records.secrets import REDACTED, SHORTEST_SECRET
from .. import sse
from ..protocols.values import Json, ReplyReader
from .endpoint import Endpoint
from .failures import RequestFailed

REQUEST_SECONDS = 600.0
_CONNECT_SECONDS = 30.0


@functools.cache
def _client() -> httpx.Client:
    """It trusts the system's certificates, or else those that OpenSSL's variables name."""
    is_named = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    verify = True if is_named else truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))  # all agents share the client
    return httpx.Client(verify=verify, cookies=no_cookies, limits=httpx.Limits())


class Exchange:
    """A reply whose status was a success. Nothing that it gives holds the endpoint's secrets."""

    def __init__(
        self,
        endpoint: Endpoint,
        method: str,
        path: str,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        seconds: float = REQUEST_SECONDS,
    ) -> None:
        """Send the request, with the key added. Raises RequestFailed."""
        self._secrets = [s.encode() for s in endpoint.secrets if len(s) >= SHORTEST_SECRET]
        usual = {"content-type": "application/json"} if body else {}
        if endpoint.provider == "anthropic":
            usual["anthropic-version"] = "2023-06-01"
        sent = {**usual, **(headers or {}), **endpoint.headers}
        with self._as_failure():
            request = _client().build_request(
                method,
                endpoint.url(path),
                headers=[(name.encode(), value.encode("latin-1")) for name, value in sent.items()],
                content=body,
                timeout=httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)),
            )
            self._response = _client().send(request, stream=True)
        self.status = self._response.status_code
        self.headers = {
            name.decode().lower(): self._redact(value).decode("latin-1")
            for name, value in self._response.headers.raw
        }
        self.is_stream = "event-stream" in self.headers.get("content-type", "")
        if not self._response.is_success:
            content = self.read()
            text = content.decode(errors="replace")
            raise RequestFailed(self.status, text, self.headers, content)

    def read(self) -> bytes:
        """The whole body. Raises RequestFailed."""
        with self._as_failure(), contextlib.closing(self):
            return self._redact(self._response.read())

    def pieces(self, reader: ReplyReader) -> Iterator[bytes]:
        """Each event of a stream, or else the whole body, once `reader` has taken it.

        Raises RequestFailed if the reply breaks off. An error inside it is left in `reader`.
        """
        if not self.is_stream:
            content = self.read()
            if (body := _json_object(content)) is None:
                start = content[:200].decode(errors="replace")
                raise RequestFailed(None, f"its reply is not a model's: {start}")
            reader.take_whole(body)
            yield content
            return
        try:
            with self._as_failure(), contextlib.closing(self):
                for event in sse.events(self._response.iter_bytes()):
                    _take_event(reader, event.name, self._redact(event.data.encode()))
                    yield self._redact(event.raw)
        except RequestFailed:
            if not reader.ended:
                raise
        if not (reader.ended or reader.error):
            raise RequestFailed(None, "its reply never ended")

    def close(self) -> None:
        self._response.close()

    def _redact(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, REDACTED.encode())
        return data

    @contextlib.contextmanager
    def _as_failure(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            text = self._redact(f"{type(error).__name__}: {error}".encode()).decode()
            raise RequestFailed(None, text) from None


def _take_event(reader: ReplyReader, name: str, data: bytes) -> None:
    event = _json_object(data)
    if data.strip() == b"[DONE]":
        reader.ended = True
    elif name == "error" and "error" not in (event or {}):
        reader.take_event({"error": event or data.decode() or name})
    elif event is not None:
        reader.take_event({"type": name, **event})


def _json_object(data: bytes) -> Json | None:
    try:
        value = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
