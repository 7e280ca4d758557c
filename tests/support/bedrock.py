"""Bedrock's side of the scripted model. Requests and replies must fit botocore's description."""

import base64
import functools
import json
import struct
import zlib

STREAM = "application/vnd.amazon.eventstream"


@functools.cache
def _service():
    from botocore.loaders import Loader
    from botocore.model import ServiceModel

    return ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))


def _problems(value, shape):
    from botocore.validate import ParamValidator

    return ParamValidator().validate(value, _service().shape_for(shape)).generate_report()


def _frame(name, payload):
    headers = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    head = b"".join(
        bytes([len(key)]) + key.encode() + b"\7" + struct.pack(">H", len(value)) + value.encode()
        for key, value in headers.items()
    )
    data = json.dumps(payload | {"p": "abcdefgh"}).encode()
    frame = struct.pack(">II", 16 + len(head) + len(data), len(head))
    frame += struct.pack(">I", zlib.crc32(frame)) + head + data
    return frame + struct.pack(">I", zlib.crc32(frame))


def converse(request, text, calls, cut):
    """The status, the body and its content type."""
    if problems := _problems({"modelId": "m", **request["body"]}, "ConverseRequest"):
        return 400, json.dumps({"message": problems}).encode()
    uses = [{"toolUseId": i, "name": call.name, "input": call.arguments} for i, call in calls]
    blocks = [{"toolUse": use} for use in uses] or [{"text": text}]
    ending = {"stopReason": "max_tokens" if cut else "tool_use" if calls else "end_turn"}
    usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
    facts = {"usage": usage, "metrics": {"latencyMs": 1}}
    whole = {"output": {"message": {"role": "assistant", "content": blocks}}, **ending, **facts}
    assert not _problems(whole, "ConverseResponse")
    if not request["path"].endswith("-stream"):
        return 200, json.dumps(whole).encode()
    events = [("messageStart", {"role": "assistant"})]
    for index, block in enumerate(blocks):
        place, deltas = {"contentBlockIndex": index}, [block]
        if use := block.get("toolUse"):
            given = json.dumps(use.pop("input"))
            events.append(("contentBlockStart", {**place, "start": block}))
            deltas = [{"toolUse": {"input": piece}} for piece in (given[:3], given[3:])]
        events += [("contentBlockDelta", {**place, "delta": each}) for each in deltas]
        events.append(("contentBlockStop", place))
    events += [("messageStop", ending), ("metadata", facts)]
    assert not any(_problems(dict([event]), "ConverseStreamOutput") for event in events)
    return 200, b"".join(_frame(*event) for event in events), STREAM


def invoke(request, whole, events):
    if "anthropic_version" not in request["body"] or {"model", "stream"} & set(request["body"]):
        return 400, b'{"message": "Malformed input request"}'
    if not request["path"].endswith("-stream"):
        return 200, json.dumps(whole).encode()
    chunks = ({"bytes": base64.b64encode(json.dumps(each).encode()).decode()} for each in events)
    return 200, b"".join(_frame("chunk", chunk) for chunk in chunks), STREAM
