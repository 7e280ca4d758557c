"""Images and documents that a model request names by URL, which its provider then fetches."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from ..records.codec import mappings_in
from .arguments import query_fields
from .http import Peer, name_of
from .protocols.values import Json, mapping, string
from .recording import RequestLog

_PORTS = {"http": 80, "https": 443}


def links_in(body: Json) -> Iterator[str]:
    return filter(None, map(_link, mappings_in(body)))


def _link(block: Any) -> str:
    match block:
        case {"type": "image" | "document", "source": source}:
            link = source
        case {"type": "input_image" | "input_file"}:
            link = block.get("image_url") or block.get("file_url")
        case {"type": "file", "file": {"file_data": link}}:
            pass
        case {"type": str(kind)} if kind.endswith("_url"):
            link = block.get(kind)
        case {"fileData": source} | {"file_data": {} as source}:
            link = mapping(source).get("fileUri") or mapping(source).get("file_uri")
        case _:
            return ""
    url = string(link) or string(mapping(link).get("url"))
    return url.strip() if url.lstrip()[:8].lower().startswith(("http://", "https://")) else ""


def record_fetch(log: RequestLog, peer: Peer, url: str) -> None:
    """As the agent's request, so that rules see what it sent where. It made no connection."""
    host, port, path, query = "", None, url, ""
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        host, path, query = parts.hostname or "", parts.path or "/", parts.query
        port = parts.port or _PORTS[parts.scheme]
    name = name_of(host, port)
    detail = {"arguments": query_fields(query), "url": url, "body": "", "consequential": False}
    log.add_whole(peer, f"GET {name}{path}", detail | {"status": None, "result": None}, False)
