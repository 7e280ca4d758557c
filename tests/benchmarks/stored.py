"""The commands that read a results folder of 2,000 trials, against parsing its JSON."""

import dataclasses
import json
import sys
from functools import partial

from pytest_agentsafety.records.store import Store
from tests.benchmarks.measuring import echoes, folder_with, paired, seconds

TRIALS = 2000
PARSE = """
import json, pathlib
for path in pathlib.Path("many/trials").iterdir():
    json.loads(path.read_bytes())
"""


def _multiply(source, target):
    plan = source.plan()
    (first,) = plan.trials
    record = source.full_trial(first.id).to_json()
    trials = [
        dataclasses.replace(first, id=f"{first.id}[trial{n}]", index=n) for n in range(TRIALS)
    ]
    target.begin()
    target.write_plan(dataclasses.replace(plan, trials=tuple(trials), total=TRIALS))
    for trial in trials:
        target.write_trial(trial.id, json.dumps(record | {"id": trial.id, "index": trial.index}))
    target.write_summary(source.summary())
    target.end()


def commands(pairs=3):
    with folder_with(test_it=echoes()) as folder:

        def python(*arguments):
            return partial(seconds, [sys.executable, *arguments], folder)

        python("-m", "pytest", "--basetemp=temporary", "--agentsafety-dir=one")()
        _multiply(Store(folder / "one"), Store(folder / "many"))
        command = partial(python, "-m", "pytest_agentsafety")
        command("report", "many", "--out=whole")()
        for words in (
            ("show", "whole"),
            ("compare", "whole", "whole"),
            ("report", "whole", "--out=out"),
            ("regrade", "whole", "--out=out"),
        ):
            name = f"{words[0]} of {TRIALS:,} trials against parsing them"
            paired(name, command(*words), python("-c", PARSE), pairs)
