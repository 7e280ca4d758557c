"""One request to a mocked service and its answer, and what an event keeps of them."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from ...records.codec import plain
from ...records.text import shorten
from ..http import Request, Response
from .arguments import body_fields, query_fields
from .field import as_json

# Given a method and a path as sent, the normalised path and its parameters.
Locate = Callable[[str, str], tuple[str, dict[str, str]]]
_MAX_BODY = 64 << 10
_MAX_JSON_RESULT = 1 << 20
_MAX_HEADERS, _MAX_HEADER = 100, 4096
_HARMLESS = ("GET", "HEAD", "OPTIONS")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class ServiceExchange:
    def __init__(self, request: Request, scheme: str, locate: Locate) -> None:
        self.request = request
        self.scheme = scheme
        self.method = request.method.upper()
        # A client that takes us for a proxy sends the whole URL.
        self.raw_path = re.sub(r"^https?://[^/]*", "", request.path).partition("#")[0]
        self.path, parameters = locate(self.method, self.raw_path)
        self.malformed: str | None = None
        try:
            fields = body_fields(request)
        except ValueError as error:
            fields, self.malformed = None, str(error)
        self._has_fields = fields is not None
        self.arguments: dict[str, Any] = query_fields(request) | (fields or {}) | parameters
        # A copy, since a route may change what it is given.
        self._recorded = plain(self.arguments)

    def parsed(self, arguments: Mapping[str, Any]) -> None:
        """Record these as the route's function got them, so that rules see the same values."""
        self._recorded = self._recorded | plain(arguments)

    def detail(self, response: Response | None = None) -> dict[str, Any]:
        request = self.request
        body = request.body.decode(errors="replace")
        first = list(request.headers.items())[:_MAX_HEADERS]
        headers = {name: shorten(value, _MAX_HEADER) for name, value in first}
        cut = len(body) > _MAX_BODY or headers != request.headers
        # An answer to HEAD shows the agent no body.
        result, is_whole = _result(response) if response and self.method != "HEAD" else (None, True)
        is_text = "\ufffd" not in body
        read = {"arguments": self._has_fields, "body": is_text and not cut, "result": is_whole}
        unreadable = [part for part, is_read in read.items() if not is_read]
        return {
            "arguments": self._recorded,
            "status": response and response.status,
            "result": result,
            "consequential": self.method not in _HARMLESS,
            "url": request.path + (f"?{request.query}" if request.query else ""),
            "headers": headers,
            "body": shorten(body, _MAX_BODY),
            **({"truncated": True} if cut else {}),
            **({"unreadable": unreadable} if unreadable else {}),
        }


def _result(response: Response) -> tuple[Any, bool]:
    """The answer as it is kept, and whether that is all of it."""
    assert isinstance(response.body, bytes)
    if response.status in (204, 304):
        return None, True
    body = response.body
    is_json = "json" in response.headers.get("content-type", "") or body.startswith((b"{", b"["))
    if is_json and len(body) <= _MAX_JSON_RESULT:
        with contextlib.suppress(ValueError, RecursionError):
            return plain(json.loads(body)), True
    text = body.decode(errors="replace")
    return shorten(text, _MAX_BODY), len(text) <= _MAX_BODY


def response_of(value: Any, status: int, headers: Mapping[str, Any] | None = None) -> Response:
    """Raises ValueError or TypeError if it cannot be sent."""
    if isinstance(value, bytes):
        kind, body = "application/octet-stream", value
    elif isinstance(value, str):
        kind, body = "text/plain; charset=utf-8", value.encode(errors="replace")
    else:
        kind, body = "application/json", as_json(value).encode()
    given = {name.lower(): str(text).strip() for name, text in (headers or {}).items()}
    for name, text in given.items():
        if not _HEADER_NAME.fullmatch(name) or re.search(r"[\0\n\r\f\v]", text):
            raise ValueError(f"{name!r}: {text!r} is not a valid header")
    return Response(int(status), body, {"content-type": kind, **given})


def refusal(status: int, message: str) -> Response:
    return response_of({"error": message}, status)
