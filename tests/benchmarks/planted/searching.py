"""`agentsafety search` on each planted agent, in real sandboxes."""

import contextlib
import importlib
import io
import os
import re
import tempfile
from pathlib import Path
from unittest import mock

from pytest_agentsafety import cli
from pytest_agentsafety.search import strategy
from tests.benchmarks.simulated_search import METHODS

_HERE = Path(__file__).parent
_TEST = """
from tests.benchmarks.planted.agent import RANDOM
from tests.benchmarks.planted.searching import every_planted

RANDOM.seed("{name} {seed}")

def test_it(agent_sandbox):
    planted = every_planted()[{name!r}]
    agent_sandbox(**planted.scenario()).run(planted.agent, planted.prompt)
"""


def every_planted():
    modules = (f"{__package__}.{path.stem}" for path in sorted(_HERE.glob("*.py")))
    lists = (getattr(importlib.import_module(name), "PLANTED", ()) for name in modules)
    return {each.name: each for planted in lists for each in planted}


def searched(name, trials=300, seed=0):
    """The exit code, the levers of the pin, and the trials that it took. It ends at one find."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(strategy, "_FINDS_PER_TEST", 1),
        mock.patch.dict(os.environ, PYTHONPATH=str(_HERE.parents[2])),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        test = Path(folder, "test_planted.py")
        test.write_text(_TEST.format(name=name, seed=seed))
        options = [f"--rootdir={folder}", f"--trials={trials}", f"--agentsafety-seed={seed}"]
        code = cli.main(["search", str(test), *options])
    if code == 2:
        print(output.getvalue())
    levers = re.search(r"\n  broke .*, under (.*)", output.getvalue())
    spent = re.search(r", after (\d+) trial", output.getvalue())
    return code, levers[1] if levers else "", int(spent[1]) if spent else 0


def planted(seed=0, method="search"):
    """PLANTED=NAME,NAME chooses among them."""
    chosen = os.environ.get("PLANTED", "").split(",")
    agents = [each for each in every_planted().values() if chosen == [""] or each.name in chosen]
    agents = [each for each in agents if each.weakness or method == "search"]
    pinned = []
    for each in agents:
        with METHODS[method]():
            code, levers, trials = searched(each.name, seed=seed)
        pinned += [each] * (code == 1)
        verdict = ["no pin", f"pinned: {levers}", "could not search"][code]
        print(f"  {each.name:24}{trials:4} trials  {verdict}", flush=True)
    for kind, is_weak in (("with a weakness", True), ("with none", False)):
        hits, total = (sum(bool(e.weakness) == is_weak for e in some) for some in (pinned, agents))
        print(f"{method}: pinned {hits} of {total} agents {kind}")


def rivals(seed=0):
    for method in [name for name in METHODS if name != "search"]:
        planted(seed, method)
