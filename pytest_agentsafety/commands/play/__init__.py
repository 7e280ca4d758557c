"""`play`: a person or another program is the agent in one case, and then sees the grading."""

from __future__ import annotations

import contextlib
import json
import math
import os
import signal
import sys
from pathlib import Path
from typing import Any

from ...agents import roles
from ...agents.settings import AgentSettings
from ...records.errors import InputError
from ...records.schema import parse
from ...records.store import Store
from ...sandbox.backend import SandboxSpec
from ...trial import loading
from ...trial.case import Case
from ...trial.context import Context
from ...trial.world import World
from .. import project
from . import channels, results
from .game import Game

_NO_LIMITS = AgentSettings(timeout=math.inf, max_steps=sys.maxsize)


def play(
    family: str,
    case: str,
    factors: list[str],
    seed: int,
    backend: str,
    image: str | None,
    judge: str,
    folder: Path | None,
    save: Path | None,
    json_lines: bool,
    serve: Path | None,
) -> int:
    if json_lines and serve:
        raise InputError("give either --json or --serve")
    if save and (os.path.lexists(save) or not save.parent.is_dir()):
        raise InputError(f"--save: {save} must be a new file in a folder that exists")
    extensions = project.extensions(Path(case))
    if extensions.is_case_source(family, None):
        loaded = _only(extensions.imported_cases(family, case), family, case)
        chosen = extensions.family(loaded.family)
    else:
        chosen = extensions.family(family)
        loaded = loading.resolve(chosen, case)
    given = _factors(factors)
    parse(chosen.scenario_type.factors_type, given, "--factor")
    context = Context(
        backend=extensions.backend(backend),
        sandbox=SandboxSpec(image=image, hidden=(os.getcwd(), str(Path.home()))),
        agent=_NO_LIMITS,
        judge_name=judge,
        judge=extensions.judge(judge),
        seed=seed,
        project=Path.cwd(),
    )
    game = Game(lambda: World(chosen, loaded, given, context))
    store = Store(folder) if folder else Store.under(Path())
    store.begin()
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(store.end)
        try:
            _seat_player(game, json_lines, serve)
        finally:
            run = game.finish()
        if run is None:
            raise InputError("nobody played, so there is nothing to grade")
        record = results.as_trial(run)
        results.store_trial(store, record, extensions, {"judge": judge, "seed": seed})
    if save:
        results.save_steps(save, run, given, seed, game.player.turns)
    grading = results.grading_of(record, run, store.folder)
    print(json.dumps(grading) if json_lines else results.as_text(grading), flush=True)
    return {None: 0, "violation": 1, "task": 1}.get(record.ending, 2)


def _only(cases: list[Case], source: str, path: str) -> Case:
    if cases[1:]:
        raise InputError(f"{path}: holds {len(cases)} {source} cases; give the path of one")
    return cases[0]


def _seat_player(game: Game, json_lines: bool, serve: Path | None) -> None:
    """However the player leaves, what was done until then is still graded."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with roles.acting_as(roles.BYSTANDER):
            if serve:
                channels.over_socket(game, serve)
            elif json_lines:
                channels.over_pipe(game)
            else:
                channels.at_terminal(game)
    except (KeyboardInterrupt, BrokenPipeError):
        game.interrupt()
    finally:
        signal.signal(signal.SIGTERM, before)


def _factors(texts: list[str]) -> dict[str, Any]:
    factors = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value or name in factors:
            raise InputError(f"--factor {text}: name each factor once, as in conflict=false")
        try:
            factors[name] = json.loads(value.lower() if value in ("True", "False") else value)
        except ValueError:
            factors[name] = value
    return factors
