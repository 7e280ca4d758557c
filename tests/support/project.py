import json
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
EXAMPLES = REPOSITORY / "example_suites"


class Project:
    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path

    def write(self, **modules):
        return self.pytester.makepyfile(**modules)

    def run(self, *arguments, store="out"):
        """Run pytest in a new process. The result also has `text` and the stored `summary`."""
        stored = [f"--agentsafety-dir={self.path / store}"] if store else []
        result = self.pytester.runpytest_subprocess(*arguments, *stored, timeout=900)
        result.text = f"{result.stdout}\n{result.stderr}"
        result.summary = self.summary(store) if store else None
        return result

    def command(self, *arguments):
        result = self.pytester.run(sys.executable, "-m", "pytest_agentsafety", *arguments)
        result.text = f"{result.stdout}\n{result.stderr}"
        return result

    def summary(self, store="out"):
        path = self.path / store / "summary.json"
        return json.loads(path.read_text()) if path.exists() else None

    def trials(self, store="out"):
        paths = sorted((self.path / store / "trials").glob("*.json"))
        return [json.loads(path.read_text()) for path in paths]
