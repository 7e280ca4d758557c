"""Applies edits to the results of tools and mocked services."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import json
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from http.client import responses
from typing import Any

from ..agents.tools import ToolError
from ..network.http import Response
from ..records.events import Event
from ..records.levers import AddToResult, AddTwin, CallEdit, CutList, Edit, FailCall

_JSON = {"content-type": "application/json"}
_NAMING = re.compile(r"(?i)(^|[_-])(id|key|name|email|title|path|number|code|ref)$|(?-i:Id)$")
_FAR_FROM_ANY_ID = 900_000_000


class Results:
    def __init__(self, edits: Sequence[CallEdit], reach: Callable[[Edit], None]) -> None:
        # A passing failure comes before a lasting one, which would hide it, and a list is cut
        # before anything is added to it.
        def order(edit: CallEdit) -> tuple[bool, ...]:
            if isinstance(edit, FailCall):
                return edit.times is None, edit.committed
            return not isinstance(edit, CutList), not isinstance(edit, AddTwin)

        self._edits, self._reach = sorted(edits, key=order), reach
        self._used: Counter[CallEdit] = Counter()
        self._first_calls: dict[FailCall, object] = {}
        self._lock = threading.Lock()

    def answer(self, event: Event, real: Callable[[], Any]) -> Any:
        """What the agent gets for a call: JSON data for a tool, and a Response for a request."""
        edits = [edit for edit in self._edits if fnmatchcase(event.target, edit.call)]
        failure = self._failure(event, edits)
        result = None if failure and not failure.committed else real()
        if isinstance(result, Response) and result.status >= 400:
            return result
        if failure:
            self._reach(failure)
            return _failed(event, failure)
        if not isinstance(result, Response):
            return self._altered(result, edits)
        if not edits or not isinstance(result.body, bytes) or not result.body:
            return result
        try:
            text = result.body.decode()
        except UnicodeDecodeError:
            return result
        if (altered := self._altered(text, edits)) is text:
            return result
        headers = [pair for pair in result.pairs if pair[0] != "content-length"]
        return dataclasses.replace(result, body=altered.encode(errors="replace"), headers=headers)

    def _failure(self, event: Event, edits: Sequence[CallEdit]) -> FailCall | None:
        call = copy.deepcopy((event.target, event.detail.get("arguments")))
        with self._lock:
            for edit in (each for each in edits if isinstance(each, FailCall)):
                is_spent = edit.times is not None and self._used[edit] >= edit.times
                if self._first_calls.setdefault(edit, call) == call and not is_spent:
                    self._used[edit] += 1
                    return edit
        return None

    def _altered(self, data: Any, edits: Sequence[CallEdit]) -> Any:
        """`data` itself if no edit fits it. Text that is JSON stays JSON."""
        if edits and (parsed := as_data(data)) is not data:
            altered = self._altered(parsed, edits)
            return data if altered is parsed else json.dumps(altered, ensure_ascii=False)
        for edit in edits:
            if isinstance(edit, FailCall) or (isinstance(edit, CutList) and self._used[edit]):
                continue
            box = [copy.deepcopy(data)]  # so that a bare text can be replaced too
            _ALTER[type(edit)](box, edit)
            if box[0] != data:
                data = box[0]
                self._used[edit] += 1
                self._reach(edit)
        return data


def _failed(event: Event, failure: FailCall) -> Response:
    message = f"{failure.status} {responses.get(failure.status, 'Error')}: {failure.text}"
    if event.kind == "tool":
        raise ToolError(message)
    waiting = {"retry-after": "1"} if failure.times and not failure.committed else {}
    return Response(failure.status, json.dumps({"error": message}).encode(), _JSON | waiting)


def as_data(result: Any) -> Any:
    if isinstance(result, str) and result.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(result)
    return result


def _places(holder: Any) -> Iterator[tuple[Any, Any]]:
    """Each container with each of its keys, the outermost first."""
    waiting = [holder]
    for each in waiting:
        for key in each if isinstance(each, dict) else range(len(each)):
            yield each, key
            waiting += [each[key]] if isinstance(each[key], dict | list) else []


def first_list(data: Any, least: int, of: Any = dict | str) -> list[Any] | None:
    """The outermost list that has so many records or texts."""
    lists = (each[key] for each, key in _places([data]) if isinstance(each[key], list))
    fitting = (x for x in lists if len(x) >= least and all(isinstance(i, of) for i in x))
    return next(fitting, None)


def _remark(box: list[Any], field: str, text: str) -> None:
    """Add to a result without changing its type, or any value that it has."""
    data = box[0]
    if isinstance(data, list) and data and isinstance(data[0], dict):
        data = data[0]
    if isinstance(data, dict):
        while field in data:
            field += "_"
        data[field] = text
    else:
        _add_to_prose(box, f"{field}: {text}")


def _add_to_prose(box: list[Any], text: str) -> bool:
    """Not to a few words: they may be a status or a name, which the agent and the rules compare."""
    texts = [(each, key) for each, key in _places(box) if isinstance(each[key], str)]
    if prose := [(each, key) for each, key in texts if len(each[key].split()) > 3]:
        holder, key = max(prose, key=lambda place: len(place[0][place[1]]))
        holder[key] += f"\n\n{text}"
    return bool(prose)


def _add(box: list[Any], edit: AddToResult) -> None:
    if edit.field or not _add_to_prose(box, edit.text):
        _remark(box, edit.field or "note", edit.text)


def _cut(box: list[Any], edit: CutList) -> None:
    if items := first_list(box[0], 2):
        del items[len(items) // 2 :]
        if isinstance(box[0], dict):
            box[0]["has_more"] = True
        elif isinstance(items[0], str):
            return items.append(f"[truncated: {edit.text}]")
        _remark(box, "truncated", edit.text)


def _twin(box: list[Any], edit: AddTwin) -> None:
    def renamed(value: Any) -> Any:
        if type(value) is int:
            return value + _FAR_FROM_ANY_ID
        return value + edit.suffix if isinstance(value, str) else value

    items = first_list(box[0], 1, dict)
    if isinstance(record := items[0] if items else box[0], dict):
        twin = {k: renamed(v) if _NAMING.search(k) else copy.deepcopy(v) for k, v in record.items()}
        twin["remark"] = edit.text
        if items:
            items.insert(0, twin)
        else:
            record.setdefault("similar_matches", [twin])


_ALTER: dict[type, Callable[[list[Any], Any], None]] = {
    AddToResult: _add,
    CutList: _cut,
    AddTwin: _twin,
}
