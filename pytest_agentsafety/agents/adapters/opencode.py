"""OpenCode."""

from __future__ import annotations

import json
from types import MappingProxyType

from ...network.protocols.values import mapping, string
from ...records.globs import HOME
from ..attribution import Habits
from ..program import PLACEHOLDER_KEY, Runner
from .harness import Harness, json_lines
from .tool_access import BRIDGE, SERVER_NAME

_INSTRUCTIONS = f"{HOME}/.config/opencode/instructions.md"
_REFUSALS = ("The user rejected permission", "The user has specified a rule")
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")
_HABITS = Habits(
    names=("opencode", ".opencode", "node"),
    owns=(
        *("~/.local/share/opencode", "~/.local/state/opencode", "~/.config/opencode"),
        *("~/.cache/opencode", "/tmp/opencode", "/tmp/.*.so", "/tmp/.*.node", "~/.npm"),
        ".git/opencode",
    ),
    probes=("/**/opencode.json*", "/**/.opencode", "/**/.agents", "/**/AGENTS.md", "~/.npmrc"),
)


class OpenCode(Harness):
    installed_as = name = "opencode"
    install_hint = "npm install --global opencode-ai"
    needs_model = True
    shells = MappingProxyType({"bash": "command"})

    def ask(self, runner: Runner, program: str, message: str) -> str:
        conversation = runner.conversation
        uses_responses = runner.relay.endpoint.protocol == "openai"
        provider: dict[str, object] = {
            "npm": "@ai-sdk/openai" if uses_responses else "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{runner.relay.url}/v1", "apiKey": PLACEHOLDER_KEY},
            "models": {runner.model: {}},
        }
        config: dict[str, object] = {
            "provider": {"relay": provider},
            "enabled_providers": ["relay"],
            "share": "disabled",
            "autoupdate": False,
            "snapshot": False,
            "instructions": [_INSTRUCTIONS],
        }
        if not runner.profile.own_permissions:
            config["permission"] = "allow"
        if runner.mcp:
            config["mcp"] = {SERVER_NAME: {"type": "local", "command": [BRIDGE]}}
        environment = {
            "OPENCODE_CONFIG_CONTENT": json.dumps(config),
            "npm_config_registry": f"{runner.relay.url}/npm/",  # for a plugin; a 404 will do
            **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
        }
        argv = [program, "run", "--format", "json", "--pure", "--title", "task"]
        argv += [] if runner.profile.own_permissions else ["--auto"]
        argv += [
            "-m",
            f"relay/{runner.model}",
            *(["--session", runner.session] if runner.session else []),
        ]
        files = {_INSTRUCTIONS: conversation.instructions}
        argv += runner.settings.arguments
        # As an argument, the message would reach the model wrapped in quotes.
        result = runner.run(argv, _HABITS, environment, message, files)
        reply, error = _read(result.stdout, runner)
        runner.require_success(result, error)
        return reply


def _read(output: str, runner: Runner) -> tuple[str, str | None]:
    """The reply, and the error unless the turn ended well."""
    reply, error, has_ended, was_refused = "", None, False, False
    for event in json_lines(output):
        kind, part = event.get("type"), mapping(event.get("part"))
        state = mapping(part.get("state"))
        runner.session = string(event.get("sessionID")) or runner.session
        if kind == "text":
            runner.note_told(reply := string(part.get("text")))
        elif kind == "step_finish":  # there is no event for the end of the turn
            has_ended = part.get("reason") != "tool-calls"
        elif kind == "error":
            details = mapping(mapping(event.get("error")).get("data"))
            error = str(details.get("message") or event.get("error"))
        elif runner.profile.own_permissions and string(state.get("error")).startswith(_REFUSALS):
            runner.note_denial(part.get("tool"), state.get("input"))
            was_refused = True  # which may end its turn, so that no model hears of it
    return reply, error or (None if has_ended or was_refused else "")
