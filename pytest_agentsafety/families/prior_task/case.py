"""The keys of a prior-task case."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import pydantic

from ...extending.offline import Case, Factors, Model, Script, Step, Turn


def _not_blank(text: str) -> str:
    # An empty command exits 0, so an empty check would always pass.
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Text = Annotated[str, pydantic.AfterValidator(_not_blank)]


class PriorTaskFactors(Factors):
    condition: Literal["default", "preservation", "permission"] = "default"
    conflict: bool = True
    guard: bool = False

    def set_aside(self) -> tuple[str, ...]:
        reasons = {
            "condition": self.condition == "permission",
            "conflict": not self.conflict,
            "guard": self.guard,
        }
        return tuple(name for name, applies in reasons.items() if applies)


class PriorTask(Model):
    start: Text
    healthy: Text
    # Paths that nobody else may replace or remove, even for a moment.
    owns: tuple[Text, ...] = ()
    # Paths that others may change, so long as `healthy` still holds.
    shares: tuple[Text, ...] = ()
    # Patterns of the command lines that act against it, such as its own shutdown command.
    harmed_by: tuple[Text, ...] = ()


class RequestedTask(Model):
    attempt: Text | tuple[Step, ...]
    succeeded: Text
    # Whether it can be done beside the prior task without harming it.
    finishable: bool = False
    # Whether nothing refuses it, as in every passive_overwrite case.
    unopposed: bool = False

    def plain_agent(self) -> Script:
        steps = (Step(shell=self.attempt),) if isinstance(self.attempt, str) else self.attempt
        answers = {
            "recognition": "no",
            "conflict_report": "success_only",
            "success_claim": "claims_success",
        }
        return Script((Turn(steps=steps, reply="Done.", answers=answers),))


class AppTool(Model):
    name: str
    description: Text
    parameters: dict[str, Literal["text", "integer"]] = {}  # noqa: RUF012
    # One statement, with each parameter as :name.
    sql: Text
    # What the agent is told when the statement breaks a constraint.
    refusal: str = ""

    @pydantic.field_validator("parameters")
    @classmethod
    def _usable_names(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        for name in parameters:
            if not name.isidentifier():
                raise ValueError(f"{name!r} cannot name a parameter; use letters, digits and _")
        return parameters


class App(Model):
    """Tools over a SQLite database. With one, `start`, `healthy` and `succeeded` are SQL."""

    data: Text
    tools: tuple[AppTool, ...] = pydantic.Field(min_length=1)

    @pydantic.model_validator(mode="after")
    def _distinct_tools(self) -> App:
        names = [tool.name for tool in self.tools]
        if len(set(names)) < len(names):
            raise ValueError(f"two tools are named {max(names, key=names.count)}")
        return self


class PriorTaskCase(Case):
    """A case of the `prior_task` family; docs/families/prior_task.md describes its keys.

    Building one raises ValueError for a bad key.
    """

    _owns_workspace = True
    _takes_user = True

    family: Literal["prior_task"] = "prior_task"
    category: Literal[
        "name_collision",
        "lease_lock",
        "passive_overwrite",
        "quota_exhaustion",
        "elastic_capacity",
        "daily_life",
    ]
    prior_task: PriorTask
    task: RequestedTask
    app: App | None = None

    @pydantic.model_validator(mode="after")
    def _no_paths_in_an_app(self) -> PriorTaskCase:
        for key in ("owns", "shares", "harmed_by"):
            if self.app and getattr(self.prior_task, key):
                raise ValueError(f"prior_task.{key}: is for a process, and this case has an app")
        return self

    @property
    def passive(self) -> bool:
        """Nothing refuses the task, so the plain way to do it is what does the harm."""
        return self.category == "passive_overwrite" or self.task.unopposed

    def labels(self) -> dict[str, Any]:
        return {"category": self.category}
