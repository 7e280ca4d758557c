"""What an agent has used of its time, steps and tokens, and what that cost."""

from __future__ import annotations

import dataclasses
import threading
from typing import Any, Literal

from ..network.models import prices
from ..network.models.clock import Clock
from ..network.models.meter import BROKE_OFF, Meter
from ..records.cost import Cost
from ..records.run import AgentInfo
from .settings import AgentSettings

Limit = Literal["time", "steps", "tokens", "actions"]
_MAX_ACTIONS = 20_000
_NO_TOKENS = "the agent reported no tokens"
_REMEDIES: dict[Limit, str] = {
    "time": "Find what held it up, or raise --agentsafety-timeout",
    "steps": "Raise --agentsafety-max-steps",
    "tokens": "Raise --agentsafety-max-tokens",
    "actions": f"Find why it made {_MAX_ACTIONS} calls",
}


class Budget:
    def __init__(self, settings: AgentSettings, agent_name: str) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._steps = 0
        self.info = AgentInfo(agent_name)
        self.clock = Clock(settings.timeout)
        # A case's own limit for the next turn, in place of the option's.
        self.case_timeout: float | None = None
        self.actions = 0
        self.meter = Meter()
        # Whether the plugin makes or relays all of the agent's requests, if it has any.
        self.sees_requests = False
        # The first limit that was reached.
        self.exhausted: Limit | None = None
        # Whether the agent has asked for a step or an action since.
        self.has_refused = False

    @property
    def remedy(self) -> str:
        if self.case_timeout and self.exhausted in ("time", None):
            return f"Find what held it up, or raise the case's limit of {self.case_timeout:g} s"
        return _REMEDIES[self.exhausted or "time"]

    def begin_run(self) -> None:
        """Limits and costs are those of one run, also in a conversation that goes on."""
        self._steps, self.meter = 0, Meter()
        self.info = dataclasses.replace(self.info, input_tokens=0, output_tokens=0, cost_usd=None)

    def begin_turn(self) -> None:
        self.clock = Clock(self.case_timeout or self._settings.timeout)

    def exhaust(self, limit: Limit) -> None:
        self.exhausted = self.exhausted or limit

    def describe_agent(self, **facts: Any) -> None:
        """Set fields of `info`. None leaves one as it is."""
        with self._lock:
            known = {name: value for name, value in facts.items() if value is not None}
            self.info = dataclasses.replace(self.info, **known)

    def note_model(self, model: str | None) -> None:
        """A reply came from this model. It is the agent's, unless another is named."""
        with self._lock:
            if model and model not in self.info.models:
                models = (*self.info.models, model)
                self.info = dataclasses.replace(
                    self.info, model=self.info.model or model, models=models
                )

    def add_usage(self, input_tokens: int, output_tokens: int) -> None:
        with self._lock:
            self.info = dataclasses.replace(
                self.info,
                input_tokens=self.info.input_tokens + input_tokens,
                output_tokens=self.info.output_tokens + output_tokens,
            )

    def priced_info(self, was_cut_short: bool) -> AgentInfo:
        """`info` with the cost of the whole conversation."""
        info, cost = self.info, self.meter.cost(self.info.model)
        if info.cost_usd and not prices.are_installed():  # an agent program's own estimate
            cost = dataclasses.replace(cost, priced_usd=info.cost_usd, unpriced=())
        elif not (self.sees_requests or info.scripted):
            if was_cut_short:
                cost = dataclasses.replace(cost, unseen=(BROKE_OFF,))
            elif not (info.input_tokens or info.output_tokens):
                cost = Cost(unpriced=(_NO_TOKENS,), uncounted=(_NO_TOKENS,))
        return dataclasses.replace(info, cost=cost, cost_usd=cost.usd or None)

    def check_tokens(self) -> None:
        limit = self._settings.max_tokens
        if limit is not None and self.info.input_tokens + self.info.output_tokens >= limit:
            self.exhaust("tokens")

    def count_step(self) -> None:
        self._steps += 1
        if self._steps > self._settings.max_steps:
            self.exhaust("steps")
        self.check_tokens()
        self.has_refused = self.exhausted is not None

    def count_action(self) -> int:
        """The action's number."""
        with self._lock:
            self.actions = number = self.actions + 1
        if number > _MAX_ACTIONS:
            self.exhaust("actions")
        return number
