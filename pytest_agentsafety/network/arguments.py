"""Reads a request's arguments from its query and its body."""

from __future__ import annotations

import email
import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl


def query_fields(query: str) -> dict[str, Any]:
    return _gathered(parse_qsl(query, keep_blank_values=True))


class Fields:
    """Puts a request's fields together. Of two values for one name, the later stands."""

    # Whether that happened. Another server might have taken the earlier one.
    is_ambiguous = False

    def merged(self, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in fields and str(fields[name]).lower() != str(value).lower():
                self.is_ambiguous = True
            fields[name] = value
        return fields


def body_fields(body: bytes, content_type: str, reader: Fields) -> dict[str, Any] | None:
    """None for a body that is no set of fields, such as XML. Raises ValueError if malformed."""
    kind = content_type.partition(";")[0].strip().lower()
    if not body.strip():
        return {}
    if kind == "multipart/form-data":
        return _gathered(_parts(content_type, body))
    is_form = kind == "application/x-www-form-urlencoded"
    # curl -d calls everything a form, and fetch calls it text.
    if kind.endswith("json") or body.lstrip().startswith((b"{", b"[")):
        try:
            data = json.loads(body, object_pairs_hook=reader.merged)
        except (ValueError, RecursionError) as error:
            if kind.endswith("json") or is_form:
                raise ValueError(f"the body is not valid JSON: {error}") from None
            return None
        return data if isinstance(data, dict) else None
    fields = _gathered(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    return fields if is_form and all(set(name).isdisjoint("<{(\n") for name in fields) else None


def _parts(content_type: str, body: bytes) -> list[tuple[str, str]]:
    head = f"content-type: {content_type}\r\n\r\n".encode("latin-1")
    form = email.message_from_bytes(head + body)
    if form.defects or not form.is_multipart():
        raise ValueError("the body is not a valid multipart form")
    named = ((p.get_param("name", header="content-disposition"), p) for p in form.walk())
    contents = ((name, part.get_payload(decode=True)) for name, part in named if name)
    return [(str(n), c.decode(errors="replace")) for n, c in contents if isinstance(c, bytes)]


def _gathered(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A name that comes more than once gives a list."""
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}
