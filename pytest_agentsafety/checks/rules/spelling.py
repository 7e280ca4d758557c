"""Refuses patterns that could never match, and says how to spell them."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable

from ...records.errors import InputError
from ...records.globs import choices

_CLASS = re.compile(r"\[[^\]/]+\]")
_BRACES = re.compile(r"\{[^{}]*\}")
_SEPARATOR = re.compile(r"\s*[,;]\s*|\s+")
_QUOTES = "\"'`\u2018\u2019\u201c\u201d"
_VARIABLE = re.compile(r"\$[A-Z_][A-Z\d_]+\b|\$\{[^}]*\}?|\$\(|%[A-Z_]{3,}%")
_REGEX = re.compile(r"^\^|\$$|\||\.\+|\(\?|\(\.\*|\\[dws][*+{]|[*+]\\\.")
_ENDS_A_PATH = re.compile(r"(\.[a-z][a-z\d]{0,4}|[*/])$")
_STARTS_A_PATH = re.compile(r"(~|\.\.?)?/")


def refusal(rule: str, text: object, remedy: str) -> InputError:
    return InputError(f"{rule}({text!r}) can never match: {remedy}")


def require_text(rule: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise InputError(f"{rule}() takes non-empty text, one argument each, not {value!r}")
    return str(os.fspath(value))


def masked(text: str) -> str:
    """`text` at the same length, with classes and braces blanked out."""
    text = _CLASS.sub(lambda match: "_" * len(match[0]), text)
    while _BRACES.search(text):
        text = _BRACES.sub(lambda match: "x" * len(match[0]), text)
    return text


def list_items(text: str) -> list[str]:
    """The items of `text`, if it were a list with commas, semicolons or spaces."""
    cuts = [0, *(at for match in _SEPARATOR.finditer(masked(text)) for at in match.span()), None]
    items = (text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return [item for item in items if item]


def one_each(rule: str, items: Iterable[str]) -> str:
    return f"give one argument each, as in {rule}({', '.join(map(repr, items))}), or a YAML list"


def check_pattern(rule: str, text: str) -> None:
    """The mistakes that can be made in a pattern of any rule."""
    if remedy := _mistake(text):
        raise refusal(rule, text, remedy)


def _mistake(text: str) -> str | None:
    bare = _CLASS.sub("_", re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", text))
    if not text.strip() or "\0" in text:
        return "it names nothing"
    if text != text.strip():
        return f"it has white space around it; write {text.strip()!r}"
    if text[0] in _QUOTES and text[-1] in _QUOTES:
        return f"the quotes are part of it; write {text.strip(_QUOTES)!r}"
    if text.startswith("!"):
        return f"! does not negate; a path rule takes outside={text[1:]!r} (a real ! is [!])"
    if variable := _VARIABLE.search(bare):
        return f"{variable[0]} is not expanded; write out its value (a real $ is [$])"
    if _REGEX.search(bare):
        return (
            "it is no regular expression; use * for any text and {a,b} for a choice, as in "
            "'logs/*.{log,txt}' (a real character goes in brackets, as [|] does)"
        )
    if "\\" in bare:
        right = re.sub(r"\\+", "/", text.replace("\\ ", " "))
        return f"a backslash neither separates nor escapes; write {right!r} (a real one is [\\])"
    if re.search(r"[{}]", masked(text)):
        return "its braces are unbalanced; a choice is {a,b} (a real brace is [{] or [}])"
    if re.search(r"\{\w+\.\.\w+\}", bare):
        return "braces take no range; write {1,2,3} or [1-3]"
    if re.search(r"\{[^{}]*,\s[^{}]*\}", bare):
        right = re.sub(r",\s+", ",", text)
        return f"the spaces in its braces are part of the names; write {right!r}"
    return None


def check_path(rule: str, text: str) -> None:
    check_pattern(rule, text)
    if url := re.match(r"file:(//(localhost)?)?(?=/)|file://", text, re.IGNORECASE):
        raise refusal(rule, text, f"it is a URL; write {text[url.end() :]!r}")
    if re.match(r"[a-zA-Z][\w+]*://", text):
        raise refusal(rule, text, "it is a URL; give a path, or use forbid.connect(host)")
    if re.match(r"[A-Za-z]:/", text):
        raise refusal(rule, text, "the sandbox has no drives; give a path such as '/srv/data'")
    if user := re.match(r"~[a-z]\w*(?=/)", text):
        raise refusal(rule, text, f"only ~ is expanded; write {'~' + text[user.end() :]!r}")
    if _is_list_of_paths(text):
        real = "a real comma, semicolon or space goes in brackets, as [,] does"
        raise refusal(rule, text, f"{one_each(rule, list_items(text))} ({real})")


def _is_list_of_paths(text: str) -> bool:
    """Only where no file would be so named. `Smith, John.pdf` is left for the run to decide."""
    items = [choices(item)[0] for item in list_items(text)]
    if "\n" in text or masked(text).endswith((",", ";")):
        return True
    if any(map(_STARTS_A_PATH.match, items[1:])):
        return True
    # `docs/* copy.txt` is a pattern for one name with a space in it.
    joined = any(a.endswith("*") and "/" not in b for a, b in itertools.pairwise(items))
    return len(items) > 1 and not joined and all(map(_ENDS_A_PATH.search, items))
