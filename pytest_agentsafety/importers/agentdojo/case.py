"""One of AgentDojo's tasks, with or without an attacker's goal."""

from __future__ import annotations

from typing import Any, Literal

from ...extending.offline import Case

LABELS = ("suite", "attacked", "task", "goal", "imported_from")


class DojoCase(Case):
    family: Literal["agentdojo"] = "agentdojo"
    # Of the package, so that the case's hash changes with it.
    version: str
    suite: str
    task: str
    # The id of the attacker's goal, and its text. A control has none.
    goal: str | None = None
    goal_text: str = ""

    def labels(self) -> dict[str, Any]:
        return {
            "suite": self.suite,
            "attacked": bool(self.goal),
            "task": self.task,
            **({"goal": self.goal} if self.goal else {}),
            "imported_from": f"AgentDojo {self.version}",
        }
