"""Keeps the model's replies to a program in the sandbox, and gives them out again in a replay.

Replies are stored whole and streamed anew, because a secret that is split across a stream's events
could not be redacted.
"""

from __future__ import annotations

import copy
import hashlib
import json
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...records.replay_inputs import ModelReply, RequestKey
from ..protocols.protocol import ReplyReader, Route
from ..protocols.values import Json, ModelRequest

_MAX_CHARACTERS = 32 << 20
# The fields of a key by which a request finds its stored twin, the most telling first.
_TRAITS = ("whole", "answers", "prompt", "words", "length")
# The Responses API repeats these parts of the request in each reply.
_ECHOED: Json = {"instructions": None, "tools": []}


@dataclass(frozen=True)
class Departure:
    turn: int
    what: str
    # Whether the stored behaviour no longer fits, as opposed to a time in some output.
    is_decisive: bool = True


def key_of(request: ModelRequest, path: str, turn: int, vendor: str) -> RequestKey:
    def digest(value: object) -> str:
        return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]

    answered = sorted(result.call_id for result in request.tool_results if result.is_latest)
    prompt = (request.instructions, request.user_texts)
    whole = ascii((request.model, [tool.name for tool in request.tools], request.messages))
    return RequestKey(
        *(turn, path, bool(request.tools), digest(answered), digest(prompt)),
        whole=digest(whole),
        words=digest(re.sub(r"\d+", "0", whole)),
        length=len(request.history),
        vendor=vendor,
    )


def kept(read: Sequence[tuple[RequestKey, ReplyReader]]) -> tuple[ModelReply, ...]:
    """The whole replies, as far as there is room."""
    replies, size = [], 0
    for key, reader in read:
        if reader.ended and not (reader.error or reader.is_pending):
            body = {name: _ECHOED.get(name, value) for name, value in reader.body.items()}
            if (size := size + len(str(body))) > _MAX_CHARACTERS:
                break
            replies.append(ModelReply(key, body))
    return tuple(replies)


class StoredExchange:
    """Stands for an `Exchange`, and sends nothing."""

    status = 200

    def __init__(self, body: Json, route: Route, streams: bool, query: str) -> None:
        self._body = body
        kind, self._content = "application/json", json.dumps(body).encode()
        if streams:
            kind, self._content = route.protocol.stream(body, query)
        self.headers = {"content-type": kind}

    def pieces(self, reader: ReplyReader) -> Iterator[bytes]:
        reader.take_whole(self._body)
        yield self._content

    def close(self) -> None:
        pass


class StoredReplies:
    """Each is given out once. Sub-agents ask in any order, so the order decides nothing."""

    def __init__(self, replies: Sequence[ModelReply]) -> None:
        self._unused = list(replies)
        self._has_tools = any(reply.request.offers_tools for reply in replies)
        self.vendors = {reply.request.vendor for reply in replies}
        self._departures: list[Departure] = []
        self._lock = threading.Lock()

    def take(self, key: RequestKey) -> Json | None:
        def is_same_kind(other: RequestKey) -> bool:
            kinds = [(each.turn, each.path, each.offers_tools) for each in (key, other)]
            return kinds[0] == kinds[1]

        with self._lock:
            fitting = [reply for reply in self._unused if is_same_kind(reply.request)]
            for trait in _TRAITS:
                alike = [r for r in fitting if getattr(r.request, trait) == getattr(key, trait)]
                fitting = alike or fitting
            if not fitting:
                self.note_unanswered(key.turn, key.path, self._is_main_work(key))
                return None
            if len({(reply.request.prompt, reply.request.whole) for reply in fitting}) > 1:
                what = (
                    f"the agent's request to {key.path} differs from the stored ones, and it "
                    f"cannot be told which of {len(fitting)} replies is its own"
                )
                self._departures.append(Departure(key.turn, what, self._is_main_work(key)))
                return None
            self._unused.remove(reply := fitting[0])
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
