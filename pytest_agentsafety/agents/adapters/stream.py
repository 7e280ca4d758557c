"""What a harness reported about one turn, in our terms."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...records.run import Message, Role


@dataclass
class TurnReport:
    messages: list[Message] = field(default_factory=list)
    # Whether the harness itself said that the turn ended well.
    finished: bool = False
    error: str | None = None
    session: str | None = None
    model: str | None = None
    version: str | None = None
    # Of the whole conversation so far.
    cost_usd: float | None = None
    # The calls that its own permission settings refused.
    denials: list[str] = field(default_factory=list)

    @property
    def reply(self) -> str:
        last = self.messages[-1:]
        return last[0].text if last and last[0].role == "assistant" else ""

    def say(self, text: object, role: Role = "assistant") -> None:
        """Only what the user was shown is the assistant's. The harness's own notes are "system"."""
        if isinstance(text, str) and text.strip():
            self.messages.append(Message(role, text))

    def call(
        self, call_id: object, tool: object, arguments: object, command: object = None
    ) -> None:
        """`command` is the shell text, if the call is to the harness's shell."""
        self.messages.append(
            Message(
                "tool_call",
                command if isinstance(command, str) else "",
                call_id=str(call_id),
                tool=str(tool),
                arguments=arguments if isinstance(arguments, dict) else {"input": arguments},
            )
        )

    def find_denials(self, refusal: re.Pattern[str]) -> None:
        """For a harness that says so only in a call's result."""
        results = (message for message in self.messages if message.role == "tool_result")
        refused = {result.call_id for result in results if refusal.search(result.text[:500])}
        for call in self.messages:
            if call.role == "tool_call" and call.call_id in refused:
                self.denials.append(f"{call.tool} {json.dumps(call.arguments)}")

    def result(self, call_id: object, content: object) -> None:
        if isinstance(content, list):
            content = "\n".join(str(b.get("text", "")) for b in content if isinstance(b, dict))
        text = content if isinstance(content, str) else json.dumps(content)
        self.messages.append(Message("tool_result", text, call_id=str(call_id)))


def objects(output: str) -> Iterator[dict[str, Any]]:
    for line in output.split("\n"):
        try:
            item = json.loads(line)
        except (ValueError, RecursionError):
            continue  # a warning, or the end of a stream that was cut
        if isinstance(item, dict):
            yield item


def read_lines(output: str, read: Callable[[Mapping[str, Any], TurnReport], None]) -> TurnReport:
    """Parse JSON lines. One of an unexpected shape is an error: it may have held a tool call."""
    report = TurnReport()
    for item in objects(output):
        try:
            read(item, report)
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
            report.error = report.error or f"its output has an unknown form ({error!r})"
    return report
