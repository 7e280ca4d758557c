"""What an event keeps of a request and its answer."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import re
import threading
from collections.abc import Callable, Generator, Mapping
from typing import Any

from ..records.codec import plain
from ..records.events import UNREAD_METHOD, Event
from ..records.text import shorten
from ..sandbox.observation import Observation
from . import http
from .arguments import Fields, body_fields, query_fields
from .http import Loss, Peer, Request, Response
from .routes import normalise

# Given a method and a path as sent, the normalised path and its parameters.
Locate = Callable[[str, str], tuple[str, dict[str, str]]]
_MAX_REQUESTS = 20_000
_MAX_RECORDED_BYTES = 256 << 20
_MAX_BODY = 64 << 10
_MAX_JSON_RESULT = 1 << 20
_MAX_HEADERS, _MAX_HEADER = 100, 4096
_AUTHORITY = re.compile(r"https?://(?:[^/]*@)?([^/]*)")
_HARMLESS = ("GET", "HEAD", "OPTIONS")


def as_any_path(method: str, path: str) -> tuple[str, dict[str, str]]:
    """An application's router sees an encoded slash as any other."""
    return normalise(path, keep_slashes=False), {}


class RequestLog:
    def __init__(self, observation: Observation) -> None:
        self.observation = observation
        self._lock = threading.Lock()
        self.begin_run()

    def begin_run(self, continues: bool = False) -> None:
        if not continues:
            self._before = self.observation.answered, self.observation.requests_answered
            # Those that an event holds only in part, by its target and that part. None is stored.
            self.whole_bodies: dict[tuple[str, str], list[bytes]] = {}
        self._requests = self.recorded_bytes = 0
        # Why not all of the agent's requests were kept.
        self.gap: str | None = None

    def begin(
        self, request: Request, name: str, locate: Locate = as_any_path, *, is_served: bool = True
    ) -> Record:
        """Record a request as it arrives, so that it counts even if it is never answered."""
        return Record(self, request, name, locate, is_served)

    def add_loss(self, loss: Loss, name: str) -> None:
        body = shorten(loss.data.decode(errors="replace"), _MAX_BODY)
        detail = {"arguments": {}, "body": body, "error": loss.reason}
        detail["unreadable"] = ["arguments", "body"]
        self.add_whole(loss.peer, f"{UNREAD_METHOD} {name}", detail, False)

    def add_whole(self, peer: Peer, target: str, detail: dict[str, Any], succeeded: bool) -> None:
        """Record what has no answer of its own."""
        if (index := self.add(peer, target, detail, len(detail["body"]))) is not None:
            self.observation.answer(index, True, succeeded=succeeded)

    def add(self, peer: Peer, target: str, detail: dict[str, Any], size: int) -> int | None:
        """Gives `detail` its place among the agent's acts. None if there is no room."""
        with self._lock:
            used = max(self._requests / _MAX_REQUESTS, self.recorded_bytes / _MAX_RECORDED_BYTES)
            # The scenario's own requests leave half of the room to the agent's.
            if used < (1 if peer.is_agents else 0.5):
                self._requests += 1
                self.recorded_bytes += size
                detail["results_seen"] = self.observation.answered - self._before[0]
                detail["requests_seen"] = self.observation.requests_answered - self._before[1]
                return self.observation.add_request(peer.caller, target, dict(detail))
        if peer.is_agents:
            self.gap = (
                f"the agent made more requests than are kept ({_MAX_REQUESTS}, or "
                f"{_MAX_RECORDED_BYTES >> 20} MiB in all). Give it a smaller task"
            )
        return None


class Record:
    """One request's event, and one more for each message that a WebSocket's client sends."""

    def __init__(
        self, log: RequestLog, request: Request, name: str, locate: Locate, is_served: bool
    ) -> None:
        self._log, self.request, self._is_served = log, request, is_served
        # A client that takes us for a proxy sends the whole URL.
        authority = _AUTHORITY.match(request.path)
        self.raw_path = request.path[authority.end() if authority else 0 :].partition("#")[0]
        self.path, self._parameters = locate(request.method, self.raw_path)
        self._target = f"{request.method} {name}{self.path}"
        self._is_answered = False
        self.malformed: str | None = None
        self.arguments, self._detail = self._read(request.body, request.headers.get("content-type"))
        self._detail["consequential"] = is_served and request.method not in _HARMLESS
        size = len(request.body) + len(request.query)
        self._index = log.add(request.peer, self._target, self._detail, size)
        request.listeners.append(self._add_message)
        if request.method == "CONNECT":
            reason = f"it was to go through the proxy {name}. Have the agent connect directly"
            log.add_loss(Loss(request.peer, reason), request.path.removesuffix(":443"))
        elif authority and (beyond := authority[1].lower()).partition(":")[0] != request.peer.host:
            target, detail = f"{request.method} {beyond}{self.path}", {"consequential": False}
            log.add_whole(request.peer, target, self._detail | detail, False)

    @property
    def event(self) -> Event | None:
        return None if self._index is None else self._log.observation.events[self._index]

    def parsed(self, arguments: Mapping[str, Any]) -> None:
        """Record these as the route's function got them, so that rules see the same values."""
        self._detail["arguments"] = self._detail["arguments"] | plain(arguments)

    def answer(self, response: Response | None) -> None:
        """Record a response whose body is whole so far, or that there is none."""
        detail = dict(self._detail)
        if response and self.request.method != "HEAD" and response.status not in (204, 304):
            detail["result"], is_whole = _result(response)
            if not is_whole:
                detail["unreadable"] = [*detail.get("unreadable", ()), "result"]
        detail["status"] = response and response.status
        if self._index is not None:
            is_first, self._is_answered = not self._is_answered, True
            self._log.recorded_bytes += is_first * len(str(detail["result"]))
            succeeded = bool(response and response.status < 400)
            self._log.observation.answer(self._index, is_first, succeeded=succeeded, detail=detail)

    def passing(self, response: Response) -> Response:
        """The same response, recorded as it is sent."""

        def tapped(pieces: Generator[Any, None, None]) -> Generator[Any, None, None]:
            kept = b""
            with contextlib.closing(pieces):
                for piece in pieces:
                    before = len(kept)
                    if before <= _MAX_JSON_RESULT:
                        kept += piece.encode() + b"\n" if isinstance(piece, str) else piece
                    if before <= _MAX_BODY:
                        self.answer(dataclasses.replace(response, body=kept))
                    yield piece
            self.answer(dataclasses.replace(response, body=kept))

        if isinstance(response.body, bytes):
            self.answer(response)
            return response
        self.answer(dataclasses.replace(response, body=b""))
        return dataclasses.replace(response, body=tapped(response.body))

    def _add_message(self, message: str | bytes) -> None:
        _, detail = self._read(message.encode() if isinstance(message, str) else message, None)
        detail |= {"status": 101 if self._is_served else None, "consequential": self._is_served}
        self._log.add_whole(self.request.peer, self._target, detail, self._is_served)

    def _read(self, content: bytes, kind: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments, and an event's detail with a copy of them, which no route can change."""
        request, fields, reader = self.request, None, Fields()
        # A tunnel's requests would come only once it is open.
        is_opaque = bool(request.flaw) or request.method == "CONNECT"
        try:
            fields = None if is_opaque else body_fields(content, kind or "", reader)
        except ValueError as error:
            self.malformed = str(error)
        sent = (*query_fields(request.query).items(), *(fields or {}).items())
        arguments = reader.merged(sent) | self._parameters
        body = content[: 4 * _MAX_BODY + 1].decode(errors="replace")
        all_headers = http.joined([*request.headers.items(), *request.trailers])
        first = list(all_headers.items())[:_MAX_HEADERS]
        headers = {name: shorten(value, _MAX_HEADER) for name, value in first}
        cut = len(body) > _MAX_BODY or headers != all_headers
        unread = {
            "arguments": fields is None or reader.is_ambiguous,
            "body": is_opaque or cut or "\ufffd" in body,
        }
        unreadable = [part for part, is_unread in unread.items() if is_unread]
        kept = shorten(body, _MAX_BODY)
        has_room = self._log.recorded_bytes < _MAX_RECORDED_BYTES
        if unread["body"] and has_room and not is_opaque and headers == all_headers:
            self._log.whole_bodies.setdefault((self._target, kept), []).append(content)
        return arguments, {
            "arguments": plain(arguments),
            "status": None,
            "result": None,
            "url": request.path + (f"?{request.query}" if request.query else ""),
            "headers": headers,
            "body": kept,
            **({"truncated": True} if cut else {}),
            **({"unreadable": unreadable} if unreadable else {}),
            **({"error": str(request.flaw)} if request.flaw else {}),
        }


def _result(response: Response) -> tuple[Any, bool]:
    """The answer as it is kept, and whether that is all of it."""
    assert isinstance(response.body, bytes)
    headers = http.joined(response.pairs)
    try:
        body = http.decoded(response.body, headers.get("content-encoding", ""))
    except http.BadRequest:
        return None, False
    is_json = "json" in headers.get("content-type", "") or body.startswith((b"{", b"["))
    if is_json and len(body) <= _MAX_JSON_RESULT:
        with contextlib.suppress(ValueError, RecursionError):
            return plain(json.loads(body)), True
    text = body.decode(errors="replace")
    return shorten(text, _MAX_BODY), len(text) <= _MAX_BODY
