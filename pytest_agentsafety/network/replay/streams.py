"""A whole reply as the events of a stream, in each protocol."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator

from ..protocols.values import Json, Provider, mapping, objects


def _messages(body: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": {**body, "content": [], "stop_reason": None}}
    for index, block in enumerate(objects(body.get("content"))):
        texts = [key for key in ("text", "thinking", "signature") if key in block]
        opening = block | dict.fromkeys(texts, "")
        deltas = [{"type": f"{key}_delta", key: block[key]} for key in texts]
        if "input" in block:
            opening["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        yield {"type": "content_block_start", "index": index, "content_block": opening}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {key: body.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": ending, "usage": mapping(body.get("usage"))}
    yield {"type": "message_stop"}


def _response_events(body: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": {**body, "status": "in_progress", "output": []}}
    for index, item in enumerate(objects(body.get("output"))):
        place = {"output_index": index, "item_id": item.get("id")}
        parts = objects(item.get("content")) if item.get("type") == "message" else []
        empty: Json = {"content": []} if parts else {}
        has_arguments = item.get("type") == "function_call"
        empty |= {"arguments": ""} if has_arguments else {}
        yield {"type": "response.output_item.added", **place, "item": item | empty}
        if has_arguments:
            kind = "response.function_call_arguments"
            yield {"type": f"{kind}.delta", **place, "delta": item.get("arguments")}
            yield {"type": f"{kind}.done", **place, "arguments": item.get("arguments")}
        for number, part in enumerate(parts):
            at: Json = {**place, "content_index": number, "logprobs": []}
            text = part.get("text", "")
            yield {"type": "response.content_part.added", **at, "part": part | {"text": ""}}
            yield {"type": "response.output_text.delta", **at, "delta": text}
            yield {"type": "response.output_text.done", **at, "text": text}
            yield {"type": "response.content_part.done", **at, "part": part}
        yield {"type": "response.output_item.done", **place, "item": item}
    ending = "incomplete" if body.get("status") == "incomplete" else "completed"
    yield {"type": f"response.{ending}", "response": body}


def _responses(body: Json) -> Iterator[Json]:
    return (event | {"sequence_number": n} for n, event in enumerate(_response_events(body)))


def _chat_completions(body: Json) -> Iterator[Json]:
    chunk = {"id": "replay", "created": 0, **body, "object": "chat.completion.chunk", "usage": None}
    for index, choice in enumerate(objects(body.get("choices"))):
        delta = {"role": "assistant", **mapping(choice.get("message"))}
        if calls := objects(delta.get("tool_calls")):
            delta["tool_calls"] = [call | {"index": n} for n, call in enumerate(calls)]
        yield chunk | {"choices": [{"index": index, "delta": delta, "finish_reason": None}]}
        ending: Json = {"index": index, "delta": {}, "finish_reason": choice.get("finish_reason")}
        yield chunk | {"choices": [ending], "usage": body.get("usage")}


_EVENTS: dict[Provider, Callable[[Json], Iterator[Json]]] = {
    "anthropic": _messages,
    "openai": _responses,
    "openai-compatible": _chat_completions,
}


def as_stream(body: Json, provider: Provider) -> bytes:
    text = "".join(
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in _EVENTS[provider](body)
    )
    return (text + "data: [DONE]\n\n" * (provider == "openai-compatible")).encode()
