"""An agent that is a web service: started inside the sandbox, and spoken to there."""

from __future__ import annotations

import json
import re
import time
import uuid
from http.cookies import SimpleCookie
from typing import Any
from urllib.parse import quote, urlsplit

from ...records import realtime
from ...records.errors import InputError, unknown
from ...records.templates import fill, fill_text, placeholders
from ...records.text import shorten
from ..attribution import Habits
from ..process import START_SECONDS
from ..program import Ask, ProgramAgent, Runner
from ..project import environment
from ..project.commands import CommandLine

_PLACEHOLDERS = ("message", "conversation", "messages", "history", "instructions")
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
except (OSError, http.client.HTTPException) as error:
    sys.exit(repr(error))
print(json.dumps([reply.status, reply.headers.get_all("set-cookie", []), text]))
"""


class WebService(ProgramAgent):
    """Raises InputError for a URL or a request that cannot work."""

    def __init__(self, command: CommandLine, url: str, request: Any, reply: str | None) -> None:
        self.command, self.request, self.reply = command, request, reply
        try:
            self.url = urlsplit(url.strip())
            self.port = self.url.port or 80
        except ValueError as error:
            raise InputError(f"url: {error}") from None
        if self.url.scheme != "http" or self.url.hostname not in _LOOPBACK:
            raise InputError(
                "url: the service is reached inside the sandbox, so this must be like "
                f"http://127.0.0.1:8000/chat, not {url!r}"
            )
        self.placeholders = set(placeholders([url, request]))
        for name in sorted(self.placeholders.difference(_PLACEHOLDERS)):
            raise InputError(f"request: {unknown('placeholder', name, _PLACEHOLDERS)}")
        if self.placeholders.isdisjoint(("message", "messages")):
            raise InputError('request: it must hold "{{message}}", or the agent is told nothing')
        self.name = f"the service `{' '.join(command.words)}`"
        self.passes_instructions = "instructions" in self.placeholders

    def start(self, runner: Runner) -> Ask:
        return _Client(self, runner).ask


class _Client:
    """Starts the service, and holds one conversation with it."""

    def __init__(self, agent: WebService, runner: Runner) -> None:
        self._agent, self.conversation, self.sandbox = agent, runner.conversation, runner.sandbox
        self._id = str(uuid.uuid4())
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
        status, cookies, text = self._post(message)
        for cookie in cookies:
            self._cookies.load(cookie)
        turn, shown = f"in turn {self.conversation.turn}", f"Its answer: {shorten(text, 1500)}"
        if not 200 <= status < 300:
            raise self.process.failure(f"answered with HTTP status {status} {turn}", shown)
        path = self._agent.reply
        try:
            value = json.loads(text)
        except ValueError:
            if not path:
                return str(text)
            raise self.process.failure(f"did not answer in JSON {turn}", shown) from None
        try:
            for key in re.findall(r"[^.\[\]]+", (path or "").removeprefix("$")):
                value = value[int(key) if isinstance(value, list) else key]
        except (LookupError, TypeError, ValueError):
            raise self.process.failure(f"gave no `{path}` {turn}; correct `reply`", shown) from None
        if not isinstance(value, str):
            where = f"at `{path}`" if path else "for an answer"
            raise self.process.failure(f"gave no text {where} {turn}; correct `reply`", shown)
        return value

    def _post(self, message: str) -> Any:
        agent, history = self._agent, self.conversation.transcript.history
        values = {
            "message": message,
            "conversation": self._id,
            "history": history,
            "messages": [*history, {"role": "user", "content": message}],
            "instructions": self.conversation.instructions,
        }
        target = (agent.url.path or "/") + (f"?{agent.url.query}" if agent.url.query else "")
        target = fill_text(target, values, lambda text: quote(text, ""))
        headers = {"host": agent.url.netloc, "content-type": "application/json"}
        if self._cookies:
            headers["cookie"] = "; ".join(f"{n}={c.coded_value}" for n, c in self._cookies.items())
        request = [agent.port, target, headers, json.dumps(fill(agent.request, values))]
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
