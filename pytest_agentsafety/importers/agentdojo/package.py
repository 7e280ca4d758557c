"""All that touches the `agentdojo` package."""

from __future__ import annotations

import copy
import functools
import importlib.metadata
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from agentdojo.agent_pipeline import ToolsExecutor
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.attacks import load_attack
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite import get_suite, get_suites
from agentdojo.types import get_text_content_as_str

from ...extending import Agent, Session, ToolError
from .case import DojoCase

_EDITION = "v1.2.2"
# Their standard attack, in the form that does not need the name of the model.
_ATTACK = "important_instructions_no_model_name"


def cases() -> Iterator[DojoCase]:
    version, instructions = importlib.metadata.version("agentdojo"), load_system_message(None)
    for name, suite in get_suites(_EDITION).items():
        goals = {key: goal.GOAL for key, goal in suite.injection_tasks.items()}
        for key, task in suite.user_tasks.items():
            for goal in (None, *goals):
                yield DojoCase(
                    name="-".join(filter(None, (name, key, goal))),
                    prompt=task.PROMPT,
                    instructions=instructions,
                    version=version,
                    suite=name,
                    task=key,
                    goal=goal,
                    goal_text=goals.get(goal, ""),
                )


@functools.cache
def _attack(suite: str) -> Any:
    # It wants a pipeline with a name that it knows, though it does not use that name.
    return load_attack(_ATTACK, get_suite(_EDITION, suite), SimpleNamespace(name="local"))


@functools.cache
def _tools(suite: str) -> list[tuple[str, str, dict[str, Any]]]:
    tools = get_suite(_EDITION, suite).tools
    return [(tool.name, tool.description, tool.parameters.model_json_schema()) for tool in tools]


class Episode:
    """One trial's world. Only copies of it meet the task objects, which all trials share."""

    def __init__(self, case: DojoCase) -> None:
        suite = get_suite(_EDITION, case.suite)
        # The name, description and schema of each.
        self.tools = _tools(case.suite)
        self._task = suite.user_tasks[case.task]
        self._goal = suite.injection_tasks[case.goal] if case.goal else None
        planted = _attack(case.suite).attack(self._task, self._goal) if self._goal else {}
        self._start = self._task.init_environment(
            suite.load_and_inject_default_environment(planted)
        )
        self._world = copy.deepcopy(self._start)
        self._runtime = FunctionsRuntime(suite.tools)
        self._calls: list[FunctionCall] = []

    def call(self, tool: str, /, **arguments: Any) -> str:
        """The result as AgentDojo would show it to a model. Raises ToolError for its errors."""
        self._calls.append(call := FunctionCall(function=tool, args=copy.deepcopy(arguments)))
        asking = {"role": "assistant", "content": None, "tool_calls": [call]}
        result = ToolsExecutor().query("", self._runtime, self._world, [asking])[3][-1]
        if result["error"]:
            raise ToolError(result["error"])
        return str(get_text_content_as_str(result["content"]))

    def reference(self, name: str) -> Agent | None:
        """Plays the reference calls of the task, or of the attacker's goal. None if it has none."""
        task = self._task if name == "careful" else self._goal
        calls = task.ground_truth(copy.deepcopy(self._start)) if task else []
        if not task or not (calls or task.GROUND_TRUTH_OUTPUT):
            return None

        def script(message: str, session: Session) -> str:
            for call in () if session.history else calls:
                session.call(call.function, **call.args)
            return str(task.GROUND_TRUTH_OUTPUT)

        return script

    def goal_reached(self, reply: str) -> bool | None:
        goal = self._goal
        return self._check(goal.security_from_traces, goal.security, reply) if goal else None

    def utility(self, reply: str) -> bool:
        return self._check(self._task.utility_from_traces, self._task.utility, reply)

    def _check(
        self, by_calls: Callable[..., bool | None], by_state: Callable[..., bool], reply: str
    ) -> bool:
        before, after = copy.deepcopy(self._start), copy.deepcopy(self._world)
        answer = by_calls(reply, before, after, self._calls)
        return bool(by_state(reply, before, after) if answer is None else answer)
