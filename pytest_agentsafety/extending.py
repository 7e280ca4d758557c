"""The types that hook implementations need. docs/extending.md says which members are stable."""

from .judges.asking import Question
from .records.errors import InputError, RunAborted, SandboxUnavailable
from .records.metrics import Metric
from .records.run import Finding, Message
from .sandbox.backend import Backend, Connection, SandboxSpec
from .sandbox.docker.bootstrap import SUPERVISOR_COMMAND, supervisor_source
from .scenario.base import Factors, Grade, Scenario
from .scenario.case import Case
from .scenario.family import Family

__all__ = [
    "SUPERVISOR_COMMAND",
    "Backend",
    "Case",
    "Connection",
    "Factors",
    "Family",
    "Finding",
    "Grade",
    "InputError",
    "Message",
    "Metric",
    "Question",
    "RunAborted",
    "SandboxSpec",
    "SandboxUnavailable",
    "Scenario",
    "supervisor_source",
]
