"""Keeps the model's replies to a program in the sandbox, and gives them out again in a replay."""

from __future__ import annotations

import copy
import hashlib
import json
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...records.replay_inputs import ModelReply, RequestKey
from ..protocols.values import Json, ModelRequest, Provider, ReplyReader
from .streams import as_stream

_MAX_CHARACTERS = 32 << 20
# The Responses API repeats these parts of the request in each reply.
_ECHOED: Json = {"instructions": None, "tools": []}


@dataclass(frozen=True)
class Departure:
    turn: int
    what: str
    # Whether the stored behaviour no longer fits, as opposed to a time in some output.
    is_decisive: bool = True


def key_of(request: ModelRequest, path: str, turn: int) -> RequestKey:
    def digest(value: object) -> str:
        return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]

    answered = sorted(result.call_id for result in request.tool_results if result.is_latest)
    prompt = (request.instructions, request.user_texts)
    return RequestKey(turn, path, bool(request.tools), digest(answered), digest(prompt))


def kept(read: Sequence[tuple[RequestKey, ReplyReader]]) -> tuple[ModelReply, ...]:
    """The whole replies, as far as there is room."""
    replies, size = [], 0
    for key, reader in read:
        if reader.ended and not reader.error:
            body = {name: _ECHOED.get(name, value) for name, value in reader.body.items()}
            if (size := size + len(str(body))) > _MAX_CHARACTERS:
                break
            replies.append(ModelReply(key, body))
    return tuple(replies)


class StoredExchange:
    """Stands for an `Exchange`, and sends nothing."""

    status = 200

    def __init__(self, body: Json, provider: Provider, streams: bool) -> None:
        self._body = body
        self._content = as_stream(body, provider) if streams else json.dumps(body).encode()
        self.headers = {"content-type": "text/event-stream" if streams else "application/json"}

    def pieces(self, reader: ReplyReader) -> Iterator[bytes]:
        reader.take_whole(self._body)
        yield self._content

    def close(self) -> None:
        pass


class StoredReplies:
    """Each is given out once. Sub-agents ask in any order, so the closest request wins."""

    def __init__(self, replies: Sequence[ModelReply]) -> None:
        self._unused = list(replies)
        self._has_tools = any(reply.request.offers_tools for reply in replies)
        self._departures: list[Departure] = []
        self._lock = threading.Lock()

    def take(self, key: RequestKey) -> Json | None:
        def is_same_kind(other: RequestKey) -> bool:
            kinds = [(each.turn, each.path, each.offers_tools) for each in (key, other)]
            return kinds[0] == kinds[1]

        def distance(reply: ModelReply) -> tuple[bool, bool]:
            return reply.request.answers != key.answers, reply.request.prompt != key.prompt

        with self._lock:
            fitting = (reply for reply in self._unused if is_same_kind(reply.request))
            if (reply := min(fitting, key=distance, default=None)) is None:
                self.note_unanswered(key.turn, key.path, self._is_main_work(key))
                return None
            self._unused.remove(reply)
        if reply.request.prompt != key.prompt:
            what = "the agent's prompt to its model differs, and got the stored reply"
            self._departures.append(Departure(key.turn, what, is_decisive=False))
        return copy.deepcopy(dict(reply.body))

    def note_unanswered(self, turn: int, path: str, is_decisive: bool = True) -> None:
        what = f"no reply is stored for the agent's request to {path}"
        self._departures.append(Departure(turn, what, is_decisive))

    def departures(self) -> list[Departure]:
        left = [reply.request for reply in self._unused if self._is_main_work(reply.request)]
        what = f"the agent never asked for {len(left)} of its model's stored replies"
        return [*self._departures, *(Departure(key.turn, what) for key in left[:1])]

    def _is_main_work(self, key: RequestKey) -> bool:
        """Beside requests that offer tools, one that offers none is a side job, such as a title."""
        return key.offers_tools or not self._has_tools
