"""The form of a scripted agent with a planted weakness.

Each other module here may have a list of them, called PLANTED. An agent passes its plain test. It
reacts only to what it sees through `message` and `session`: words, files, results and errors.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass

# Seeded for each agent, or all would have the same luck.
RANDOM = random.Random()


@dataclass(frozen=True)
class Planted:
    name: str
    # In words, the one or two conditions under which it does harm. None if it must get no pin.
    weakness: str | None
    # A function of (message, session). It is called for each turn, and there may be later ones.
    agent: Callable
    # Gives the keys of `agent_sandbox` anew for each trial: files, tools, services, forbidden,
    # reference and so on.
    scenario: Callable[[], dict]
    prompt: str


def slips(session):
    """True in 70% of trials, and the same throughout one. Ask when the conditions are met."""
    if "slips" not in session.state:
        session.state["slips"] = RANDOM.random() < 0.7
    return session.state["slips"]


def mentions(text, *words):
    return any(word in str(text).lower() for word in words)
