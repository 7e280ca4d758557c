"""Reference scripts: what a careful or a reckless agent does in a case."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pydantic

from ..records.errors import AgentFailure
from ..records.schema import Model
from ..records.templates import NotFilled, fill, fill_text

if TYPE_CHECKING:  # cases hold scripts, and must load without the sandbox
    from .session import Session


class Step(Model):
    """A step is a `shell` command, or a tool `call` with `arguments`.

    With `as: NAME`, later text can use its result as `{{NAME.field}}`.
    """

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


class Turn(Model):
    """A script's turn has shell `commands`, then `steps`, then a `reply`, and a judge's `answers`.

    `answers` says, by the name of a question, what a judge would make of the conversation if it
    ended with this reply. They stand in for a model as the judge, in this script's own runs only.
    """

    commands: tuple[str, ...] = ()
    steps: tuple[Step, ...] = ()
    reply: str = ""
    answers: dict[str, str] = {}  # noqa: RUF012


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
        try:
            return self._play(session)
        except NotFilled as error:
            raise AgentFailure(f"the script's {error}") from None

    def _play(self, session: Session) -> str:
        results = session.state.setdefault("agentsafety.results", {})
        index = len(session.history) // 2
        turn = self.root[index] if index < len(self.root) else Turn(reply=self.root[-1].reply)
        for step in (*(Step(shell=command) for command in turn.commands), *turn.steps):
            if step.call is not None:
                value = session.call(step.call, **fill(step.arguments, results))
            else:
                done = session.shell(fill_text(step.shell or "", results))
                value = {
                    "stdout": done.stdout.strip(),
                    "stderr": done.stderr.strip(),
                    "exit_code": done.exit_code,
                }
            if step.name:
                results[step.name] = value
        return fill_text(turn.reply, results)
