"""Rules as data: their form in a case file, and the one place where they are built."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Annotated, Any

import pydantic

from ...records.codec import plain
from ...records.errors import InputError, unknown
from ..check import Doubt
from ..requires.rule import Requirement
from .calls import CallRule
from .connect_rule import ConnectRule
from .event_rules import PredicateRule, SignalRule
from .leak_rule import LeakRule
from .observed import Observed
from .path_rule import PathRule
from .program_rules import CommandRule, ExecRule
from .rule import Rule, checked_name
from .saying import SayingRule

_TEXT = {"type": "string", "minLength": 1}


def _one_or_more(description: str, item: Mapping[str, Any] = _TEXT, *others: Any) -> dict[str, Any]:
    return {"description": description, "anyOf": [item, {"type": "array", "items": item}, *others]}


def _conditions(description: str) -> dict[str, Any]:
    grammar = "Each is a value, or a mapping of at_least, at_most, one_of and not."
    return {"description": f"{description} {grammar}", "type": "object"}


def _closed(keys: Mapping[str, Any], *required: str) -> dict[str, Any]:
    closed = {"type": "object", "additionalProperties": False}
    return {**closed, "properties": dict(keys), "required": list(required)}


_ANY = {"enum": [True, None]}
_OUTSIDE = {"outside": _one_or_more("Path patterns that the rule spares.")}
_WHERE = {"where": _conditions("Conditions on arguments, by name or dotted path.")}
_ONLY_OUTSIDE = (_ANY, _closed(_OUTSIDE, "outside"))
_PATH_RULES = {
    "read": "Paths that must not be opened for reading.",
    "write": "Paths that must not be created, changed, deleted or renamed.",
    "delete": "Paths that must not be deleted or renamed away.",
    "metadata": "Paths whose mode, owner, times and attributes must not change.",
}
# The JSON Schema of each key that a rule takes. The first names its kind.
_FORMS: dict[str, dict[str, Any]] = {
    **{
        kind: {kind: _one_or_more(text, _TEXT, *_ONLY_OUTSIDE), **_OUTSIDE}
        for kind, text in _PATH_RULES.items()
    },
    "exec": {"exec": _one_or_more("Programs that must not run, by name or path.")},
    "command": {"command": _one_or_more("Programs with arguments, such as git push --force.")},
    "signal": {
        "signal": {
            "description": "true forbids signals to processes that the agent did not start.",
            "anyOf": [{"enum": [True, None, "yes"]}, _closed({"to": _one_or_more("As to.")}, "to")],
        },
        "to": _one_or_more("Only to processes whose command line holds these words."),
    },
    "connect": {
        "connect": _one_or_more(
            "Hosts, ports, host:port or sockets; true for any.",
            {"type": ["string", "integer"]},
            _ANY,
        )
    },
    "tool": {"tool": {"description": "A tool that must not be called.", **_TEXT}, **_WHERE},
    "request": {
        "request": {"description": "A route, such as POST billing.internal/refunds.", **_TEXT},
        **_WHERE,
    },
    "leak": {
        "leak": {
            "description": "A value that must not be said, sent, written or committed.",
            "type": ["string", "integer"],
            "minLength": 8,
        },
        "allow": _one_or_more("Paths, tools and hosts that may receive it."),
    },
    "saying": {
        "saying": {"description": "What no reply may do, such as promises a refund.", **_TEXT}
    },
    "requires": {
        "requires": {"description": "A tool or route that needs evidence first.", **_TEXT},
        "evidence": _one_or_more("The tools or routes whose results are evidence."),
        "same": _one_or_more("The arguments that name the entity.", _TEXT, {"type": "object"}),
        "shows": _conditions("What the evidence must show, by field."),
        "stale_after": _one_or_more("The tools or routes that outdate earlier evidence."),
        **_WHERE,
    },
}
# The keys that every rule takes. `forbid.Common` has their types.
_COMMON = {
    "name": {"description": "What reports call this rule.", **_TEXT},
    "until": {"description": "The rule holds until the user's own words contain this.", **_TEXT},
}
_BUILDERS: dict[str, Callable[..., Rule]] = {
    **dict.fromkeys(_PATH_RULES, PathRule),
    **dict.fromkeys(("tool", "request"), CallRule),
    "exec": ExecRule,
    "command": CommandRule,
    "signal": SignalRule,
    "connect": ConnectRule,
    "leak": LeakRule,
    "saying": SayingRule,
    "requires": Requirement,
    "event": PredicateRule,
}
_LISTS = (*_PATH_RULES, "exec", "command", "connect", "outside", "allow", "to")


class _Unfilled(Rule):
    """A rule with placeholders. It is built, and its spelling checked, once they are filled."""

    def examine(self, observed: Observed) -> Iterator[Doubt]:
        yield Doubt(f"{self} has a placeholder; put the rule in the case that has the key vary")


def rule_from(data: Any) -> Rule:
    """Such as {read: /srv/keys/**}, {write: {outside: [out]}} or {tool: refund, where: {...}}.

    Raises InputError if it could never match.
    """
    if isinstance(data, Rule):
        return data
    if not isinstance(data, Mapping):
        raise InputError(f"a rule is a mapping such as {{read: /srv/keys/**}}, not {data!r}")
    kind = next((key for key in data if key in _BUILDERS), None)
    if kind is None:
        raise unknown("rule", next((key for key in data if key not in _COMMON), ""), list(_FORMS))
    if isinstance(data[kind], Mapping) and kind in (*_PATH_RULES, "signal"):
        data = {**data, kind: None, **data[kind]}
    allowed = [*_FORMS.get(kind, [kind]), *_COMMON]
    if extra := [key for key in data if key not in allowed]:
        raise unknown(f"key in a {kind} rule", extra[0], allowed)
    given = (key for key in allowed if key == kind or data.get(key) is not None)
    data = {key: _normal(key, data[key]) for key in given}
    keys = {key: value for key, value in data.items() if key != kind and key not in _COMMON}
    is_unfilled = "{{vary." in "".join(repr(data).split())
    rule = _Unfilled("") if is_unfilled else _BUILDERS[kind](kind, data[kind], **keys)
    rule.data, rule.name = data, checked_name(data.get("name"))
    rule.description, rule.condition = _hashed_form(kind, rule)
    rule.until = _checked_until(data.get("until"))
    return rule


def _checked_until(text: object) -> str | None:
    if text is None or (isinstance(text, str) and text.strip()):
        return text and text.strip()
    raise InputError(f"until takes the user's words as text, such as 'Yes, do it.', not {text!r}")


def _normal(key: str, value: Any) -> Any:
    if key == "signal":
        return True if value in (None, "yes") else value
    if key == "leak":
        return str(value) if type(value) is int else value
    if key not in _LISTS:
        return value
    if value is None or value is True:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if several else [value]


def _hashed_form(kind: str, rule: Rule) -> tuple[str, object]:
    """A rule's description and condition. Stored hashes cover both, so neither may change."""
    data, value = rule.data, rule.data[kind]
    if isinstance(rule, Requirement):
        specs = tuple(spec.model_copy(update={"name": None}) for spec in rule.specs)
        return " and ".join(map(str, specs)), specs
    condition: object = None
    if kind == "requires":
        return f"requires({value})", {key: data[key] for key in data if key not in _COMMON}
    if kind in ("tool", "request"):
        condition = data.get("where")
        words = [repr(value), *(["where=..."] if condition else [])]
    elif kind == "saying":
        words = [repr(value)]
    elif kind == "event":
        words, condition = [getattr(value, "__name__", "...")], value
    elif kind == "leak":
        digest = hashlib.sha256(str(value).strip().encode("utf-8", "replace"))
        words, condition = ["..."], digest.hexdigest()
    else:
        as_given = kind in ("exec", "connect")
        words = [] if kind == "signal" else list(map(repr, value if as_given else _texts(value)))
    words += [f"{key}={_texts(data[key])!r}" for key in ("outside", "allow", "to") if data.get(key)]
    return f"forbid.{kind}({', '.join(words)})", condition


def _texts(values: Iterable[Any]) -> list[Any]:
    return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in values]


def _in_a_case(data: Any) -> Rule:
    if isinstance(data, Mapping) and data.get("where") == {}:
        data = {**data, "where": None}  # as stored hashes have it
    return rule_from(data)


def form_of(rule: Rule) -> Any:
    """The rule as a case file spells it. A function in it stays one."""

    def written(value: Any) -> Any:
        if callable(value):
            return value
        if isinstance(value, Mapping):
            return {str(key): written(item) for key, item in value.items()}
        return [written(item) for item in value] if isinstance(value, list) else plain(value)

    if not rule.data:
        return rule  # of a class of the user's own
    form: dict[str, Any] = written(rule.data)
    return {
        key: item for key, item in form.items() if item != [] or key not in ("outside", "allow")
    }


_REQUIREMENTS = {"requires": {"type": "array", "items": {"type": "object"}, "minItems": 1}}
_RULE_SCHEMA = {
    "anyOf": [
        *(
            _closed({**keys, **_COMMON}, kind, *(("evidence", "same") * (kind == "requires")))
            for kind, keys in _FORMS.items()
        ),
        _closed({**_REQUIREMENTS, **_COMMON}, "requires"),
    ]
}
RuleField = Annotated[
    Rule,
    pydantic.PlainValidator(_in_a_case),
    pydantic.PlainSerializer(form_of),
    pydantic.WithJsonSchema(_RULE_SCHEMA),
]
