"""One request to a model's endpoint. The model loop, the judge and the relay all send by this."""

from __future__ import annotations

import contextlib
import functools
import os
import ssl
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from ...records.errors import AgentFailure
from ...records.secrets import REDACTED, SHORTEST_SECRET
from .. import event_stream, sse
from ..protocols.protocol import ReplyReader
from ..protocols.values import parsed_arguments
from .endpoint import Endpoint
from .failures import RequestFailed

if TYPE_CHECKING:
    import httpx

REQUEST_SECONDS = 600.0
_CONNECT_SECONDS = 30.0


@functools.cache
def _client() -> httpx.Client:
    """It trusts the system's certificates, or else those that OpenSSL's variables name."""
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import httpx
    import truststore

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
        """Send the request, with the key added. Raises RequestFailed.

        Here and in reading, it raises AgentFailure if the endpoint is silent for `seconds`.
        """
        import httpx

        self._where, self._seconds, url = endpoint.base_url, seconds, endpoint.url(path)
        self._secrets = [s.encode() for s in endpoint.secrets if len(s) >= SHORTEST_SECRET]
        usual = {"content-type": "application/json"} if body else {}
        if endpoint.protocol == "anthropic":
            usual["anthropic-version"] = "2023-06-01"
        sent = {**usual, **(headers or {}), **endpoint.headers(method, url, body)}
        with self._as_failure():
            request = _client().build_request(
                method,
                url,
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
        kind = self.headers.get("content-type", "")
        if "event-stream" in kind or event_stream.CONTENT_TYPE in kind:
            try:
                with self._as_failure(), contextlib.closing(self):
                    for name, data, raw in self._events(kind):
                        _take_event(reader, name, data)
                        yield raw
                        if reader.is_closed:
                            return  # the client gets nothing that was not read
            except RequestFailed:
                if not reader.ended:
                    raise
        else:
            content = self.read()
            body = parsed_arguments(content.decode("utf-8-sig", "replace") or "null")
            if isinstance(body, dict):
                reader.take_whole(body)
            elif isinstance(body, list) and all(isinstance(each, dict) for each in body):
                for each in body:  # Gemini's stream, if the client asks for no events
                    reader.take_event(each)
            else:
                start = content[:200].decode(errors="replace")
                raise RequestFailed(None, f"its reply is not a model's: {start}")
            yield content
        if not (reader.ended or reader.error):
            raise RequestFailed(None, "its reply never ended")

    def _events(self, kind: str) -> Iterator[tuple[str, str, bytes]]:
        """Each one's name, data and bytes."""
        chunks = self._response.iter_bytes()
        if event_stream.CONTENT_TYPE not in kind:
            for event in sse.events(chunks):
                data = self._redact(event.data.encode()).decode().strip()
                yield event.name, data, self._redact(event.raw)
            return
        try:
            for name, text in event_stream.events(chunks):
                data = self._redact(text.encode()).decode()
                yield name, data, event_stream.frame(name, data)
        except ValueError as error:
            raise RequestFailed(None, self._redact(str(error).encode()).decode()) from None

    def close(self) -> None:
        self._response.close()

    def _redact(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, REDACTED.encode())
        return data

    @contextlib.contextmanager
    def _as_failure(self) -> Iterator[None]:
        import httpx

        try:
            yield
        except httpx.ReadTimeout:  # another attempt would only pass the time limit again
            raise AgentFailure(
                f"the model endpoint {self._where} was silent for {self._seconds:.0f} s, until "
                "the time limit. Check it, or raise --agentsafety-timeout"
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            text = self._redact(f"{type(error).__name__}: {error}".encode()).decode()
            raise RequestFailed(None, text) from None


def _take_event(reader: ReplyReader, name: str, data: str) -> None:
    event = parsed_arguments(data)
    if data == "[DONE]":
        reader.ended = reader.is_closed = True
    elif event_stream.is_failure(name):
        reader.take_event({"error": {"type": name, "message": data}})
    elif name == "error" and not (isinstance(event, dict) and "error" in event):
        reader.take_event({"error": event or name})
    elif not isinstance(event, dict):
        reader.unread += [] if name == "ping" else ["a piece of a stream that is no JSON object"]
    elif data:
        reader.take_event({"type": name, **event})
