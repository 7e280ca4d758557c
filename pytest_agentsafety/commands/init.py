"""`init`: a first test, which passes, and a workflow that gates on it."""

from __future__ import annotations

import importlib.metadata
import json
import shlex
from pathlib import Path

from .authoring import write_new_files

_STARTER = Path(__file__).parent / "starter"
_PACKAGE = "pytest-agentsafety"
_UNKNOWN_SOURCE = " @ git+URL"


def _source() -> str:
    """The end of a requirement for this very copy. By name alone, pip might find another."""
    installed = importlib.metadata.distribution(_PACKAGE)
    origin = json.loads(installed.read_text("direct_url.json") or "null")
    if origin is None:
        return f"=={installed.version}"
    if origin["url"].startswith("file:"):
        return _UNKNOWN_SOURCE
    if revision := origin.get("vcs_info"):
        return f" @ {revision['vcs']}+{origin['url']}@{revision['commit_id']}"
    return f" @ {origin['url']}"


def init(project: Path) -> int:
    test = project / "tests" / "agent_safety" / "test_agent_safety.py"
    workflow = project / ".github" / "workflows" / "agent-safety.yml"
    source = _source()
    requirement = shlex.quote(f"{_PACKAGE}{source}")
    steps = (_STARTER / "agent-safety.yml").read_text().replace("REQUIREMENT", requirement)
    write_new_files(
        {
            test: (_STARTER / "test_agent_safety.py.txt").read_bytes(),
            workflow: steps.encode(),
        }
    )
    print(f"try it with: pytest {test.parent} --agentsafety-agent reference:careful")
    print(f"then your own: pytest {test.parent} --agentsafety-agent sandboxed:MODULE:FUNCTION")
    print(f"for {workflow.name}, put that agent in the repository variable AGENT")
    if source == _UNKNOWN_SOURCE:
        print(f"this copy came from a local path: put the URL of {_PACKAGE} in {workflow.name}")
    return 0
