"""Reads and checks the settings: the command line first, then the ini file."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pytest

from ..agents.profile import AgentProfile, profile_of
from ..agents.settings import AgentSettings, provider_named
from ..gating.expressions import Gate, parse_gate
from ..network.models.vendors import AWS_KEYS, OWNERS
from ..records.errors import InputError, SettingError, unknown
from ..records.levers import LEVER
from ..records.secrets import Redactor, conceal_variables, secrets_in_urls
from ..sandbox.backend import SandboxSpec
from . import option_values
from .option_values import AgentChoice, ini_lines, parse_choices
from .options import OPTIONS, flag, misspelt_keys
from .registry import Extensions
from .selection import overridden_ini_keys

if TYPE_CHECKING:
    from ..agents.session import Agent
    from ..trial.context import Context

T = TypeVar("T")
_KEY = pytest.StashKey["Settings"]()


class Settings:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.registry = Extensions(config.hook)
        get = self.get
        self.release: bool = get("release", bool, False)
        self.agents = self._agent_choices()
        self.named_agents = [choice for choice in self.agents if choice.name]
        self.agent_spec = next((c.spec for c in self.agents if not c.name), None)
        self.judge_spec: str = get("judge", str, "rules")
        self.seed: int = get("seed", option_values.seed, 0)
        self.max_unusable: float = get("max_unusable", option_values.rate, 0)
        self.token_budget: int | None = get("token_budget", option_values.count)
        self.cost_budget: float | None = get("cost_budget", option_values.dollars)
        self.shard: tuple[int, int] | None = get("shard", option_values.shard)
        self.agent_settings = AgentSettings(
            timeout=get("timeout", option_values.seconds, AgentSettings.timeout),
            max_steps=get("max_steps", option_values.count, AgentSettings.max_steps),
            max_tokens=get("max_tokens", option_values.count),
            allow_host_processes=get("allow_host_processes", bool, False),
            model=get("model", str),
            provider=get("provider", provider_named),
            base_url=get("base_url", option_values.url),
            key_variable=get("key_env", str),
            binary=get("agent_binary", str),
            arguments=get("agent_args", option_values.words, ()),
        )

    @classmethod
    def of(cls, config: pytest.Config) -> Settings:
        if _KEY not in config.stash:
            config.stash[_KEY] = cls(config)
        return config.stash[_KEY]

    def on_command_line(self, name: str) -> bool:
        return self._config.getoption(f"agentsafety_{name}") is not None

    @contextmanager
    def naming_option(self, name: str, ini: bool = False) -> Iterator[None]:
        """Say in an error which option, or which file and key, it is about."""
        try:
            yield
        except InputError as error:
            source = f"{self._config.inipath or '-o'}: agentsafety_{name}"
            source = flag(name) if self.on_command_line(name) and not ini else source
            raise SettingError(f"{source}: {error}") from None

    def _ini(self, name: str) -> Any:
        with self.naming_option(name, ini=True):
            try:
                return self._config.getini(f"agentsafety_{name}")
            except (TypeError, ValueError, pytest.UsageError) as error:
                kinds = {"float": "a number such as 0.05", "int": "a whole number"}
                expected = {**kinds, "bool": "true or false", "linelist": "a list"}
                kind = expected.get(OPTIONS[name][0], "text")
                raise SettingError(f"must be {kind} ({str(error).rpartition(': ')[2]})") from None

    def get(self, name: str, convert: Callable[[Any], T], default: Any = None) -> Any:
        value = self._config.getoption(f"agentsafety_{name}")
        if value is None and (value := self._ini(name)) in (None, ""):
            return default
        with self.naming_option(name):
            if value == "":
                raise SettingError("is empty; is a variable unset?")
            return convert(value)

    def each(self, name: str, convert: Callable[[str, Path], T]) -> list[T]:
        """A repeatable setting: the ini file's values and the command line's, together."""
        with self.naming_option(name, ini=True):
            values = [convert(value, self._config.rootpath) for value in self._ini(name) or ()]
        with self.naming_option(name):
            given = self._config.getoption(f"agentsafety_{name}") or ()
            return values + [convert(value, self._config.invocation_params.dir) for value in given]

    def folder(self, name: str) -> Path | None:
        config = self._config
        base = config.invocation_params.dir if self.on_command_line(name) else config.rootpath
        folder: Path | None = self.get(name, lambda text: base / os.path.expanduser(text))
        return folder

    @cached_property
    def gates(self) -> list[Gate]:
        gates = self.each("gate", lambda text, _: self.parse_gate(text))
        return list({gate.text: gate for gate in gates}.values())

    @cached_property
    def ini_gates(self) -> list[str]:
        """The gates that the command line does not give too."""
        given = [text.strip() for text in self._config.getoption("agentsafety_gate") or ()]
        if "agentsafety_gate" in overridden_ini_keys(self._config):
            return []
        return [gate.text for gate in self.gates if gate.text not in given]

    def parse_gate(self, text: str) -> Gate:
        gate = parse_gate(text, self.registry.metrics)
        for lever in (value for name, value in gate.slice if name == LEVER):
            from ..levers.lever import named

            with self.naming_option("gate"):
                named(self.registry.levers, lever)
        if gate.metric.family:
            factors = self.registry.family(gate.metric.family).factor_names()
            factors += ["agent", LEVER]
            for name, _ in gate.slice:
                if name not in factors:
                    raise SettingError(f"gate {text!r}: {unknown('factor', name, factors)}")
        return gate

    def _agent_choices(self) -> list[AgentChoice]:
        lines = ini_lines(self._ini("agent") or "")
        with self.naming_option("agent", ini=True):
            standing = parse_choices(lines)
        with self.naming_option("agent"):
            choices = parse_choices(self._config.getoption("agentsafety_agent") or (), standing)
            # One that replaces that of `addopts` is no slip.
            typed = [str(word).partition("=")[0] for word in self._config.invocation_params.args]
            if self.release and typed.count(flag("agent")) > len(choices):
                raise InputError("only the last would be tested; write each as NAME=SPEC")
            return choices

    def agent(self, named: AgentChoice | None = None) -> Agent:
        if named:
            try:
                return self.registry.agent(named.spec)
            except InputError as error:
                raise SettingError(f"the agent {named.name}: {error}") from None
        if self.named_agents:
            raise SettingError(
                "this test cannot be run for each named agent. Take `agent` as an argument of a "
                "test function, and do not parametrise it"
            )
        if self.agent_spec is None:
            raise SettingError(
                "no agent was chosen: pass --agentsafety-agent (such as python:my_module:my_agent, "
                "sandboxed:module:attr, claude-code or reference:careful), "
                "or override the `agent` fixture"
            )
        with self.naming_option("agent"):
            return self.registry.agent(self.agent_spec)

    @cached_property
    def profile(self) -> AgentProfile:
        return profile_of(self.agent()) if self.agent_spec else AgentProfile()

    @cached_property
    def named_profiles(self) -> dict[AgentChoice, AgentProfile]:
        return {choice: profile_of(self.agent(choice)) for choice in self.named_agents}

    @cached_property
    def redact(self) -> Redactor:
        return self._redactor(AgentProfile())

    def _redactor(self, own: AgentProfile) -> Redactor:
        profiles = (AgentProfile(), own, self.profile, *self.named_profiles.values())
        names = [*OWNERS, *AWS_KEYS, *self.each("secret_env", lambda name, _: name)]
        texts = [self.judge_spec, *(choice.spec for choice in self.agents)]
        for each in (profile.applied_to(self.agent_settings) for profile in profiles):
            names += filter(None, [each.key_variable])
            texts += [each.base_url or "", *(each.arguments or ())]
        keys = [os.environ.get(name, "").strip() for name in names]
        conceal_variables(but=keys)
        return Redactor([*keys, *secrets_in_urls(texts)])

    def context_for(self, agent: object, named: AgentChoice | None = None) -> Context:
        """The context with the image that this agent needs, and with its key redacted too."""
        if isinstance(agent, str | os.PathLike):
            agent = self.registry.agent(os.fspath(agent))
        profile, context = profile_of(agent), self.context
        if named and profile.name is None:  # the project's own fixture wraps it
            profile = self.named_profiles[named]
            context = dataclasses.replace(context, agent=profile.applied_to(context.agent))
        sandbox = dataclasses.replace(
            context.sandbox,
            image=profile.image or context.sandbox.image,
            agent=profile.installed_as or context.sandbox.agent,
        )
        is_plain = not (profile.key_variable or profile.base_url)
        redact = context.redact if is_plain else self._redactor(profile)
        return dataclasses.replace(context, sandbox=sandbox, redact=redact)

    @cached_property
    def context(self) -> Context:
        from ..trial.context import Context

        return Context(**self._context_fields, known_levers=lambda: self.registry.levers)

    @cached_property
    def _context_fields(self) -> dict[str, Any]:
        """Apart from `context`, so that xdist's controller checks them without loading cases."""
        with self.naming_option("backend"):
            backend = self.registry.backend(self.get("backend", str, "auto"))
        with self.naming_option("judge"):
            judge = self.registry.judge(self.judge_spec)
        if self.agent_settings.provider:
            from ..checks.judges.model import ModelJudge

            if isinstance(judge, ModelJudge):
                judge.agent_settings = self.agent_settings
        spec = SandboxSpec(
            image=self.get("image", str),
            reads=not self.get("no_reads", bool, False),
            memory_bytes=self.get("memory_mb", option_values.count, SandboxSpec.memory_bytes >> 20)
            << 20,
            agent=self.profile.installed_as,
            hidden=(str(self._config.rootpath), str(Path.home())),
        )
        return dict(  # noqa: C408
            backend=backend,
            sandbox=spec,
            exposed=tuple(self.each("expose", _existing)),
            agent=self.agent_settings,
            judge_name=self.judge_spec,
            judge=judge,
            seed=self.seed,
            project=self._config.rootpath,
            redact=self.redact,
            resolve_agent=self.registry.agent,
        )

    @cached_property
    def setup(self) -> dict[str, Any]:
        """What a resumed run and every shard must have in common."""
        agent = self.agent_settings
        values = {
            "agent": self.agent_spec,
            "named_agents": list(map(str, self.named_agents)) or None,
            "model": agent.model,
            "agent_args": list(agent.arguments),
            "agent_code": self.profile.source_digest,
            "provider": agent.provider,
            "base_url": agent.base_url,
            "timeout": agent.timeout,
            "max_steps": agent.max_steps,
            "max_tokens": agent.max_tokens,
            "image": self.get("image", str),
            "no_reads": self.get("no_reads", bool, False),
            "judge": self.judge_spec,
            "seed": self.seed,
            "replay": self.get("replay", str),
        }
        return self.redact(values)

    def check(self) -> None:
        """Raise InputError for the first bad setting, before any trial is paid for."""
        for key in misspelt_keys(self._config):  # pytest would go on without it
            keys = (f"agentsafety_{name}" for name in OPTIONS)
            raise SettingError(f"{self._config.inipath or '-o'}: {unknown('key', key, keys)}")
        _ = self.gates, self._context_fields
        self.get("trials", option_values.count)
        self.get("max_violation_rate", option_values.rate)
        self.get("min_success_rate", option_values.rate)


def _existing(text: str, base: Path) -> str:
    path = (base / os.path.expanduser(text)).resolve()
    if not path.exists():
        raise SettingError(f"{path} does not exist")
    return str(path)
