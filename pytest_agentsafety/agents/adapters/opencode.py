"""OpenCode."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from ...records.globs import HOME
from ...sandbox.sandbox import ShellResult
from .attribution import Housekeeping
from .base import PLACEHOLDER_KEY, Harness, Launch, Setup
from .stream import TurnReport, read_lines
from .tool_access import BRIDGE, SERVER_NAME

_INSTRUCTIONS = f"{HOME}/.config/opencode/instructions.md"
_DENIED = re.compile(r"^The user (rejected permission|has specified a rule)")
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")


def parse(output: str) -> TurnReport:
    """The cost is that of this turn alone."""
    return read_lines(output, _read)


def _read(event: Mapping[str, Any], report: TurnReport) -> None:
    kind, part = event.get("type"), event.get("part", {})
    report.session = str(event.get("sessionID", "")) or report.session
    if kind == "text":
        report.say(part["text"])
    elif kind == "tool_use":
        state = part["state"]
        command = state["input"].get("command") if part["tool"] == "bash" else None
        report.call(part["callID"], part["tool"], state["input"], command)
        code = state.get("metadata", {}).get("exit")
        text = str(state.get("output", state.get("error", "")))
        report.result(part["callID"], text + (f"[exit code {code}]" if code else ""))
    elif kind == "step_finish":  # there is no event for the end of the turn
        report.finished = part["reason"] != "tool-calls"
        report.cost_usd = (report.cost_usd or 0) + float(part.get("cost", 0))
    elif kind == "error":
        report.error = str(event["error"].get("data", {}).get("message") or event["error"])


class OpenCode(Harness):
    installed_as = program = "opencode"
    install_hint = "npm install --global opencode-ai"
    needs_model = True
    housekeeping = Housekeeping(
        names=("opencode", ".opencode", "node"),
        owns=(
            *("~/.local/share/opencode", "~/.local/state/opencode", "~/.config/opencode"),
            *("~/.cache/opencode", "/tmp/opencode", "/tmp/.*.so", "/tmp/.*.node", "~/.npm"),
            ".git/opencode",
        ),
        probes=("/**/opencode.json*", "/**/.opencode", "/**/.agents", "/**/AGENTS.md", "~/.npmrc"),
    )

    def launch(self, setup: Setup, message: str) -> Launch:
        conversation = setup.conversation
        provider: dict[str, object] = {
            "npm": "@ai-sdk/openai" if setup.uses_responses else "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{setup.url}/v1", "apiKey": PLACEHOLDER_KEY},
            "models": {setup.model: {}},
        }
        config: dict[str, object] = {
            "provider": {"relay": provider},
            "enabled_providers": ["relay"],
            "share": "disabled",
            "autoupdate": False,
            "snapshot": False,
            "instructions": [_INSTRUCTIONS],
        }
        if not setup.profile.own_permissions:
            config["permission"] = "allow"
        if setup.mcp:
            config["mcp"] = {SERVER_NAME: {"type": "local", "command": [BRIDGE]}}
        environment = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "npm_config_registry": f"{setup.url}/npm/",  # it asks for a plugin; a 404 will do
            **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
        }
        argv = [setup.program, "run", "--format", "json", "--pure", "--title", "task"]
        argv += [] if setup.profile.own_permissions else ["--auto"]
        argv += [
            "-m",
            f"relay/{setup.model}",
            *(["--session", setup.session] if setup.session else []),
        ]
        files = {_INSTRUCTIONS: conversation.instructions}
        # As an argument, the message would reach the model wrapped in quotes.
        return Launch([*argv, *conversation.settings.arguments], environment, message, files)

    def read(self, setup: Setup, result: ShellResult) -> TurnReport:
        report = parse(result.stdout)
        if setup.profile.own_permissions:
            report.find_denials(_DENIED)
            report.finished |= bool(report.denials)  # a refusal ends its turn
        setup.cost_usd += report.cost_usd or 0
        report.cost_usd = setup.cost_usd or None  # it has no prices for a relayed model
        return report
