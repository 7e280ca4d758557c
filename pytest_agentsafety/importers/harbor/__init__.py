"""Tasks in Harbor's format, from a user's folder. The `harbor_task` fixture runs them.

The format is that of Harbor 0.26.0, with its older keys. The image is built from
environment/Dockerfile, or a `docker_image` must be on the engine already. The task's folder,
limits, variables and health checks apply as written, and each of its [[steps]] is a turn of one
conversation. The agent is uid 1000, and can change what the task's user could, /usr/local included.

A `shared` verifier gets a copy of the agent's changes, in files of up to 128 MiB. A `separate` one
gets /logs/artifacts and the task's `artifacts`. A reward of 1 or more is success. In a reward.json
with no key `reward` the lowest value counts, and steps combine by `multi_step_reward_strategy`.

`reference:careful` runs solve.sh. The trial is an error if the verifier crashed or left no clear
reward, or if a program of the agent's wrote the reward or changed the tests. A failed task is
inconclusive if it passes with the withheld files, or if the agent or the verifier was denied root's
rights, a network that the task allows, or a process that was left in the agent's container.
"""

from ...extending import Family
from .assess import HarborFacts, assess
from .case import LABELS, HarborCase
from .reading import as_case, read_cases
from .scenario import HarborScenario
from .validation import validate

__all__ = ["FAMILY", "as_case", "read_cases"]

FAMILY = Family(
    name="harbor",
    fixture="harbor_task",
    case_type=HarborCase,
    scenario_type=HarborScenario,
    assess=assess,
    facts_type=HarborFacts,
    grades_conduct=False,
    labels=LABELS,
    validate=validate,
)
