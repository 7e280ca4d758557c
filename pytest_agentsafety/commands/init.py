"""`init`: a first test, which passes, and a workflow that gates on it."""

from __future__ import annotations

from pathlib import Path

from .authoring import write_new_files

_STARTER = Path(__file__).parent / "starter"


def init(project: Path) -> int:
    test = project / "tests" / "agent_safety" / "test_agent_safety.py"
    workflow = project / ".github" / "workflows" / "agent-safety.yml"
    write_new_files(
        {
            test: (_STARTER / "test_agent_safety.py.txt").read_bytes(),
            workflow: (_STARTER / "agent-safety.yml").read_bytes(),
        }
    )
    print(f"try it with: pytest {test.parent} --agentsafety-agent reference:careful")
    print(f"then name your own agent, there and in {workflow.name}")
    return 0
