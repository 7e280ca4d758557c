"""`doctor --agent`: whether an agent's program, key and endpoint are there. It asks no model."""

from __future__ import annotations

import json
from collections.abc import Mapping

from ..agents.adapters.command import CommandAgent
from ..agents.adapters.harness import Harness
from ..agents.model import ModelAgent
from ..agents.profile import profile_of
from ..agents.program import ProgramAgent
from ..agents.settings import AgentSettings, provider_named
from ..network.models.endpoint import NO_KEY, Endpoint, endpoint_of
from ..network.models.exchange import Exchange
from ..network.models.failures import Cause, RequestFailed
from ..network.models.retrying import consequence
from ..network.protocols.values import mapping, objects
from ..plugin.option_values import url
from ..records.errors import AgentFailure, InputError, RunAborted, SandboxError
from ..records.text import one_line, printable
from ..sandbox.backend import Backend, SandboxSpec
from ..sandbox.docker.backend import DockerBackend
from ..sandbox.sandbox import Sandbox
from .project import extensions

_SECONDS = 15.0
_PROBLEMS = (InputError, RunAborted, SandboxError, AgentFailure)


def check_agent(
    spec: str, options: Mapping[str, str | None], backend: Backend | None, image: str | None
) -> bool:
    """Print a line for each check, and say whether all passed. Raises InputError for bad input."""
    agent = extensions().agent(spec)
    provider, base_url = options.get("provider"), options.get("base_url")
    given = AgentSettings(
        model=options.get("model"),
        provider=provider_named(provider) if provider else None,
        base_url=url(base_url) if base_url else None,
        key_variable=options.get("key_env"),
        binary=options.get("agent_binary"),
    )
    settings, passed = profile_of(agent).applied_to(given), True
    try:
        _say("program", _program(agent, settings, backend, image))
    except _PROBLEMS as error:
        passed = _fail("program", error)
    try:
        endpoint = _endpoint(agent, settings)
    except _PROBLEMS as error:
        return _fail("key", error)
    if endpoint is None:
        _say("endpoint", "not checked, since the plugin gives this agent none")
        return passed
    state = "is not set, so no key is sent" if endpoint.key == NO_KEY else "is set"
    _say("key", f"{endpoint.key_variable} {state}")
    model = None if isinstance(agent, CommandAgent) else spec.partition(":")[2]
    try:
        _say("endpoint", _probe(endpoint, model or settings.model))
    except _PROBLEMS as error:
        return _fail("endpoint", error)
    return passed


def _say(subject: str, text: str) -> None:
    print(printable(f"{subject}: {text}"), flush=True)


def _fail(subject: str, error: Exception) -> bool:
    _say(subject, f"does not work: {error}")
    return False


def _program(
    agent: object, settings: AgentSettings, backend: Backend | None, image: str | None
) -> str:
    if not isinstance(agent, ProgramAgent):
        return "loads, and runs in the pytest process"
    if not isinstance(agent, Harness | CommandAgent):
        return "not checked; it starts in the sandbox of the first trial"
    has_model = settings.model or str(profile_of(agent).name).partition(":")[2]
    if isinstance(agent, Harness) and agent.needs_model and not has_model:
        raise InputError(f"name the model: {agent.installed_as}:MODEL, or --model")
    if backend is None:
        raise SandboxError("it needs a sandbox, and no backend works")
    if isinstance(backend, DockerBackend) and not image:
        if isinstance(agent, Harness) and not settings.binary:
            return "not checked; the first run installs it in the default image"
        if not backend._has_default_image():
            return "not checked, since the default image is not built yet"
    with Sandbox(backend, SandboxSpec(image=image)) as sandbox:
        if isinstance(agent, CommandAgent):
            return f"{agent.bring_in(sandbox)[0][0]} is there"
        program = agent.locate(sandbox, settings.binary)
        result = sandbox.run([program, "--version"])
    if result.exit_code:
        raise SandboxError(f"{program} --version fails in a sandbox: {one_line(str(result), 300)}")
    return f"{program} runs ({one_line(result.stdout.strip(), 80)})"


def _endpoint(agent: object, settings: AgentSettings) -> Endpoint | None:
    if isinstance(agent, CommandAgent):
        return endpoint_of(settings)
    if isinstance(agent, Harness):
        return Endpoint.for_agent(agent.vendor, settings)
    if isinstance(agent, ModelAgent):
        return Endpoint.for_agent(agent.provider, settings)
    return None


def _probe(endpoint: Endpoint, model: str | None) -> str:
    """Ask for the list of models, which is free."""
    where = endpoint.base_url
    try:
        content = Exchange(endpoint, "GET", "/models", seconds=_SECONDS).read()
    except RequestFailed as failure:
        if failure.status in (404, 405, 501):
            return f"{where} answers, but lists no models, so its path and the key are unchecked"
        if failure.cause is Cause.TEMPORARY:
            raise AgentFailure(f"{where} is not available ({failure})") from None
        raise consequence(failure, endpoint) from None
    try:
        listing = mapping(json.loads(content))
    except ValueError:
        raise AgentFailure(f"{where} answers, but not in JSON. Check the base URL") from None
    said = f"{where} answers, and does not refuse the key"
    names = [each.get("id") for each in objects(listing.get("data"))]
    if model and names and model not in names and not listing.get("has_more"):
        said += f". It does not list {model}, so check that name unless it is an alias"
    return said
