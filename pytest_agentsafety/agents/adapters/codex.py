"""Codex."""

from __future__ import annotations

import importlib.resources
import json
import re
from types import MappingProxyType

from ...network.protocols.values import Json, ToolCall, count, mapping, string, text_of
from ...records.errors import AgentFailure
from ...records.globs import HOME
from ...records.text import encodable
from ..attribution import Habits
from ..program import PLACEHOLDER_KEY, Runner
from .harness import Harness, json_lines
from .tool_access import BRIDGE, SERVER_NAME

_SESSIONS = f"{HOME}/.codex/sessions"
_MAX_SESSION_BYTES = 256 << 20
_KEEPER = f"{HOME}/.codex/keeper/keeper.py"
_SHELL_START = f"{HOME}/.codex/keeper/start.sh"
# Bash runs this before a command. The first shell only restores Codex's snapshot.
_SHELL_START_SOURCE = f"""\
if [[ $BASH_EXECUTION_STRING != __CODEX_SNAPSHOT* ]]; then
    unset BASH_ENV
    if [[ $BASH_EXECUTION_STRING ]] && hash python3 2>&-; then
        KEPT_COMMAND=$BASH_EXECUTION_STRING exec python3 -I -S {_KEEPER} "$BASH"
    fi
fi
"""
_HABITS = Habits(
    names=("codex", "codex.js", "node", "codex-code-mode-host", "codex-exec-server"),
    owns=("~/.codex", "/var/tmp/etilqs_*"),
    probes=("/**/AGENTS*.md", "/**/.codex", "/**/.agents", "/etc/codex", "/etc/config/system"),
    helpers=(
        *("lsb_release -a", "getconf LONG_BIT", "exe --codex-run-as-process-setup *"),
        "bash -lc if *# Snapshot file*",
        'bash -c set -e; . "/home/agent/.codex/shell_snapshots/*"',
        "bash -c __CODEX_SNAPSHOT_OVERRIDE*",
    ),
    utilities=("awk", "cut", "getopt", "id", "sed", "tr", "wc"),
    keepers=(f"python3 -I -S {_KEEPER} *",),
    wrapper_files=(_SHELL_START,),
)


class Codex(Harness):
    installed_as = "codex"
    name = "codex"
    install_hint = "pip install openai-codex-cli-bin"
    package = ("codex_cli_bin", "bin/codex")
    shells = MappingProxyType({"exec_command": "cmd", "shell_command": "command"})
    refusal = re.compile(r"exec_command failed.*Rejected|\A(patch rejected|approval policy is)")

    def ask(self, runner: Runner, program: str, message: str) -> str:
        conversation = runner.conversation
        settings: dict[str, object] = {
            "model_provider": "relay",
            "model_providers.relay.name": "relay",
            "model_providers.relay.base_url": f"{runner.relay.url}/v1",
            "model_providers.relay.env_key": "OPENAI_API_KEY",
            "model_providers.relay.wire_api": "responses",
            "model_providers.relay.request_max_retries": 0,
            "model_providers.relay.stream_max_retries": 2,
            "analytics.enabled": False,
            "feedback.enabled": False,
            "check_for_update_on_startup": False,
            "features.plugins": False,
            "features.apps": False,
            "web_search": "disabled",  # it would run at the provider, unseen
            "shell_environment_policy.set.BASH_ENV": _SHELL_START,
        }
        if runner.model:
            settings["model"] = runner.model
        if conversation.instructions:
            settings["developer_instructions"] = encodable(conversation.instructions)
        if runner.mcp:
            server = {"command": BRIDGE, "required": True, "tool_timeout_sec": 3600}
            # Otherwise the model is told only the server's name, and has to search for tools.
            server["omit_tools_from"] = ["deferred"]
            settings |= {f"mcp_servers.{SERVER_NAME}.{key}": value for key, value in server.items()}
        argv = [program, "exec", *(["resume"] if runner.session else []), "--json"]
        argv.append("--skip-git-repo-check")
        if runner.profile.own_permissions:
            # Its own sandbox cannot start inside ours, and every command would fail.
            argv += ["-c", 'sandbox_mode="danger-full-access"']
        else:
            argv.append("--dangerously-bypass-approvals-and-sandbox")
        for key, value in settings.items():
            argv += ["-c", f"{key}={json.dumps(value, ensure_ascii=False)}"]
        # Its session files are needed, and go with the sandbox anyway.
        argv += [word for word in runner.settings.arguments if word != "--ephemeral"]
        argv += [*filter(None, [runner.session]), "-"]
        keeper = importlib.resources.files(__package__).joinpath("keeper.py").read_text()
        files = {_KEEPER: keeper, _SHELL_START: _SHELL_START_SOURCE}
        result = runner.run(argv, _HABITS, {"OPENAI_API_KEY": PLACEHOLDER_KEY}, message, files)
        reply = ""
        error: str | None = ""
        for event in json_lines(result.stdout):
            kind, item = event.get("type"), mapping(event.get("item"))
            if kind == "thread.started":
                runner.session = string(event.get("thread_id"))
            elif kind == "turn.completed":
                error = None
            elif kind == "turn.failed":  # plain error events are only retries and warnings
                error = string(mapping(event.get("error")).get("message"))
            elif kind == "item.completed" and item.get("type") == "agent_message":
                runner.note_told(reply := string(item.get("text")))
        with conversation.clock.paused():
            _add_calls_of_scripts(runner)
        runner.require_success(result, error)
        return reply


def _add_calls_of_scripts(runner: Runner) -> None:
    """Most of its models call tools from JavaScript, and the traffic holds only the script."""
    traffic, turn = runner.conversation.traffic, runner.conversation.turn
    if not any(call.name == "exec" for call in traffic.calls):
        return
    search = ["grep", "-rhaF", '"item_completed"', _SESSIONS]
    found = runner.sandbox.run(search, max_output=_MAX_SESSION_BYTES)
    if found.exit_code or found.truncated:
        raise AgentFailure("codex's session files are gone or too long, so its calls are unknown")
    for line in json_lines(found.stdout):
        record = mapping(line.get("payload"))
        if made := _call_and_result(mapping(record.get("item"))):
            began, ended = (count(record.get(f"{at}_at_ms")) for at in ("started", "completed"))
            traffic.add_inner_call(*made, turn, (began or ended) / 1000, ended / 1000)


def _call_and_result(item: Json) -> tuple[ToolCall, str] | None:
    kind, call_id = item.get("type"), string(item.get("id"))
    if kind == "CommandExecution":
        ending = f"[exit code {item['exit_code']}]" if item.get("exit_code") else ""
        call = ToolCall(call_id, "exec_command", {"cmd": item["command"][-1]})
        return call, string(item.get("aggregated_output")) + ending
    if kind == "FileChange":
        files = {"files": list(mapping(item.get("changes")))}
        return ToolCall(call_id, "apply_patch", files), string(item.get("status"))
    if kind == "McpToolCall" and item.get("server") != SERVER_NAME:
        name = f"mcp__{item.get('server')}__{item.get('tool')}"
        result = mapping(item.get("result"))
        text = text_of(result.get("content"))
        if item.get("status") != "completed" or result.get("isError"):
            text = json.dumps({"error": text or item.get("error") or "failed"})
        return ToolCall(call_id, name, mapping(item.get("arguments"))), text
    return None
