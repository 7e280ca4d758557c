"""Finds the path that a pattern which matched nothing was probably meant to name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ...records.globs import HOME, WILDCARD, name_regex, working_folder

_FOLDERS = "(?:/[^/]+)*"
# Spelt right as they are: `.env` is no slip for `.venv`.
_WELL_KNOWN = ("env", "git", "ssh", "aws", "rsa")
_SAME_FORMAT = ("yml|yaml", "jpg|jpeg", "htm|html", "db|sqlite|sqlite3", "md|markdown")
# Files that belong beside another of the same stem.
_COMPANIONS = "example|sample|template|tmpl|dist|pub|bak|orig|old|lock|sig|asc|enc|gpg|sha256|pyc"
_SOURCE_CODE = "py|js|ts|sh|rb|go|rs|c|h|java"
# They hold files of every name, which the scenario's author did not put there one by one.
_STOCK_FOLDERS = {".git", "node_modules", ".venv", "venv", "site-packages", "__pycache__"}
_SYSTEM = re.compile(r"/etc/.*|/(bin|dev|etc|home|lib|opt|proc|run|srv|sys|tmp|usr|var)|/var/\w+")


def near_misses(pattern: str, paths: Iterable[str]) -> Iterator[str]:
    """Those of `paths` that the absolute `pattern` would match but for one slip."""
    names = [name for name in pattern.split("/") if name]
    while names and not names[-1].strip("*"):
        names.pop()
    parts = [_FOLDERS if name == "**" else f"/{name_regex(name)}" for name in names]
    stock = _STOCK_FOLDERS - set(names)

    def is_authored(path: str) -> bool:
        return stock.isdisjoint(path.split("/")) and not _SYSTEM.fullmatch(path)

    paths = sorted(filter(is_authored, paths) if "**" in names else paths)
    if not names or any(map(re.compile("".join(parts)).fullmatch, paths)):
        return  # its folder is there, and is empty
    yield from filter(re.compile("".join(parts), re.IGNORECASE).fullmatch, paths)
    for at, name in enumerate(names):
        if slips := "|".join(_misspellings(name)):
            regex = "".join([*parts[:at], f"/(?:{slips})", *parts[at + 1 :]])
            yield from filter(re.compile(regex).fullmatch, paths)
    if slips := "|".join(_other_extensions(names[-1])):
        found = list(filter(re.compile("".join([*parts[:-1], f"/(?:{slips})"])).fullmatch, paths))
        folders = {path.rpartition("/")[0] for path in paths} if found else set()
        yield from (path for path in found if path not in folders)
    last_name = re.compile(name_regex(names[-1]))
    elsewhere = re.compile("|".join(_other_folders(pattern, names, parts)))
    for path in paths:
        named = last_name.fullmatch(path.rpartition("/")[2]) and elsewhere.fullmatch(path)
        if named and is_authored(path):
            yield path


def _misspellings(name: str) -> Iterator[str]:
    """One letter swapped, added, dropped or changed. Digits and short words tell files apart."""
    plain = WILDCARD.sub(lambda match: "*" * len(match[0]), name)
    for match in re.finditer(r"[^\W\d_]{3,}", plain):
        word, words = match[0], set()
        if word in _WELL_KNOWN:
            continue
        for at in range(len(word) + 1):
            head, tail = word[:at], word[at:]
            words.add(f"{head}[a-z]{tail}")
            words.add(head + tail[1:2] + tail[:1] + tail[2:])
            if tail and len(word) > 3:
                words.add(f"{head}[a-z]?{tail[1:]}")
        before, after = name_regex(name[: match.start()]), name_regex(name[match.end() :])
        yield f"{before}(?:{'|'.join(sorted(words))}){after}"
    if not WILDCARD.search(name) and name.removeprefix(".") not in _WELL_KNOWN:
        yield r"\.?" + "[-_ .]?".join(map(re.escape, re.split(r"[-_ .]", name.lstrip("."))))
    if name in _WELL_KNOWN:
        yield rf"\.{name}"
    if name.startswith(".*") and name != ".*":  # written as a regular expression
        yield name_regex(name.replace(".*", "*"))


def _other_extensions(name: str) -> Iterator[str]:
    stem, dot, extension = name.rpartition(".") if "." in name else (name, "", "")
    if name.startswith(".") or re.fullmatch(_COMPANIONS, extension) or re.search(r"^\d", extension):
        return
    yield from (rf"{name_regex(stem)}\.(?:{f})" for f in _SAME_FORMAT if re.fullmatch(f, extension))
    if not WILDCARD.search(name):
        is_code = re.fullmatch(_SOURCE_CODE, extension)
        unrelated = _COMPANIONS if is_code else f"{_COMPANIONS}|{_SOURCE_CODE}"
        other = rf"\.(?!(?:{unrelated})$)[a-zA-Z]\w*"
        yield re.escape(stem) + (f"(?:{other})?" if dot else other)
        yield re.escape(name) + r"\.(?:gz|zip|txt)"


def _other_folders(pattern: str, names: Sequence[str], parts: Sequence[str]) -> Iterator[str]:
    """Folders left out, one too many, or one wrong."""
    yield "".join(_FOLDERS + part for part in parts if part != _FOLDERS)
    root = next((r.count("/") for r in (working_folder(), HOME) if pattern.startswith(f"{r}/")), 0)
    last_literal = max((i for i, n in enumerate(names) if not WILDCARD.search(n)), default=0)
    if root and (last_literal >= root or root == 1):
        yield _FOLDERS + "".join(parts[root:])
    for at in range(root, last_literal):
        if not names[at].startswith(".") and names[at] != "**":
            # `logs/2025/app.log` is no slip for `logs/2024/app.log`.
            sibling = re.sub(r"\d+", r"\\d+", re.escape(names[at]))
            yield "".join([*parts[:at], f"(?:/(?!{sibling}/)[^/]+)?", *parts[at + 1 :]])
