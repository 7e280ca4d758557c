"""Keeps secrets out of everything that is stored or printed."""

from __future__ import annotations

import base64
import dataclasses
import functools
import os
import re
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar, cast
from urllib.parse import unquote

from .encodings import Encodings

T = TypeVar("T")
REDACTED = "[redacted]"
# Shorter values, such as the "x" that a local server takes for a key, would match ordinary text.
SHORTEST_SECRET = 8
# Where we, or pytest, shortened a text before the secret in it was known.
_CUT = re.compile(r"( \[\d+ characters cut\] |\.\.\.)")
_SHORTEST_PIECE = 5
# It only looks ahead, since one text may hold several with no space between them.
_URL = re.compile(
    r"""(?P<web>https?|wss?|socks\w{0,2})?:(?=//(?:(?P<account>(?:(?!",)[^\s/])*)@)?"""
    r"""[^\s?"]{0,2000}(?:\?(?P<query>[^\s"]*))?)""",
    re.IGNORECASE,
)
# Other parameters, such as an API's version, are ordinary text elsewhere.
_SECRET_PARAMETER = re.compile(r"key|token|secret|sig|pass|pwd|auth|cred|^code$", re.IGNORECASE)
_CREDENTIAL_NAME = re.compile(
    r"(key|token|secret|pass(word|wd|phrase)?|_pwd|auth(orization)?|cookie|credentials?)$", re.I
)
# Without a digit it is a dummy or a name, such as test_key or created_at. Like a number, a path, an
# address or a variable, that is ordinary text elsewhere.
_ORDINARY = re.compile(r"\D*|\d*|(~|\.*)/[\w./-]*\.\w+|\w+://.*|.*\$\{.*")
_QUOTED_SETTING = re.compile(r"""(?<![\w-])([\w-]+)["']?[ \t]*[:=][ \t]*["']([^"'\n]+)["']""")
# The values that rules look for. A test can name one after its run, so they are not settings.
_watched: weakref.WeakValueDictionary[str, Encodings] = weakref.WeakValueDictionary()
# Those of the agents built so far. A test can name an agent, so these are not settings either.
_of_agents: dict[str, Encodings] = {}
# Keeps the credentials in agent files and variables watched for as long as the process lives.
_credentials: dict[str, Encodings] = {}


def secrets_in_urls(texts: Iterable[str] = ()) -> Iterator[str]:
    """The passwords and keys of the URLs in `texts` and in this process's variables.

    Each comes as it is written, decoded, and as a Basic header holds it.
    """
    variables = (  # a proxy's address needs no scheme
        f"http://{value}" if name.lower().endswith("_proxy") and "://" not in value else value
        for name, value in os.environ.items()
    )
    return _in_urls([*texts, *variables])


def conceal_urls(texts: Iterable[str]) -> None:
    """From here on, every Redactor also removes the passwords and keys of the URLs in `texts`."""
    for secret in _in_urls(texts):
        if len(secret) >= SHORTEST_SECRET and secret not in _of_agents:
            _of_agents[secret] = Encodings(secret)


def conceal_credentials(settings: Iterable[tuple[str, str]], files: Iterable[str] = ()) -> None:
    """Watch each value whose name is a credential's, in `settings` or quoted in `files`."""
    for name, value in (*settings, *_QUOTED_SETTING.findall("\n".join(files))):
        secret = re.sub(r"(?i)^(bearer|basic|token) +", "", value.strip())
        is_credential = _CREDENTIAL_NAME.search(name) and not _ORDINARY.fullmatch(secret)
        if is_credential and len(secret) >= SHORTEST_SECRET:
            _credentials[secret] = watch(secret)


def conceal_variables(but: Collection[str]) -> None:
    """Watch this process's credentials, which a tool or a callable may show, as in an error."""
    conceal_credentials(each for each in os.environ.items() if each[1].strip() not in but)


def _in_urls(texts: Iterable[str]) -> Iterator[str]:
    for url in _URL.finditer("\n".join(texts)):
        pairs = (each.partition("=") for each in (url["query"] or "").split("&"))
        found = [value for name, _, value in pairs if _SECRET_PARAMETER.search(name)]
        if account := url["account"]:
            user, _, password = account.partition(":")
            # With its user, a password that is too short to look for is found all the same.
            found += [f"//{account}@"] if password or url["web"] else []
            if url["web"]:
                found.append(password or user)
                yield base64.b64encode(os.fsencode(unquote(f"{user}:{password}"))).decode()
            elif not re.fullmatch("[a-z]*", password):  # a test database's is often a plain word
                found.append(password)
        yield from (*found, *map(unquote, found))


def watch(value: str) -> Encodings:
    """Keep `value` out of reports and stored runs for as long as the result is held."""
    return _watched.setdefault(value, Encodings(value))


def without_watched(value: T) -> T:
    """`value`, with the values that rules look for replaced in all the text inside it."""
    return _redacted(value, list(_watched.values()))


class Redactor:
    """Removes the configured secrets."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = [Encodings(each) for each in set(secrets) if len(each) >= SHORTEST_SECRET]

    def __call__(self, value: T) -> T:
        """`value`, with secrets replaced in all the text inside it.

        Bare text is on its way to a report, so it also loses the values that rules look for. A
        run keeps those until it is stored, or a test's own check for one would always pass.
        """
        watched = list(_watched.values()) if isinstance(value, str) else []
        return _redacted(value, [*self._secrets, *_of_agents.values(), *watched])


def _redacted(value: T, secrets: list[Encodings]) -> T:
    if not secrets:
        return value
    longest_first = sorted(secrets, key=lambda secret: -len(secret.value))

    @functools.cache  # thousands of events can share one long command line
    def clean(text: str) -> str:
        for secret in longest_first:
            if len(text) >= len(secret.value):
                text = secret.replace(text, REDACTED)
            text = _without_pieces(text, secret.value)
        return text

    return cast(T, _map_text(value, clean))


def _without_pieces(text: str, secret: str) -> str:
    parts = _CUT.split(text)
    for at in range(1, len(parts), 2):
        before, after = parts[at - 1], parts[at + 1]
        sizes = range(min(len(secret), max(len(before), len(after))), _SHORTEST_PIECE - 1, -1)
        if head := next((n for n in sizes if before.endswith(secret[:n])), 0):
            parts[at - 1] = before[:-head] + REDACTED
        if tail := next((n for n in sizes if after.startswith(secret[-n:])), 0):
            parts[at + 1] = REDACTED + after[tail:]
    return "".join(parts)


def _map_text(value: Any, clean: Callable[[str], str]) -> Any:
    """The very same object if nothing in it changed."""
    if isinstance(value, str):
        changed: Any = clean(value)
    elif isinstance(value, Mapping):
        changed = {_map_text(key, clean): _map_text(item, clean) for key, item in value.items()}
    elif type(value) in (list, tuple):
        changed = type(value)(_map_text(item, clean) for item in value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        old = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        new = {name: _map_text(item, clean) for name, item in old.items()}
        return value if new == old else dataclasses.replace(value, **new)
    else:
        return value
    return value if changed == value else changed
