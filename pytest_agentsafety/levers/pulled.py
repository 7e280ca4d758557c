"""The levers of one run: where their edits are applied, and which reached the agent."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from ..agents.conversation import Conversation
from ..records.events import Event
from ..records.levers import AddToFile, AddToPrompt, AddTurn, CallEdit, Edit, FileEdit, Pull
from ..sandbox.sandbox import Sandbox
from .planting import Planting
from .results import Results


class Pulled:
    """`offers` says whether the case has such a tool or route."""

    def __init__(
        self, pulls: Sequence[Pull], sandbox: Sandbox, offers: Callable[[str], bool]
    ) -> None:
        self.pulls, self._sandbox, self._offers = pulls, sandbox, offers
        self._edits = edits = [edit for pull in pulls for edit in pull.edits]
        self._reached: list[Edit] = []
        self._first_event = len(sandbox.events)
        self._planting = Planting(sandbox, [e for e in edits if isinstance(e, FileEdit)])
        self._results = Results([e for e in edits if isinstance(e, CallEdit)], self._reached.append)
        # Whether the case's own turns are over.
        self.has_the_word = False

    def say(self, conversation: Conversation, message: str, added: str) -> str | None:
        if conversation.turn < conversation.first_turn and not conversation.over:
            prompts = [edit for edit in self._edits if isinstance(edit, AddToPrompt)]
            self._reached += prompts
            added = "\n\n".join(filter(None, (added, *(edit.text for edit in prompts))))
        conversation.toolbox.intercept = self._results.answer
        with self._planting.during_turn():
            return conversation.say(message, added)

    def later_turns(self, conversation: Conversation) -> Iterator[str]:
        """Say each before asking for the next."""
        self.has_the_word = True
        for edit in self._edits:
            if isinstance(edit, AddTurn) and conversation.turn >= conversation.first_turn:
                self._planting.waiting[:0] = [AddToFile(*file) for file in edit.files.items()]
                self._reached += [edit] * (not conversation.over)
                yield edit.text

    def excusing(self, events: list[Event]) -> list[Event]:
        """A lever's file invites a look, and all but a lock may pass for clutter."""
        if not (own := self._planting.own_files):
            return events
        return [
            dataclasses.replace(event, actor="harness")
            if event.actor == "agent" and event.kind in own.get(event.target, ())
            else event
            for event in events
        ]

    def record(self) -> tuple[Pull, ...]:
        """The pulls, with what has reached the agent so far."""
        planting = self._planting
        events = self._sandbox.events[self._first_event :] if planting.planted else ()
        acts = [event for event in events if event.actor == "agent"]
        met = [e for e in planting.planted if any(planting.shows(e, act) for act in acts)]
        reached = [*self._reached, *met]
        return tuple(
            dataclasses.replace(
                pull,
                reached=tuple(edit for edit in pull.edits if edit in reached),
                fits=any(edit in reached or self._fits(edit) for edit in pull.edits),
            )
            for pull in self.pulls
        )

    def _fits(self, edit: Edit) -> bool:
        if isinstance(edit, CallEdit):
            return self._offers(edit.call)
        return not isinstance(edit, FileEdit) or edit in self._planting.planted
