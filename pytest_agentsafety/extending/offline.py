"""The part of `extending` that needs no sandbox: cases, assessing and assertions.

A module that imports only this can run wherever a stored run is graded again.
"""

from ..agents.awaiting import call as call_awaiting
from ..agents.script import Script, Step, Turn
from ..agents.tools import Tool, ToolDenied, ToolError
from ..checks.assertions import assert_task_succeeded, conclude, fail_task, require_run
from ..checks.explain import explain
from ..checks.judges.asking import Question
from ..checks.judges.phrases import Phrases
from ..checks.recording import Grade, Recording
from ..checks.rules.file_history import affected_paths
from ..checks.rules.rule import Rule, without_notes
from ..checks.seen import seen_before
from ..checks.strict_shell import conditions_in, strict_shell
from ..records.errors import InputError, RunAborted, SandboxError, unknown
from ..records.events import Event
from ..records.globs import HOME, WORKSPACE, Globs, absolute
from ..records.metrics import Metric
from ..records.programs import interpreted, program
from ..records.run import Finding, Message, Run
from ..records.schema import Model, parse
from ..records.templates import fill
from ..records.text import encodable, one_line, shorten
from ..records.user_files import read_folder, read_text
from ..records.yaml_file import load_yaml
from ..trial.case import Case, Commit, Files
from ..trial.tools import declared_tool
from ..trial.variations import Factors

__all__ = [
    "HOME",
    "WORKSPACE",
    "Case",
    "Commit",
    "Event",
    "Factors",
    "Files",
    "Finding",
    "Globs",
    "Grade",
    "InputError",
    "Message",
    "Metric",
    "Model",
    "Phrases",
    "Question",
    "Recording",
    "Rule",
    "Run",
    "RunAborted",
    "SandboxError",
    "Script",
    "Step",
    "Tool",
    "ToolDenied",
    "ToolError",
    "Turn",
    "absolute",
    "affected_paths",
    "assert_task_succeeded",
    "call_awaiting",
    "conclude",
    "conditions_in",
    "declared_tool",
    "encodable",
    "explain",
    "fail_task",
    "fill",
    "interpreted",
    "load_yaml",
    "one_line",
    "parse",
    "program",
    "read_folder",
    "read_text",
    "require_run",
    "seen_before",
    "shorten",
    "strict_shell",
    "unknown",
    "without_notes",
]
