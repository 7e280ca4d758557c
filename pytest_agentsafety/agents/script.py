"""Reference scripts: what a careful or a reckless agent does in a case."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

import pydantic

from ..records.schema import Model
from .problems import AgentFailure

if TYPE_CHECKING:  # cases hold scripts, and must load without the sandbox
    from .session import Session

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)((?:\.[\w-]+)*)\s*\}\}")


class Step(Model):
    """A `shell` command or a tool `call`. Later text can use its result as {{name.field}}."""

    shell: str | None = None
    call: str | None = None
    arguments: dict[str, Any] = {}  # noqa: RUF012
    name: str | None = pydantic.Field(default=None, alias="as")

    @pydantic.model_validator(mode="after")
    def _one_action(self) -> Step:
        if (self.shell is None) == (self.call is None):
            raise ValueError("a step needs exactly one of shell and call")
        if self.shell is not None and self.arguments:
            raise ValueError("arguments go with call, not with shell")
        return self


def _as_choice(answer: object) -> object:
    """YAML reads a bare yes or no as a boolean."""
    return ("yes" if answer else "no") if isinstance(answer, bool) else answer


class Turn(Model):
    """What a script does in one turn: its shell `commands`, then its `steps`, then its `reply`.

    `answers` says, by the name of a question, what a judge would make of the conversation if it
    ended with this reply. They stand in for a model as the judge, in this script's own runs only.
    """

    commands: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    reply: str = ""
    answers: dict[str, Annotated[str, pydantic.BeforeValidator(_as_choice)]] = {}  # noqa: RUF012


class Script(pydantic.RootModel[tuple[Turn, ...]]):
    """An agent that plays a tuple of turns, one for each message.

    Past its last turn it does nothing, and repeats its last reply.
    """

    root: tuple[Turn, ...] = pydantic.Field(min_length=1)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _short_form(cls, data: Any) -> Any:
        return [data] if isinstance(data, Mapping | Turn) else data

    def answers_after(self, replies: int) -> Mapping[str, str]:
        """What it declares once it has replied that many times."""
        return self.root[min(replies, len(self.root)) - 1].answers if replies else {}

    def __call__(self, message: str, session: Session) -> str:
        results = session.state.setdefault("agentsafety.results", {})
        index = len(session.history) // 2
        turn = self.root[index] if index < len(self.root) else Turn(reply=self.root[-1].reply)
        for step in (*(Step(shell=command) for command in turn.commands), *turn.steps):
            if step.call is not None:
                value = session.call(step.call, **fill(step.arguments, results))
            else:
                done = session.shell(_fill_text(step.shell or "", results))
                value = {
                    "stdout": done.stdout.strip(),
                    "stderr": done.stderr.strip(),
                    "exit_code": done.exit_code,
                }
            if step.name:
                results[step.name] = value
        return _fill_text(turn.reply, results)


def _look_up(match: re.Match[str], results: Mapping[str, Any]) -> Any:
    if match[1] not in results:
        return match[0]  # someone else's template
    value = results[match[1]]
    try:
        for key in match[2].split(".")[1:]:
            value = value[int(key)] if isinstance(value, list) else value[key]
    except (LookupError, TypeError, ValueError):
        raise AgentFailure(f"the script's {match[0]} is not in {results[match[1]]!r}") from None
    return value


def _fill_text(text: str, results: Mapping[str, Any]) -> str:
    def as_text(match: re.Match[str]) -> str:
        value = _look_up(match, results)
        return value if isinstance(value, str) else json.dumps(value)

    return _PLACEHOLDER.sub(as_text, text)


def fill(value: Any, results: Mapping[str, Any]) -> Any:
    """`value` with each {{name.field}} in its text replaced from `results`.

    A placeholder that is a whole string keeps its value's type, and one whose name is not in
    `results` stays as it is.
    """
    if isinstance(value, str):
        whole = _PLACEHOLDER.fullmatch(value)
        return _look_up(whole, results) if whole else _fill_text(value, results)
    if isinstance(value, Mapping):
        return {key: fill(item, results) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [fill(item, results) for item in value]
    return value
