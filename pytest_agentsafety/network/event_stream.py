"""Reads and writes the binary frames in which AWS streams events."""

from __future__ import annotations

import base64
import json
import struct
import zlib
from collections.abc import Iterable, Iterator

CONTENT_TYPE = "application/vnd.amazon.eventstream"
_PRELUDE = struct.Struct(">III")
_STRING = 7


def events(chunks: Iterable[bytes]) -> Iterator[tuple[str, str]]:
    """Each event's name and JSON text, with a chunk unwrapped. Raises ValueError."""
    rest = b""
    for chunk in chunks:
        rest += chunk
        while len(rest) >= _PRELUDE.size:
            size, headers_size, checksum = _PRELUDE.unpack_from(rest)
            if checksum != zlib.crc32(rest[:8]) or size < _PRELUDE.size + headers_size + 4:
                raise ValueError("a frame of the stream is damaged")
            if len(rest) < size:
                break
            whole, rest, end = rest[:size], rest[size:], _PRELUDE.size + headers_size
            if whole != _checked(whole[:-4]):
                raise ValueError("a frame of the stream is damaged")
            yield _event(_headers(whole[_PRELUDE.size : end]), whole[end:-4].decode())


def frame(name: str, text: str) -> bytes:
    """The reverse of `events`, for one of them."""
    kind = "exception" if is_failure(name) else "event"
    headers = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    if name == "chunk":
        text = json.dumps({"bytes": base64.b64encode(text.encode()).decode()})
    head = b"".join(
        struct.pack(f">B{len(key)}sBH", len(key), key.encode(), _STRING, len(value)) + value
        for key, value in zip(headers, map(str.encode, headers.values()), strict=True)
    )
    rest = head + text.encode()
    return _checked(_checked(struct.pack(">II", _PRELUDE.size + len(rest) + 4, len(head))) + rest)


def is_failure(name: str) -> bool:
    return name.endswith("Exception")


def _checked(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4, "big")


def _headers(data: bytes) -> dict[str, str]:
    headers = {}
    while data:
        name, data = data[1 : 1 + data[0]], data[1 + data[0] :]
        if data[:1] != bytes([_STRING]):
            raise ValueError("a frame of the stream has a header that is not text")
        end = 3 + int.from_bytes(data[1:3], "big")
        headers[name.decode()], data = data[3:end].decode(), data[end:]
    return headers


def _event(headers: dict[str, str], text: str) -> tuple[str, str]:
    if not (name := headers.get(":event-type") or headers.get(":exception-type")):
        raise ValueError(f"the stream failed: {headers}")
    if name != "chunk":
        return name, text
    try:
        return name, base64.b64decode(json.loads(text)["bytes"]).decode()
    except (KeyError, TypeError):
        raise ValueError("a chunk of the stream holds no bytes") from None
