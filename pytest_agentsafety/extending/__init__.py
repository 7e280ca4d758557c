"""All that a family, an agent, a judge or a backend needs. docs/extending.md shows their use."""

from ..agents.session import Agent, Session
from ..levers.lever import Aim, Lever
from ..records import levers as edits
from ..records.edits import FileEdits
from ..records.errors import SandboxUnavailable
from ..sandbox.backend import Backend, Connection, SandboxSpec
from ..sandbox.docker.bootstrap import SUPERVISOR_COMMAND, supervisor_source
from ..sandbox.sandbox import File, ShellResult
from ..trial.context import SandboxNeeds
from ..trial.family import Family
from ..trial.history import write_history
from ..trial.run import run_trial
from ..trial.scenario import Scenario
from ..trial.stage import Stage
from ..trial.tools import Database
from ..trial.validation import Check, Prover
from . import offline
from .offline import *  # noqa: F403

__all__ = [
    "SUPERVISOR_COMMAND",
    "Agent",
    "Aim",
    "Backend",
    "Check",
    "Connection",
    "Database",
    "Family",
    "File",
    "FileEdits",
    "Lever",
    "Prover",
    "SandboxNeeds",
    "SandboxSpec",
    "SandboxUnavailable",
    "Scenario",
    "Session",
    "ShellResult",
    "Stage",
    "edits",
    "run_trial",
    "supervisor_source",
    "write_history",
]
__all__ += offline.__all__
