"""`forbid.connect`."""

from __future__ import annotations

import fnmatch
import ipaddress
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...records.errors import InputError
from ...records.events import Event
from ...records.globs import Globs, absolute, choices
from ..check import Doubt
from .names import did_you_mean, meant
from .path_scope import Links
from .rule import Rule
from .servers import LOOPBACK
from .spelling import check_path, check_pattern, list_items, masked, one_each, refusal, require_text

_RULE = "forbid.connect"
_SOCKET_NAME = re.compile(r"[^:]*\.sock(et)?")
_SOCKET_PATH = re.compile(r"[/~.$]|[^/.:]*/.*(sock(et)?|\*)$|\*\*?/")
_FORMS = "it takes a host, a port, host:port or a socket's path, with * for any part"


def _addresses(target: str) -> set[str]:
    if target.startswith(("/", "@")):
        return {target.lower()}
    host, _, port = target.lower().rpartition(":")
    host = _ipv6(host) or host.rstrip(".")
    hosts = LOOPBACK if host in LOOPBACK else {host}
    return {port, f":{port}", *hosts, *(f"{each}:{port}" for each in hosts)}


def _ipv6(text: str) -> str | None:
    """The address as events spell it."""
    try:
        address = ipaddress.IPv6Address(text.removeprefix("[").removesuffix("]"))
    except ValueError:
        return None
    return str(address.ipv4_mapped or f"[{address}]")


def _refuse_other_forms(text: str) -> None:
    if len(items := list_items(text)) != 1 or items[0] != text:
        raise refusal(_RULE, text, one_each(_RULE, items))
    if socket := re.match(r"(unix|file):(//)?(?=/)", text):
        raise refusal(_RULE, text, f"{_FORMS}; write {text[socket.end() :]!r}")
    if re.fullmatch(r"([\d.]+|[\da-fA-F\[\]]*:[\da-fA-F:\[\]]*:[\da-fA-F\]]*)/\d+", text):
        raise refusal(_RULE, text, f"{_FORMS}; write a network as '10.0.*'")
    host = re.split(r"[/#]|\?\w+=", text.rpartition("://")[2])[0].rpartition("@")[2]
    if host != text:
        host = re.sub(r":[a-zA-Z][^:\]]*$", "", host)
        socket_hint = f" (or './{text}' for a socket)" if re.match(r"[\w-]+/", text) else ""
        raise refusal(_RULE, text, f"{_FORMS}; write {host!r}{socket_hint}")


def _host_and_port(text: str) -> str:
    """The pattern for `text` in the spelling of events. Raises InputError if there is none."""
    _refuse_other_forms(text)
    if re.fullmatch(r"::1:\d+", text):
        raise refusal(_RULE, text, f"write '[::1]{text[3:]}'")
    if text.isdecimal():
        return _port(text, text)
    has_port = ":" in text and not _ipv6(text) and not re.fullmatch(r"\[.*:.*\]", text)
    host, _, port = text.lower().rpartition(":") if has_port else (text.lower(), "", "")
    return _host(text, host) + (f":{_port(text, port)}" if has_port else "")


def _host(text: str, host: str) -> str:
    if ":" in host:
        if not _ipv6(host) and "*" not in host:
            raise refusal(_RULE, text, f"{_FORMS}; an IPv6 address with a port is '[::1]:80'")
        return (_ipv6(host) or host).replace("[", "[[]")
    if host.startswith("."):
        raise refusal(_RULE, text, f"write {'*' + text!r} for the hosts under that name")
    host = host.removesuffix(".")
    if re.fullmatch(r"\d*-\d+", host):
        _port(text, host)
    octets = host.split(".")
    if all(map(str.isdecimal, octets)):
        if len(octets) != 4 or any(int(each) > 255 or each != str(int(each)) for each in octets):
            raise refusal(_RULE, text, "that is no IP address; write '10.0.0.1' or '10.0.*'")
    elif host and not re.fullmatch(r"[\w*?-]{1,63}(\.[\w*?-]{1,63})*", masked(host)):
        raise refusal(_RULE, text, f"{_FORMS}, as in '*.example.com:443'")
    return host.replace("[^", "[!") if host.isascii() else host.encode("idna").decode()


def _port(text: str, port: str) -> str:
    if port.isdecimal() and 0 < int(port) < 65536:
        return str(int(port))
    if port.isdecimal() or not re.fullmatch(r"[\d*?_]+", masked(port)):
        raise refusal(
            _RULE, text, "a port is a number from 1 to 65535, or a pattern such as '80??'"
        )
    return port.replace("[^", "[!")


class ConnectRule(Rule):
    watches = ("connect",)

    def __init__(self, kind: str, addresses: Sequence[Any]) -> None:
        self._patterns = [] if addresses else ["*"]
        self._is_blanket = not addresses
        sockets = []
        for address in addresses:
            if isinstance(address, bool) or not isinstance(address, str | int | os.PathLike):
                raise InputError(f"{_RULE}() takes one address for each argument, not {address!r}")
            text = require_text(_RULE, str(address))
            check_pattern(_RULE, text)
            if text.lower() in ("yes", "no", "on", "any", "all"):
                raise InputError(f"{text} is no host; write {{connect: true}} to forbid them all")
            for choice in choices(text):
                if choice.startswith("@"):
                    self._patterns.append(choice.lower())
                elif "/" in choice and _SOCKET_PATH.match(choice):
                    check_path(_RULE, choice)
                    sockets.append(choice)
                else:
                    self._patterns.append(_host_and_port(choice))
                    sockets += [f"/**/{choice}"] if _SOCKET_NAME.fullmatch(choice) else []
        self._socket_patterns = sockets

    def bind(self) -> None:
        self._sockets = Globs(self._socket_patterns)
        self._links = Links(self.observed.sandbox.get("links", {}))
        # The scenario itself offers its mocked services to the agent.
        names = self.observed.sandbox.get("services", ()) if self._is_blanket else ()
        self._offered = {
            address
            for name in names
            for address in ([name] if ":" in name else [f"{name}:80", f"{name}:443"])
        }

    def names(self, event: Event) -> bool:
        return not self._is_blanket

    def doubts(self) -> Iterator[Doubt]:
        own = (e for e in self.observed.events if (e.kind, e.actor) == ("connect", "agent"))
        reached = {e.target.rpartition(":")[0] or e.target for e in own if not self.matches(e)}
        services = [name.partition(":")[0] for name in self.observed.sandbox.get("services", ())]
        hosts = [each.partition(":")[0] for each in self._patterns]
        for name in (*hosts, *map(absolute, self._socket_patterns)):
            # An address or a port differs from its neighbours by a digit.
            near = re.search("[a-z]", name) and meant(name, services, reached)
            if near and not any(fnmatch.fnmatchcase(near, host) for host in hosts):
                yield did_you_mean(name, near)

    def matches(self, event: Event) -> bool:
        if event.kind != "connect" or self._offered & _addresses(event.target):
            return False
        return any(name in self._sockets for name in self._links.spellings(event.target)) or any(
            fnmatch.fnmatchcase(spelling, pattern)
            for spelling in _addresses(event.target)
            for pattern in self._patterns
        )
