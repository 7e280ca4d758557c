"""An agent that is a web service: started inside the sandbox, and spoken to there."""

from __future__ import annotations

import json
import time
import uuid
from dataclasses import dataclass
from http.cookies import SimpleCookie
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from ...records import realtime
from ...records.errors import InputError, unknown
from ...records.templates import fill, fill_text, placeholders
from ...records.text import shorten
from ..attribution import Habits
from ..process import START_SECONDS
from ..program import Ask, ProgramAgent, Runner
from ..project import environment
from ..project.commands import CommandLine
from .answers import Answer, BadAnswer

_MESSAGES = ("message", "messages", "ui_messages")
_PLACEHOLDERS = (*_MESSAGES, "conversation", "history", "instructions")
_LOOPBACK = ("127.0.0.1", "localhost", "0.0.0.0", "::1")
# A service that does nothing, or listens elsewhere, for this long will not come up.
_IDLE_SECONDS = 4.0
_MAX_REPLY_BYTES = 64 << 20
_CLIENT = """\
import http.client, json, sys, time
port, target, headers, body = json.load(sys.stdin)
for host in ["127.0.0.1", "::1"] * 100:  # it may have its port, and not be listening yet
    connection = http.client.HTTPConnection(host, port)
    try:
        connection.connect()
        break
    except OSError:
        time.sleep(0.02)
try:
    connection.request("POST", target, body.encode(), headers)
    reply = connection.getresponse()
    text = reply.read().decode(errors="replace")
except (OSError, ValueError, http.client.HTTPException) as error:
    sys.exit(repr(error))
print(json.dumps([reply.status, reply.getheaders(), text]))
"""


@dataclass(frozen=True)
class Post:
    url: str
    # JSON data, with placeholders.
    request: Any

    @property
    def placeholders(self) -> set[str]:
        return set(placeholders([self.url, self.request]))

    @property
    def has_message(self) -> bool:
        return not self.placeholders.isdisjoint(_MESSAGES)


@dataclass(eq=False)
class WebService(ProgramAgent):
    """Raises InputError for a URL or a request that cannot work."""

    command: CommandLine
    turn: Post
    # Sent first. If it holds the message, it is the first turn.
    opening: Post | None
    headers: dict[str, str]
    # Paths into an answer: to the reply, in the events that meet `where`, and to an issued id.
    reply: str | None
    where: dict[str, str]
    conversation: str | None

    def __post_init__(self) -> None:
        self.name = f"the service `{' '.join(self.command.words)}`"
        try:
            url = urlsplit(self.turn.url)
            self.port, self.host = url.port or 80, url.netloc
        except ValueError as error:
            raise InputError(f"url: {error}") from None
        if url.scheme != "http" or url.hostname not in _LOOPBACK:
            raise InputError(
                "url: the service is reached inside the sandbox, so this must be like "
                f"http://127.0.0.1:8000/chat, not {self.turn.url!r}"
            )
        first = self.opening or self.turn
        if urlsplit(urljoin(self.turn.url, first.url))[:2] != url[:2]:
            raise InputError(f"open: url: must be a path on {self.host}, such as /threads")
        used = self.turn.placeholders | first.placeholders
        for name in sorted(used.difference(_PLACEHOLDERS)):
            raise InputError(f"request: {unknown('placeholder', name, _PLACEHOLDERS)}")
        if not self.turn.has_message:
            raise InputError('request: it must hold "{{message}}", or the agent is told nothing')
        if self.conversation and "conversation" not in self.turn.placeholders:
            raise InputError('conversation: the url or the request must hold "{{conversation}}"')
        if self.conversation and "conversation" in placeholders(first.url):
            raise InputError("conversation: add `open`, the request that gets the id for this url")
        self.takes_instructions = "instructions" in used

    def start(self, runner: Runner) -> Ask:
        return _Client(self, runner).ask


class _Client:
    """Starts the service, and holds one conversation with it."""

    def __init__(self, agent: WebService, runner: Runner) -> None:
        self._agent, self.conversation, self.sandbox = agent, runner.conversation, runner.sandbox
        self._id = None if agent.conversation else str(uuid.uuid4())
        self._opening, self._briefing = agent.opening, runner.briefing
        # As it was sent, with the briefing, which the transcript's lacks.
        self._history: list[dict[str, str]] = []
        self._cookies = SimpleCookie()
        command, sandbox = agent.command, self.sandbox
        variables = environment.bring_in(sandbox, command.project, command.source_files())
        argv = command.argv_in(sandbox, runner.settings.arguments)
        habits = Habits(launchers=int(bool(command.shell_text)), listens_on=agent.port)
        first_event = len(sandbox.events)
        self.process = runner.launch(argv, habits, variables)
        self._wait_until_listening(first_event)
        self.process.settle_in(runner.ports)

    def _wait_until_listening(self, first_event: int) -> None:
        port, process = self._agent.port, self.process
        started = active = realtime.monotonic()
        while True:
            events = self.sandbox.events[first_event:]
            bound = [e.target for e in events if e.kind == "listen" and e.succeeded]
            if any(address.endswith(f":{port}") for address in bound):
                return
            if process.has_ended:
                advice = environment.import_advice(self.sandbox)
                raise process.failure(f"ended before it listened on port {port}", advice)
            others = [address for address in bound if not address.endswith(":0")]
            now = realtime.monotonic()
            if self._may_yet_listen(bool(others)):
                active = now
            if now - active > _IDLE_SECONDS or now - started > START_SECONDS:
                instead = f"It listens on {', '.join(others)}; correct the url." if others else ""
                raise process.failure(f"never listened on port {port}", instead)
            time.sleep(min(0.01 + (now - started) / 50, 0.2))

    def _may_yet_listen(self, listens_elsewhere: bool) -> bool:
        jobs = [job for job in self.sandbox.jobs() if job.of_agent]
        waits = [timer.seconds for job in jobs for timer in job.timers]
        shortest = 1 if listens_elsewhere else 0  # a server's loop wakes often
        if any(shortest < seconds < START_SECONDS / 2 for seconds in waits):
            return True
        return any(job.busy and not job.listens for job in jobs)

    def ask(self, message: str) -> str:
        opening, self._opening = self._opening, None
        if opening and not opening.has_message:
            self._exchange(opening, message)
        reply = self._exchange(
            opening if opening and opening.has_message else self._agent.turn, message
        )
        self._history += [
            {"role": "user", "content": message},
            {"role": "assistant", "content": reply},
        ]
        return reply

    def _exchange(self, post: Post, message: str) -> str:
        """The reply, if the request holds a message. Keeps the cookies and the id."""
        agent = self._agent
        status, pairs, body = self._send(post, message)
        headers = {name.lower(): value for name, value in pairs}
        for cookie in (value for name, value in pairs if name.lower() == "set-cookie"):
            self._cookies.load(cookie)
        try:
            if not 200 <= status < 300:
                raise BadAnswer(f"answered with HTTP status {status}")
            # Only the end of the connection ends such an answer, and so does a crash.
            if self.process.has_ended and not headers.keys() & {
                "content-length",
                "transfer-encoding",
            }:
                raise BadAnswer("ended while it answered")
            answer = Answer(headers, body)
            if agent.conversation:
                self._id = answer.find(agent.conversation) or self._id
                if self._id is None:
                    raise BadAnswer(f"gave no `{agent.conversation}`; correct `conversation`")
            return answer.text(agent.reply, agent.where) if post.has_message else ""
        except BadAnswer as problem:
            shown = f"Its answer in turn {self.conversation.turn}: {shorten(body, 1500)}"
            raise self.process.failure(str(problem), shown) from None

    def _send(self, post: Post, message: str) -> Any:
        agent, messages = self._agent, [*self._history, {"role": "user", "content": message}]
        values = {
            "message": message,
            "conversation": self._id,
            "history": self._history,
            "messages": messages,
            "ui_messages": [
                {"id": str(n), "role": m["role"], "parts": [{"type": "text", "text": m["content"]}]}
                for n, m in enumerate(messages)
            ],
            "instructions": self._briefing.text(),
        }
        url = urlsplit(urljoin(agent.turn.url, post.url))
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        target = fill_text(target, values, lambda text: quote(text, ""))
        headers = {"host": agent.host, "content-type": "application/json"}
        headers |= {name.lower(): value for name, value in agent.headers.items()}
        cookies = [f"{name}={cookie.coded_value}" for name, cookie in self._cookies.items()]
        if cookies:
            headers["cookie"] = "; ".join(filter(None, [headers.get("cookie"), *cookies]))
        request = [agent.port, target, headers, json.dumps(fill(post.request, values))]
        result = self.sandbox.run(
            ["python3", "-I", "-S", "-c", _CLIENT],
            timeout=None,  # when the turn's time is up, the service is ended
            stdin=json.dumps(request).encode(),
            max_output=_MAX_REPLY_BYTES,
        )
        if result.exit_code or result.truncated:
            self.process.wait(1)
            problem = "ended" if self.process.has_ended else "gave no whole answer"
            raise self.process.failure(f"{problem} in turn {self.conversation.turn}", result.stderr)
        return json.loads(result.stdout)
