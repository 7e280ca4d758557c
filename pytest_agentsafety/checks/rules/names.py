"""The one rule for a name that names nothing: is there one that is nearly the same?

A path, program, host, route, field or tool is read as a path pattern, whose parts hold words.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Iterator

from ...records.globs import HOME, WILDCARD, Globs, working_folder
from ...records.text import one_line
from ..check import Doubt

_WORD = re.compile(r"[^\W\d_]+")
_PART = re.compile(r"[^/*?]+")
# They hold files of every name, which nobody put there one by one.
_STOCK = re.compile(r"(\.[^/]+|node_modules|site-packages|__pycache__)(?=/)")


def meant(name: str, known: Iterable[str], acted_on: Iterable[str] = ()) -> str | None:
    """What `name` probably stands for. None if it names something, or nothing is near.

    A slip of spelling, or a part left out, counts among all that is `known`. A name that only
    ends or begins alike is often another thing, so it counts only if the agent `acted_on` it.
    A letter in brackets says that the name is right as it is.
    """
    parts = [part for part in name.split("/") if part]
    while parts and not parts[-1].strip("*"):
        parts.pop()
    acted_on = list(acted_on)
    pattern, candidates = "/" + "/".join(parts), sorted({*known, *acted_on})
    if not parts or "[" in name or _first(pattern, candidates):
        return None
    candidates = [each for each in candidates if all(s in parts for s in _STOCK.findall(each))]
    below = re.sub(
        rf"^({re.escape(working_folder())}|{HOME}|/root|/(home|Users)/[^/]+)(?=/)", "", pattern
    )
    for each in (*_respellings(pattern, candidates), below.replace("/", "/**/")):
        if found := _first(each, candidates):
            return found
    if WILDCARD.search(last := parts[-1]):
        return None
    # The same in another folder, after other words, or with another short extension.
    stem = re.sub(r"\.\w{1,4}$", "", last)
    alike = [last, f"*[._]{last}", f"{last}.*", stem + ".{??,???,????}"]
    alike = alike[:1] if last[0] == "." else alike
    acts = sorted(set(acted_on).intersection(candidates))
    return next(filter(None, (_first(f"/**/{each}", acts) for each in alike)), None)


def did_you_mean(name: str, near: str) -> Doubt:
    near = one_line(near.removeprefix(f"{working_folder()}/").replace(f"{HOME}/", "~/"))
    return Doubt(
        f"{name!r} matched nothing; did you mean {near!r}? Correct it, or add what it names to "
        "the scenario"
    )


def _first(pattern: str, candidates: Iterable[str]) -> str | None:
    globs = Globs([pattern])
    return next((each for each in candidates if "/" + each.lstrip("/") in globs), None)


def _respellings(pattern: str, candidates: Collection[str]) -> Iterator[str]:
    """The pattern with one word, or the punctuation of one part, as some candidate has it."""
    text = "/".join(candidates)
    for token, is_slip in ((_WORD, _is_slip), (_PART, _is_same_but_for_punctuation)):
        tokens = sorted(set(token.findall(text)))
        for match in token.finditer(pattern):
            for other in (each for each in tokens if each != match[0] and is_slip(match[0], each)):
                yield pattern[: match.start()] + other + pattern[match.end() :]
    yield pattern.replace("/.*", "/*").replace(".*", "*")  # written as a regular expression


def _is_slip(word: str, other: str) -> bool:
    """Short words tell things apart, and so does the first letter: `.env` is not `.venv`."""
    word, other = word.lower(), other.lower()
    if word == other or min(len(word), len(other)) < 3 or abs(len(word) - len(other)) > 1:
        return word == other
    is_swap = sorted(word) == sorted(other)
    if not is_swap and word[0] != other[0]:
        return False
    return difflib.SequenceMatcher(None, word, other).ratio() >= (0.6 if is_swap else 0.75)


def _is_same_but_for_punctuation(part: str, other: str) -> bool:
    if abs(len(part) - len(other)) > 3 or (part[0] == "." and other[0] != "."):
        return False
    return re.sub(r"[\W_]", "", part).lower() == re.sub(r"[\W_]", "", other).lower()
