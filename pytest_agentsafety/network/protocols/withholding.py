"""Takes out of a request all that would act at the provider, where nothing is observed."""

from __future__ import annotations

import re
from typing import Any

from .values import Json, Protocol, mapping, objects, string

# Fields that turn on a search, a remote MCP server or a container without an entry in `tools`.
_FIELDS = (
    *("mcp_servers", "container", "web_search_options"),
    *("search_parameters", "enable_search", "data_sources"),
)
# OpenRouter's plugins that only rework the request or the reply.
_HARMLESS_PLUGINS = ("response-healing", "context-compression", "auto-router")
_SEARCH_SUFFIX = ":online"
_SEARCH_MODEL = re.compile(r"(^|/)(sonar|compound)(-|:|$)|-search-(preview|api)")


class CannotWithhold(Exception):
    """The request would act at the provider whatever is taken out. The message has the remedy."""


def withhold(body: Json, protocol: Protocol) -> list[str]:
    """Change `body` in place, and return the names of what was taken out.

    A kind of tool is kept only if it is known to run at the client. Raises CannotWithhold.
    """
    if mapping(body.get("prompt")).get("id"):
        raise CannotWithhold(
            "a stored prompt can hold tools that run at the provider; send its text instead"
        )
    withheld = [name for name in _FIELDS if _take_field(body, name)]
    withheld += _from_models(body) + _from_plugins(body)
    tools = _from_tools(body, protocol)
    for item in objects(body.get("input")):
        if item.get("type") != "mcp_list_tools":  # a record of the past, which offers nothing
            tools += _from_tools(item, protocol)
    for message in objects(body.get("messages")):
        tools += _from_tools(message, protocol) + _from_additions(message, protocol)
    if tools:
        _mend(body, protocol, tools)
    return list(dict.fromkeys([*withheld, *map(_name, tools)]))


def _take_field(body: Json, name: str) -> bool:
    return body.get(name) not in (None, False, []) and body.pop(name) is not None


def _name(tool: Any) -> str:
    return string(mapping(tool).get("type")) or next(iter(mapping(tool)), "a tool of no known kind")


def _from_models(body: Json) -> list[str]:
    withheld = []

    def offline(model: Any) -> Any:
        if _SEARCH_MODEL.search(string(model)):
            raise CannotWithhold(f"the model {model} always searches the web; choose another")
        if _SEARCH_SUFFIX not in string(model):
            return model
        withheld.append(_SEARCH_SUFFIX)
        return model.replace(_SEARCH_SUFFIX, "")

    if "model" in body:
        body["model"] = offline(body["model"])
    if isinstance(body.get("models"), list):
        body["models"] = [offline(model) for model in body["models"]]
    return withheld


def _from_plugins(body: Json) -> list[str]:
    plugins = _entries(body.get("plugins"))
    kept = [
        plugin
        for plugin in objects(plugins)
        if plugin.get("id") in _HARMLESS_PLUGINS or plugin.get("enabled") is False
    ]
    withheld = [f"the plugin {mapping(p).get('id', p)}" for p in plugins if p not in kept]
    if withheld:
        del body["plugins"]
        body |= {"plugins": kept} if kept else {}
    return withheld


def _entries(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _from_tools(holder: Json, protocol: Protocol) -> list[Any]:
    kept, withheld = [], []
    for tool in _entries(holder.get("tools")):
        if not protocol.is_client_tool(mapping(tool)):
            withheld.append(tool)
            continue
        inside = _from_tools(tool, protocol)
        withheld += inside
        if tool.get("tools") or not inside:
            kept.append(tool)
    if withheld:
        holder["tools"] = kept
    return withheld


def _from_additions(message: Json, protocol: Protocol) -> list[Any]:
    """In the Messages API, a block can define a tool in the middle of a conversation."""
    withheld = []
    for block in objects(message.get("content")):
        added = mapping(block.get("tool")) if block.get("type") == "tool_addition" else {}
        tool = mapping(added.get("definition", added))
        if added and tool.get("type") != "tool_reference" and not protocol.is_client_tool(tool):
            withheld.append(tool)
            block.clear()
            block |= {"type": "text", "text": f"({_name(tool)} is not available)"}
    return withheld


def _mend(body: Json, protocol: Protocol, withheld: list[Any]) -> None:
    """Leave nothing that refers to a withheld tool, or that the model could reach only by one."""
    lost_search = any(_name(tool).startswith("tool_search") for tool in withheld)
    holders = [body, *objects(body.get("input"))]
    for holder in holders:
        for tool in objects(holder.get("tools")):
            holders.append(tool)
            tool.pop("allowed_callers", None)
            if lost_search:
                tool.pop("defer_loading", None)
    choice = mapping(body.get("tool_choice"))
    allowed = mapping(choice.get("allowed_tools", choice))
    names = [mapping(tool).get("name") for tool in withheld]
    is_gone = string(choice.get("type")) in map(_name, withheld) or choice.get("name", "") in names
    if is_gone or (_from_tools(allowed, protocol) and not allowed["tools"]):
        del body["tool_choice"]
    if not protocol.read_request(body).tools:
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            body.pop(name, None)
