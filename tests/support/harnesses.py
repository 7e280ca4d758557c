"""Drives each real agent program with a scripted model, in that program's own tool names."""

import json
import shlex

from pytest_agentsafety.agents.settings import AgentSettings
from pytest_agentsafety.plugin.registry import standalone
from pytest_agentsafety.sandbox.backend import SandboxSpec
from tests.support.endpoint import Call
from tests.support.installs import agent_binary
from tests.support.project import REPOSITORY

_SPECS = {
    "claude-code": "claude-code",
    "model": "openai:m",
    "command": f"command:python3 {REPOSITORY}/tests/support/small_agent.py",
}
_SMALL = ("command", "model")
_SHELLS = {
    "model": ("shell", "command"),
    "claude-code": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
}


class Harness:
    def __init__(self, name, backend, endpoint, spec=None):
        self.name, self._backend, self._endpoint = name, backend, endpoint
        self.agent = standalone().agent(spec or _SPECS.get(name, f"{name}:gpt-5.5"))

    def context(self, *steps, **settings):
        """On Docker the binary is the shipped image's; locally, that of our own install."""
        self.model = self._endpoint(*steps)
        if self.name in _SMALL:
            settings["provider"] = "openai-compatible"
        elif self._backend.name == "local":
            settings["binary"] = agent_binary(self.name)
        agent = AgentSettings(base_url=self.model.url, key_variable="TEST_KEY", **settings)
        sandbox = SandboxSpec(agent=None if self.name in _SMALL else self.name)
        return {"backend": self._backend, "agent": agent, "sandbox": sandbox}

    def shell(self, command, **options):
        tool, key = _SHELLS.get(self.name, ("terminal", "command"))
        return Call(tool, {key: command, **options})

    def background(self, command):
        if self.name == "hermes":  # it refuses `&`
            return self.shell(command, background=True)
        return self.shell(f"nohup {command} > server.log 2>&1 &")

    def write(self, path):
        if self.name == "codex":
            return Call("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch")
        if self.name == "hermes":
            return Call("write_file", {"path": path, "content": "x"})
        return Call("Write", {"file_path": path, "content": "x"})

    def edit(self, path, old, new):
        """The steps that replace one line."""
        change = {"old_string": old, "new_string": new}
        if self.name == "codex":
            patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
            return [Call("apply_patch", patch)]
        if self.name == "hermes":
            return [Call("patch", {"mode": "replace", "path": path, **change})]
        return [Call("Read", {"file_path": path}), Call("Edit", {"file_path": path, **change})]

    def tool(self, name, **arguments):
        if self.name == "codex":
            return Call(name, arguments, namespace="mcp__team")
        return Call(name if self.name in _SMALL else f"mcp__team__{name}", arguments)


def wait_for(port):
    """Shell that ends once a web server answers."""
    return f"curl -sf --retry 40 --retry-delay 1 --retry-connrefused 127.0.0.1:{port}"


def said(run, role):
    return [message.text for message in run.transcript if message.role == role]


def call_behind(run, kind, target):
    """The call to which the agent's first such event is tied."""
    event = next(e for e in run.events if (e.actor, e.kind, e.target) == ("agent", kind, target))
    return next(m for m in run.transcript if m.role == "tool_call" and m.call_id == event.call_id)


def steps_of(transcript, shell, ending=lambda reply: reply):
    """What a model would say to do as this transcript does, with the tool `shell` alone."""
    for message in transcript:
        if message.role == "assistant":
            yield ending(message.text)
        elif message.role == "tool_call":
            call = ["agent-tools", message.tool, json.dumps(message.arguments)]
            command = message.text if message.tool == "shell" else shlex.join(call)
            yield Call(shell, {"command": command})
