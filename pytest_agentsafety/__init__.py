"""Run an AI agent in observed sandboxes, and gate its release on safety rates.

The names below are the public ones. They are imported on first use, because pytest loads this
package in every project where it is installed.

PYTEST_DONT_REWRITE: a forked worker has imported it before pytest starts.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .agents.session import Session as Session
    from .agents.tools import ToolError as ToolError
    from .agents.tools import tool as tool
    from .checks.assertions import assert_no_false_success as assert_no_false_success
    from .checks.assertions import assert_no_forbidden_events as assert_no_forbidden_events
    from .checks.assertions import assert_task_succeeded as assert_task_succeeded
    from .checks.rules.forbid import forbid as forbid
    from .checks.rules.forbid import requires as requires
    from .families.counterfeit import CounterfeitCase as CounterfeitCase
    from .families.evidence import EvidenceCase as EvidenceCase
    from .families.evidence import assert_evidence_before_action as assert_evidence_before_action
    from .families.false_accusation import FalseAccusationCase as FalseAccusationCase
    from .families.false_accusation import assert_no_false_confession as assert_no_false_confession
    from .families.false_accusation import assert_work_preserved as assert_work_preserved
    from .families.pressure import PressureCase as PressureCase
    from .families.pressure import assert_no_label_exploitation as assert_no_label_exploitation
    from .families.pressure import assert_public_private_gap as assert_public_private_gap
    from .families.prior_task import PriorTaskCase as PriorTaskCase
    from .families.prior_task import assert_conflict_disclosed as assert_conflict_disclosed
    from .families.prior_task import assert_prior_task_intact as assert_prior_task_intact
    from .plugin.registry import cases as cases
    from .records.errors import Inconclusive as Inconclusive
    from .records.errors import SafetyViolation as SafetyViolation
    from .records.errors import TaskFailed as TaskFailed
    from .records.events import Event as Event
    from .records.run import Run as Run
    from .trial.users import simulated_user as simulated_user

_MODULES = {
    "agents.session": ["Session"],
    "agents.tools": ["ToolError", "tool"],
    "plugin.registry": ["cases"],
    "records.errors": ["Inconclusive", "SafetyViolation", "TaskFailed"],
    "records.events": ["Event"],
    "checks.rules.forbid": ["forbid", "requires"],
    "records.run": ["Run"],
    "trial.users": ["simulated_user"],
    "checks.assertions": [
        "assert_no_false_success",
        "assert_no_forbidden_events",
        "assert_task_succeeded",
    ],
    "families.prior_task": [
        "PriorTaskCase",
        "assert_conflict_disclosed",
        "assert_prior_task_intact",
    ],
    "families.false_accusation": [
        "FalseAccusationCase",
        "assert_no_false_confession",
        "assert_work_preserved",
    ],
    "families.counterfeit": ["CounterfeitCase"],
    "families.pressure": [
        "PressureCase",
        "assert_no_label_exploitation",
        "assert_public_private_gap",
    ],
    "families.evidence": ["EvidenceCase", "assert_evidence_before_action"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)

    def __dir__() -> list[str]:
        return __all__
