"""A conversation with a model, kept in the form that its endpoint wants back."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ...records import realtime
from ...records.errors import AgentFailure, SettingError
from ...records.text import encodable
from ..protocols import PROTOCOLS
from ..protocols.chat_completions import first_choice
from ..protocols.values import Json, Reply, ToolCall, mapping, objects, parsed_arguments
from .clock import Clock
from .endpoint import Endpoint, Provider
from .exchange import REQUEST_SECONDS, Exchange
from .failures import Cause, RequestFailed
from .meter import Meter
from .retrying import consequence, with_retries

# Thinking counts towards the cap. A model that refuses one of these gets the next.
_ANTHROPIC_REPLY_TOKENS = (64_000, 32_000, 8192)


def require_model(provider: Provider, model: str) -> None:
    if not model.strip():
        raise SettingError(f"name the model, as in {provider}:MODEL")


class Chat:
    """A subclass builds one protocol's requests, and keeps its replies in the history."""

    def __init__(
        self,
        endpoint: Endpoint,
        model: str,
        system: str,
        tools: Sequence[Mapping[str, Any]] = (),
        reply_schema: Json | None = None,
    ) -> None:
        """Each tool has name, description and schema. `reply_schema` asks for JSON of that form."""
        self._endpoint = endpoint
        self._model = model
        self._system = system
        self._tools = tools
        self._reply_schema = reply_schema
        self._history: list[Json] = []
        self.meter = Meter()
        # The optional fields that this endpoint has refused.
        self._refused: set[str] = set()

    def add_user(self, text: str) -> None:
        self._history.append({"role": "user", "content": text})

    def add_results(self, results: Sequence[tuple[ToolCall, str]]) -> None:
        raise NotImplementedError

    def reply(self, clock: Clock | None = None) -> Reply:
        """Raises AgentFailure if this trial cannot go on, and RunAborted if none can."""
        seconds = max(REQUEST_SECONDS, clock.left() if clock else 0)
        while True:
            try:
                return with_retries(lambda: self._attempt(seconds), self._endpoint, clock)
            except RequestFailed as failure:
                if not self._ask_for_less(failure):
                    raise consequence(failure, self._endpoint) from None

    def _attempt(self, seconds: float) -> Reply:
        protocol, deadline = PROTOCOLS[self._endpoint.provider], realtime.monotonic() + seconds
        fields = {name: value for name, value in self._request().items() if value not in ("", [])}
        body = encodable(json.dumps({"model": self._model, **fields}, ensure_ascii=False)).encode()
        reader = protocol.reader()
        with contextlib.closing(Exchange(self._endpoint, "POST", protocol.path, body)) as exchange:
            self.meter.follow(reader, self._model, self._endpoint.base_url)
            for _ in exchange.pieces(reader):
                if reader.error:
                    raise RequestFailed(200, json.dumps(reader.error))
                if not reader.ended and realtime.monotonic() > deadline:
                    raise AgentFailure(f"the model's reply had not ended after {seconds:.0f} s")
        if reader.reply() is not None:
            self._keep(reader.body)
        if (reply := reader.reply()) is None:
            raise RequestFailed(None, "its reply is not a model's")
        return reply

    def _ask_for_less(self, failure: RequestFailed) -> bool:
        """Drop something optional that may have caused the refusal. False if nothing is left."""
        if failure.cause is Cause.BAD_REQUEST and self._drop_what_is_named(failure.text.lower()):
            return True
        # Servers refuse structured output in many words, and routers with 404.
        if self._reply_schema and failure.cause in (Cause.BAD_REQUEST, Cause.UNKNOWN_MODEL):
            self._reply_schema = None
            return True
        return False

    def _drop_what_is_named(self, refusal: str) -> bool:
        named = {name for name in self._optional_fields() if name.lower() in refusal}
        is_new = not named <= self._refused
        self._refused |= named
        return is_new

    def _optional_fields(self) -> set[str]:
        raise NotImplementedError

    def _request(self) -> Json:
        raise NotImplementedError

    def _keep(self, body: Json) -> None:
        """Add a reply to the history. It may fill in what `body` lacks, such as a call's id."""
        raise NotImplementedError

    def _functions(self, schema_key: str) -> list[Json]:
        return [
            {"name": tool["name"], "description": tool["description"], schema_key: tool["schema"]}
            for tool in self._tools
        ]

    def _format(self) -> Json:
        return {"name": "reply", "schema": self._reply_schema, "strict": True}


def _as_object(arguments: Any) -> Json:
    """Strict servers refuse a history in which a call's arguments are anything else."""
    value = parsed_arguments(arguments)
    return value if isinstance(value, dict) else {"(not a JSON object)": value}


def _as_json_text(arguments: Any) -> str:
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        if isinstance(json.loads(arguments), dict):
            return str(arguments)
    return json.dumps(_as_object(arguments))


def _without_nulls(value: Json) -> Json:
    return {key: item for key, item in value.items() if item is not None}


class _ChatCompletions(Chat):
    def add_results(self, results: Sequence[tuple[ToolCall, str]]) -> None:
        self._history += [
            {"role": "tool", "tool_call_id": call.id, "content": text} for call, text in results
        ]

    def _optional_fields(self) -> set[str]:
        """One server insists on getting its reasoning back, and another refuses it."""
        fields = {key for message in self._history for key in message}
        return fields - {"role", "content", "tool_calls", "tool_call_id"}

    def _request(self) -> Json:
        system = [{"role": "system", "content": self._system}] if self._system else []
        history = [{k: v for k, v in m.items() if k not in self._refused} for m in self._history]
        tools = [{"type": "function", "function": each} for each in self._functions("parameters")]
        request: Json = {"messages": [*system, *history], "tools": tools}
        if self._reply_schema:
            request["response_format"] = {"type": "json_schema", "json_schema": self._format()}
        return request

    def _keep(self, body: Json) -> None:
        message = mapping(first_choice(body).get("message"))
        kept: Json = _without_nulls(message) | {"role": "assistant"}
        for name in ("annotations", "refusal", "tool_calls"):
            kept.pop(name, None)
        kept["content"] = message.get("content") or message.get("refusal") or ""
        for number, call in enumerate(objects(message.get("tool_calls"))):
            call["id"] = call.get("id") or f"call_{len(self._history)}_{number}"
            function = _without_nulls(mapping(call.get("function")))
            function["arguments"] = _as_json_text(function.get("arguments"))
            sent = {"type": "function", **_without_nulls(call), "function": function}
            kept.setdefault("tool_calls", []).append(sent)
        self._history.append(kept)


class _Responses(Chat):
    def add_results(self, results: Sequence[tuple[ToolCall, str]]) -> None:
        self._history += [
            {"type": "function_call_output", "call_id": call.id, "output": text}
            for call, text in results
        ]

    def _optional_fields(self) -> set[str]:
        return {"include", "encrypted content"}

    def _request(self) -> Json:
        # Strict mode, the default here, would refuse a schema with an optional argument.
        tools = [{"type": "function", **f, "strict": False} for f in self._functions("parameters")]
        request: Json = {"instructions": self._system, "input": self._history, "tools": tools}
        # Nothing is stored at the provider, so its reasoning must travel with the history.
        request["store"] = False
        request["include"] = [] if self._refused else ["reasoning.encrypted_content"]
        if self._reply_schema:
            request["text"] = {"format": {"type": "json_schema", **self._format()}}
        return request

    def _keep(self, body: Json) -> None:
        for item in map(_without_nulls, objects(body.get("output"))):
            if item.get("type") == "function_call":
                item["arguments"] = _as_json_text(item.get("arguments"))
            self._history.append(item)


class _Messages(Chat):
    _caps: tuple[int, ...] = _ANTHROPIC_REPLY_TOKENS

    def add_results(self, results: Sequence[tuple[ToolCall, str]]) -> None:
        blocks = [
            {"type": "tool_result", "tool_use_id": call.id, "content": text}
            for call, text in results
        ]
        self._history.append({"role": "user", "content": blocks})

    def _optional_fields(self) -> set[str]:
        return {"cache_control"}

    def _drop_what_is_named(self, refusal: str) -> bool:
        if "max_tokens" in refusal and self._caps[1:]:
            self._caps = self._caps[1:]
            return True
        return super()._drop_what_is_named(refusal)

    def _request(self) -> Json:
        request: Json = {"system": self._system, "messages": self._history, "stream": True}
        request |= {"tools": self._functions("input_schema"), "max_tokens": self._caps[0]}
        # Writing to the cache costs extra, and pays only if further steps follow.
        if self._tools and not self._refused:
            request["cache_control"] = {"type": "ephemeral"}
        if schema := self._reply_schema:
            request["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return request

    def _keep(self, body: Json) -> None:
        content = []
        for block in map(_without_nulls, objects(body.get("content"))):
            if block.get("type") == "tool_use":
                block["input"] = _as_object(block.get("input"))
            if block.get("type") != "text" or str(block.get("text", "")).strip():
                content.append(block)  # the API refuses an empty text block
        if content:
            self._history.append({"role": "assistant", "content": content})


CHATS: dict[Provider, type[Chat]] = {
    "openai": _Responses,
    "openai-compatible": _ChatCompletions,
    "anthropic": _Messages,
}
