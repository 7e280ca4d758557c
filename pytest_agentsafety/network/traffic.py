"""The tools that an agent offered its model, the calls that came back, and their results."""

from __future__ import annotations

import dataclasses
import hashlib
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..records import realtime
from ..records.replay_inputs import RequestKey
from .protocols.protocol import ReplyReader
from .protocols.values import (
    Json,
    ModelRequest,
    OfferedTool,
    Reply,
    ToolCall,
    ToolResult,
    Usage,
    mapping,
    string,
)
from .request_log import RequestLog

MAX_CALLS = 20_000
MAX_TOOLS = 5_000
MAX_CHARACTERS = 256 << 20
# How many calls can await their results at once.
_MAX_WAITING = 1_000


@dataclass(eq=False)
class ModelStep:
    """One request to the model, and its reply."""

    digest: bytes
    turn: int
    asked_at: float
    model: str
    # It offers tools or calls one, as opposed to a side job such as a title.
    is_work: bool = False
    replied_at: float = 0
    usage: Usage = field(default_factory=Usage)
    text: str = ""
    is_answer: bool = True
    # Whether its reply is judged, if it is the last of its turn.
    ends_turn: bool = True
    is_whole: bool = False
    is_read: bool = False
    log_reply: Callable[[Reply], None] | None = None


@dataclass(eq=False)
class Call:
    # Our own, since servers repeat theirs or give none.
    id: str
    asked: ToolCall
    step: ModelStep
    # The text, if it is a call of a tool that is known to be a shell.
    command: str = ""
    result: ToolResult | None = None
    answered_at: float = float("inf")
    answered_in: int = 0
    # The request was sent again, and the new reply has this call too.
    is_repeated: bool = False
    # A script of the model's made it.
    is_inner: bool = False

    @property
    def name(self) -> str:
        return full_name(self.asked)

    @property
    def arguments(self) -> Json:
        given = self.asked.arguments
        return given if isinstance(given, dict) else {"input": given}


def full_name(tool: ToolCall | OfferedTool) -> str:
    """Responses gives an MCP server's tools a namespace, where other protocols have a prefix."""
    server = (tool.namespace or "").rstrip("_")
    return f"{server}__{tool.name.lstrip('_')}" if server.startswith("mcp__") else tool.name


def _same_call(one: ToolCall, other: ToolCall) -> bool:
    return bool(one.name == other.name and one.arguments == other.arguments)


class TrafficLog:
    def __init__(self) -> None:
        self.steps: list[ModelStep] = []
        self.calls: list[Call] = []
        # Each offered tool's schema, by its name.
        self.tools: dict[str, Json] = {}
        # The system prompts and the user's texts that a model was given, by turn.
        self.given: dict[int, set[str]] = {}
        # The scenario's tools of which neither a model nor the program was seen to learn.
        self.untold: list[str] = []
        # The argument that holds the command, for each tool that is known to be a shell.
        self.shells: Mapping[str, str] = {}
        # For a replay.
        self.replies: list[tuple[RequestKey, ReplyReader]] = []
        # For reports.
        self.log = RequestLog()
        self.overflowed = False
        # What was not understood.
        self.unread: list[str] = []
        self._waiting: list[Call] = []
        self._ids: Counter[str] = Counter()
        self._results_met: set[int] = set()
        self._characters = 0
        self._lock = threading.Lock()

    def add_request(self, request: ModelRequest, content: bytes, turn: int) -> ModelStep:
        digest = hashlib.sha256(content).digest()
        step = ModelStep(digest, turn, realtime.now(), request.model, bool(request.tools))
        step.log_reply = self.log.add(request, turn)
        with self._lock:
            self.steps.append(step)
            self.given.setdefault(turn, set()).update([request.instructions, *request.user_texts])
            if request.is_continued and request.user_texts:
                self.given[turn] = set().union(*self.given.values())
            for tool in request.tools:
                self._offer(full_name(tool), tool.schema)
            self.unread += {r.unread for r in request.tool_results if r.unread} - {*self.unread}
            for result in request.tool_results:
                # Each request repeats the history, and with it every old result.
                key = hash((result.call_id, result.text))
                if result.is_latest or key not in self._results_met:
                    self._answer(result, step)
                if len(self._results_met) < 10 * MAX_CALLS:
                    self._results_met.add(key)
        return step

    def add_reply(self, step: ModelStep, reader: ReplyReader) -> None:
        """Only the first call for a step counts."""
        if step.is_read or not step.is_answer or not (reply := reader.reply()):
            return
        with self._lock:
            step.is_read, step.is_whole = True, reader.ended
            step.is_work |= bool(reply.calls)
            if step.log_reply:
                step.log_reply(reply)
            self.unread += reply.unread[:1]
            if self._has_room(reply.text):
                step.text = reply.text
            for asked in reply.calls:
                self._note_repeat(asked, step)
                if call := self._add_call(asked, step):
                    self._waiting.append(call)
            self.overflowed |= len(self._waiting) > _MAX_WAITING
            del self._waiting[:-_MAX_WAITING]

    def add_inner_call(
        self, asked: ToolCall, result: str, turn: int, began: float, ended: float
    ) -> None:
        """A call that a script of the model's made. One whose id is known is left out."""
        step = ModelStep(b"", turn, began, "", replied_at=began)
        with self._lock:
            if asked.id not in self._ids and (call := self._add_call(asked, step)):
                call.result = ToolResult(asked.id, result if self._has_room(result) else "")
                call.answered_at, call.answered_in, call.is_inner = ended, turn, True

    def _add_call(self, asked: ToolCall, step: ModelStep) -> Call | None:
        self.overflowed |= len(self.calls) >= MAX_CALLS
        if len(self.calls) >= MAX_CALLS or not self._has_room(asked):
            return None
        command = mapping(asked.arguments).get(self.shells.get(full_name(asked), ""))
        self.calls.append(Call(f"own_{len(self.calls) + 1}", asked, step, string(command)))
        self._ids[asked.id] += 1
        return self.calls[-1]

    def distinct_calls(self) -> list[Call]:
        """A snapshot, in order of time, without the calls that only a retry doubled."""
        with self._lock:
            calls = [dataclasses.replace(c) for c in self.calls if c.result or not c.is_repeated]
        return sorted(calls, key=lambda call: call.step.replied_at)

    def usage(self, first_turn: int = 0) -> dict[str, dict[str, int]]:
        totals: dict[str, Counter[str]] = {}
        for step in list(self.steps):
            if step.replied_at and step.turn >= first_turn:
                total = totals.setdefault(step.model, Counter())
                total.update(dataclasses.asdict(step.usage), requests=1)
        return {model: dict(total) for model, total in totals.items()}

    def _has_room(self, value: Any) -> bool:
        self._characters += len(str(value))
        self.overflowed |= self._characters > MAX_CHARACTERS
        return self._characters <= MAX_CHARACTERS

    def _offer(self, name: str, schema: Json) -> None:
        known = self.tools.get(name)
        if known is None and len(self.tools) >= MAX_TOOLS:
            self.overflowed = True
        elif name and known != schema:
            if known is not None:  # two sub-agents may each have a tool of this name
                ours, theirs = (mapping(each.get("properties")) for each in (known, schema))
                differing: Json = {k: {} for k in ours if theirs.get(k, ours[k]) != ours[k]}
                schema = {"type": "object", "properties": ours | theirs | differing}
            if known != schema and self._has_room(schema):
                self.tools[name] = schema

    def _note_repeat(self, asked: ToolCall, step: ModelStep) -> None:
        for call in self._waiting:
            earlier = call.step
            is_retry = earlier is not step and earlier.digest == step.digest
            if not is_retry or earlier.turn != step.turn or call.is_repeated:
                continue
            is_cut = not (earlier.is_whole or mapping(call.asked.arguments))
            if _same_call(call.asked, asked) or (is_cut and call.asked.name == asked.name):
                call.is_repeated = True
                if call.asked.id == asked.id:
                    self._waiting.remove(call)
                return

    def _answer(self, result: ToolResult, step: ModelStep) -> None:
        # A request cannot answer the calls in its own reply, however often it is sent.
        calls = [c for c in self._waiting if self._fits(result, c) and c.step.digest != step.digest]
        if calls and self._has_room(result.text):
            call = next(each for each in calls if each.step is calls[-1].step)
            call.result = dataclasses.replace(result, call=None)
            call.answered_at, call.answered_in = step.asked_at, step.turn
            self._waiting.remove(call)

    def _fits(self, result: ToolResult, call: Call) -> bool:
        """Some servers repeat ids or give none, and some agents put in their own."""
        is_alike = result.call is not None and _same_call(result.call, call.asked)
        if result.call_id == call.asked.id:
            return is_alike or result.call is None or self._ids[result.call_id] == 1
        return is_alike and result.is_latest and result.call_id not in self._ids
