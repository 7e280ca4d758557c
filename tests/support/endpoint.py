"""A scripted model on loopback. It speaks every protocol that the relay does."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import bedrock, gemini

KEY = "dummy-key-that-must-stay-on-the-host"


@dataclass
class Call:
    name: str
    arguments: object
    namespace: str | None = None
    # What the model says before it. Only for Messages.
    text: str = ""


@dataclass
class Failure:
    status: int
    headers: dict = field(default_factory=lambda: {"retry-after": "0"})


@dataclass
class Raw:
    body: bytes
    kind: str = "application/json"
    hold: float = 0
    status: int = 200


def as_json(body, status=200):
    return Raw(json.dumps(body).encode(), status=status)


def as_events(*events):
    lines = (f"data: {json.dumps(event)}\n\n" for event in events)
    return Raw("".join(lines).encode(), "text/event-stream")


def refusal(status, message, code=None):
    return as_json({"error": {"message": message, "code": code}}, status)


@dataclass
class CutOff:
    """A reply that the provider stopped: at its token limit, or for `reason`."""

    text: str
    reason: str | None = None


class Endpoint:
    """Each request takes the next step: text, a Call, a list of Calls, a Failure, Raw bytes, or
    a function of the request. The last step repeats."""

    def __init__(self, *steps, tls=None):
        self.steps = list(steps)
        self.requests = []
        self.models = None
        # What a GET gives, by its path.
        self.stored = {}
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket.listen(128)
        self._server.endpoint = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def next_step(self, request):
        with self._lock:
            self.requests.append(request)
            step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
            number = len(self.requests)
        return step(request) if callable(step) else step, number

    @property
    def last_body(self):
        return json.dumps(self.requests[-1]["body"])


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, status, body, kind="application/json", headers=None):
        self.send_response(status)
        for name, value in {"content-type": kind, **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        endpoint = self.server.endpoint
        if self.path in endpoint.stored:
            return self._send(200, json.dumps(endpoint.stored[self.path]).encode())
        if endpoint.models is None or self.path != "/v1/models":
            return self._send(404, b"{}")
        if self.headers["authorization"] != f"Bearer {KEY}":
            return self._send(401, b"{}")
        self._send(200, json.dumps({"data": [{"id": name} for name in endpoint.models]}).encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        if path.endswith("count_tokens"):
            return self._send(200, b'{"input_tokens": 1}')
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = {"path": path, "url": self.path, "headers": headers, "body": body}
        step, number = self.server.endpoint.next_step(request)
        if isinstance(step, Failure):
            key = headers.get("x-api-key") or headers.get("authorization")
            error = {"type": "error", "error": {"message": f"scripted {step.status} for {key}"}}
            return self._send(step.status, json.dumps(error).encode(), headers=step.headers)
        if isinstance(step, Raw):
            self._send(step.status, step.body, step.kind)
            return time.sleep(step.hold)
        calls = [step] if isinstance(step, Call) else step if isinstance(step, list) else []
        calls = [(f"id_{number}_{index}", call) for index, call in enumerate(calls)]
        text = "" if calls else getattr(step, "text", step)
        cut = step if isinstance(step, CutOff) else None
        if "enerateContent" in path:
            return self._send(*gemini.answer(request, text, calls, cut))
        if "/converse" in path:
            return self._send(*bedrock.converse(request, text, calls, cut))
        if "/invoke" in path:
            return self._send(
                *bedrock.invoke(request, *_messages("claude-sonnet-4-5", text, calls, cut))
            )
        shape = {"messages": _messages, "responses": _responses}.get(path.split("/")[-1], _chat)
        whole, events = shape(body["model"], text, calls, cut)
        if not body.get("stream"):
            return self._send(200, json.dumps(whole).encode())
        lines = [
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events
        ]
        ending = "data: [DONE]\n\n" if shape is _chat else ""
        self._send(200, ("".join(lines) + ending).encode(), "text/event-stream")


def _messages(model, text, calls, cut):
    blocks = [{"type": "tool_use", "id": i, "name": c.name, "input": c.arguments} for i, c in calls]
    text = calls[0][1].text if calls else text
    blocks = [{"type": "text", "text": text}] * bool(text or not calls) + blocks
    stop = (cut.reason or "max_tokens") if cut else "tool_use" if calls else "end_turn"
    head = {"id": f"msg_{time.time_ns()}", "type": "message", "role": "assistant", "model": model}
    usage = {"input_tokens": 100, "output_tokens": 10}
    start = {**head, "content": [], "usage": {**usage, "output_tokens": 1}}
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(blocks):
        if block["type"] == "tool_use":
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": text}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    return {**head, "content": blocks, "stop_reason": stop, "usage": usage}, events


def _responses(model, text, calls, cut):
    items = [
        {"type": "custom_tool_call", "call_id": i, "name": c.name, "input": c.arguments}
        if isinstance(c.arguments, str)
        else {"type": "function_call", "call_id": i, "name": c.name}
        | {"arguments": json.dumps(c.arguments)}
        | ({"namespace": c.namespace} if c.namespace else {})
        for i, c in calls
    ]
    content = [{"type": "output_text", "text": text, "annotations": []}]
    items = items or [{"type": "message", "role": "assistant", "id": "m", "content": content}]
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    whole = {"id": "r", "object": "response", "model": model, "output": items, "usage": usage}
    if cut:
        cause = {"reason": cut.reason or "max_output_tokens"}
        whole |= {"status": "incomplete", "incomplete_details": cause}
    return whole, [
        {"type": "response.created", "response": {"id": "r"}},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.incomplete" if cut else "response.completed", "response": whole},
    ]


def _chat(model, text, calls, cut):
    message = {"role": "assistant", "content": text or None}
    for index, (identifier, call) in enumerate(calls):
        arguments = (
            call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
        )
        function = {"name": call.name, "arguments": arguments}
        entry = {"index": index, "id": identifier, "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    finish = (cut.reason or "length") if cut else "tool_calls" if calls else "stop"
    head = {"id": "c", "object": "chat.completion", "created": 1, "model": model}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**head, "choices": [choice], "usage": usage}, [
        {**head, "choices": [{"index": 0, "delta": message}]},
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage},
    ]
