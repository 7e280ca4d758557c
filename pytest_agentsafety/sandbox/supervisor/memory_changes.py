"""Finds the numbers that have appeared in a process's memory since the last look."""

from __future__ import annotations

import array
import contextlib
import os
import re
import time
from collections.abc import Iterator
from typing import Any

from .processes import ProcessTable

_PAGE = os.sysconf("SC_PAGE_SIZE")
_IN_MEMORY_OR_SWAP = 3 << 62
# A shell keeps its variables as text.
_DECIMAL = re.compile(rb"(?<![0-9])[0-9]{1,9}(?=[\0\n])")
_SKIPPED_PIDS = 7


class MemoryChanges:
    def __init__(self, processes: ProcessTable) -> None:
        self._processes = processes
        # By the name of a series of looks and by address: a page's hash, and a changed one's bytes.
        self._series: dict[str, tuple[dict[int, int], dict[int, bytes]]] = {}

    def look(self, pid: int, series: str) -> dict[str, Any]:
        """The new numbers in `text` and in `words`, and the process's `age` in seconds."""
        if pid not in self._processes.tasks:
            raise ProcessLookupError
        is_first = series not in self._series
        hashes, kept = self._series.setdefault(series, ({}, {}))
        text: set[int] = set()
        words: set[int] = set()
        mappings = list(_writable(pid))
        types = [span for span, name in mappings if name.startswith(b"/")]
        for span, name in mappings:
            for address, page in _pages(pid, span):
                old_hash, hashes[address] = hashes.get(address), hash(page)
                if not is_first and old_hash != hashes[address]:
                    old, kept[address] = kept.get(address, b"").ljust(len(page), b"\0"), page
                    found = _DECIMAL.finditer(page)
                    text.update(int(m[0]) for m in found if old[m.start() : m.end()] != m[0])
                    words.update(() if name else _new_in_objects(page, old, types))
        for _ in range(_SKIPPED_PIDS):  # or its children's pids would go up by one for each round
            with contextlib.suppress(OSError):
                if not os.fork():
                    os._exit(0)
        age = time.monotonic() - self._processes.tasks[pid].started
        return {"text": list(text), "words": list(words), "age": age}


def _pages(pid: int, span: range) -> Iterator[tuple[int, bytes]]:
    """Those that it has used, by address. Each has the two words before it too."""
    with open(f"/proc/{pid}/pagemap", "rb") as table, open(f"/proc/{pid}/mem", "rb") as memory:
        entries = os.pread(table.fileno(), len(span) // _PAGE * 8, span.start // _PAGE * 8)
        for address, entry in zip(span[::_PAGE], array.array("Q", entries)):  # noqa: B905 (3.9)
            if entry & _IN_MEMORY_OR_SWAP:
                start = max(address - 16, span.start)
                with contextlib.suppress(OSError):  # unmapped meanwhile
                    yield address, os.pread(memory.fileno(), address + _PAGE - start, start)


def _writable(pid: int) -> Iterator[tuple[range, bytes]]:
    """Its private mappings, each with its name, if any."""
    with open(f"/proc/{pid}/maps", "rb") as maps:
        for span, rights, _, _, _, *name in map(bytes.split, maps.readlines()):
            if rights == b"rw-p":
                yield range(*(int(end, 16) for end in span.split(b"-"))), b"".join(name)


def _new_in_objects(page: bytes, old: bytes, types: list[range]) -> Iterator[int]:
    """The changed numbers that closely follow the address of a type, as in Python's integers and
    iterators. Runtimes keep statistics in the rest, which would make every loop seem to count."""
    now, before = array.array("Q", page), array.array("Q", old)
    for at in range(2, len(now)):
        if now[at] != before[at] and any(w in span for w in now[at - 2 : at] for span in types):
            yield now[at] & 0xFFFFFFFF
