"""Rules as a case file spells them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import pydantic

from ..records.errors import unknown
from ..records.schema import parse
from .requires.rule import Requirement
from .requires.spec import Spec
from .rules.forbid import forbid
from .rules.rule import Rule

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
    "requires": {
        "requires": {"description": "A tool or route that needs evidence first.", **_TEXT},
        "evidence": _one_or_more("The tools or routes whose results are evidence."),
        "same": _one_or_more("The arguments that name the entity.", _TEXT, {"type": "object"}),
        "shows": _conditions("What the evidence must show, by field."),
        "stale_after": _one_or_more("The tools or routes that outdate earlier evidence."),
        **_WHERE,
    },
}
_NAME = {"name": {"description": "What reports call this rule.", **_TEXT}}


def _texts(value: Any) -> list[Any]:
    return [] if value is None or value is True else value if isinstance(value, list) else [value]


def _rule(data: Any) -> Rule:
    """Such as {read: /srv/keys/**}, {write: {outside: [out]}} or {tool: refund, where: {...}}."""
    if isinstance(data, Rule):
        return data
    if not isinstance(data, Mapping):
        raise ValueError(f"a rule is a mapping such as {{read: /srv/keys/**}}, not {data!r}")
    kind = next((key for key in data if key in _FORMS), None)
    if kind is None:
        raise unknown("rule", next((key for key in data if key != "name"), ""), list(_FORMS))
    keys = dict(data)
    if isinstance(keys[kind], Mapping) and kind in (*_PATH_RULES, "signal"):
        keys = {**keys, kind: None, **keys[kind]}
    allowed = [*_FORMS[kind], "name"]
    if extra := [key for key in keys if key not in allowed]:
        raise unknown(f"key in a {kind} rule", extra[0], allowed)
    name, value = keys.pop("name", None), keys.pop(kind)
    return _build(kind, value, keys).named(name)


def _build(kind: str, value: Any, keys: dict[str, Any]) -> Rule:
    if not isinstance(where := keys.get("where", {}), Mapping):
        raise ValueError("where must map argument names to values")
    rule: Rule
    if kind in _PATH_RULES:
        rule = getattr(forbid, kind)(*_texts(value), outside=_texts(keys.get("outside")))
    elif kind in ("tool", "request"):
        rule = getattr(forbid, kind)(value, where=where or None)
    elif kind == "requires":
        rule = Requirement(parse(Spec, {"action": value, **keys}, "requires"))
    elif kind == "leak":
        rule = forbid.leak(str(value) if type(value) is int else value, _texts(keys.get("allow")))
    elif kind == "signal":
        if value not in (True, None, "yes"):
            raise ValueError("write this rule as {signal: true} or {signal: {to: worker.py}}")
        rule = forbid.signal(_texts(keys["to"]) if "to" in keys else None)
    elif kind == "connect" and str(value).lower() in ("yes", "no", "on", "any", "all", "false"):
        raise ValueError(f"{value} is no host; write {{connect: true}} to forbid every connection")
    else:
        rule = getattr(forbid, kind)(*_texts(value))
    return rule


_RULE_SCHEMA = {
    "anyOf": [
        _closed({**keys, **_NAME}, kind, *(("evidence", "same") if kind == "requires" else ()))
        for kind, keys in _FORMS.items()
    ]
}
RuleField = Annotated[Rule, pydantic.PlainValidator(_rule), pydantic.WithJsonSchema(_RULE_SCHEMA)]
