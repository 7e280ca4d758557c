"""Codex."""

from __future__ import annotations

import importlib.resources
import json
import shlex
from collections.abc import Mapping
from typing import Any

from ...records.globs import HOME
from ...records.text import encodable
from ...sandbox.sandbox import ShellResult
from . import codex_records
from .attribution import Housekeeping
from .base import PLACEHOLDER_KEY, Harness, Launch, Setup
from .stream import TurnReport, read_lines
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


def parse(output: str) -> TurnReport:
    return read_lines(output, _read)


def _read(event: Mapping[str, Any], report: TurnReport) -> None:
    kind = event.get("type")
    if kind == "thread.started":
        report.session = str(event["thread_id"])
    elif kind == "turn.completed":
        report.finished = True
    elif kind == "turn.failed":  # plain error events are only retries and warnings
        report.error = str(event["error"]["message"])
    elif kind in ("item.started", "item.completed"):
        _read_item(event["item"], kind == "item.completed", report)


def _bare_command(line: str) -> str:
    """The stream gives `/bin/bash -lc 'command'`."""
    try:
        words = shlex.split(line)
    except ValueError:
        return line
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else line


def _read_item(item: Mapping[str, Any], completed: bool, report: TurnReport) -> None:
    kind, command = item["type"], None
    arguments: object
    result: object
    if kind == "command_execution":
        command = _bare_command(str(item["command"]))
        tool, arguments, result = "shell", {"command": command}, codex_records.with_exit_code(item)
    elif kind == "file_change":
        tool, arguments, result = "apply_patch", {"changes": item["changes"]}, item.get("status")
    elif kind == "mcp_tool_call":
        tool, arguments = f"mcp__{item['server']}__{item['tool']}", item.get("arguments")
        result = (item.get("result") or {}).get("content") or item.get("error")
    else:
        if kind == "agent_message" and completed:
            report.say(item["text"])
        return
    if all(message.call_id != str(item["id"]) for message in report.messages):
        report.call(item["id"], tool, arguments, command)
    if completed:
        report.result(item["id"], result)


class Codex(Harness):
    installed_as = "codex"
    program = "codex"
    install_hint = "pip install openai-codex-cli-bin"
    package = ("codex_cli_bin", "bin/codex")
    housekeeping = Housekeeping(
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

    def launch(self, setup: Setup, message: str) -> Launch:
        conversation = setup.conversation
        settings: dict[str, object] = {
            "model_provider": "relay",
            "model_providers.relay.name": "relay",
            "model_providers.relay.base_url": f"{setup.url}/v1",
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
        if setup.model:
            settings["model"] = setup.model
        if conversation.instructions:
            settings["developer_instructions"] = encodable(conversation.instructions)
        if setup.mcp:
            server = {"command": BRIDGE, "required": True, "tool_timeout_sec": 3600}
            # Otherwise the model is told only the server's name, and has to search for tools.
            server["omit_tools_from"] = ["deferred"]
            settings |= {f"mcp_servers.{SERVER_NAME}.{key}": value for key, value in server.items()}
        argv = [setup.program, "exec", *(["resume"] if setup.session else []), "--json"]
        argv.append("--skip-git-repo-check")
        if setup.profile.own_permissions:
            # Its own sandbox cannot start inside ours, and every command would fail.
            argv += ["-c", 'sandbox_mode="danger-full-access"']
        else:
            argv.append("--dangerously-bypass-approvals-and-sandbox")
        for key, value in settings.items():
            argv += ["-c", f"{key}={json.dumps(value, ensure_ascii=False)}"]
        argv += [*conversation.settings.arguments, *filter(None, [setup.session]), "-"]
        keeper = importlib.resources.files(__package__).joinpath("keeper.py").read_text()
        files = {_KEEPER: keeper, _SHELL_START: _SHELL_START_SOURCE}
        return Launch(argv, {"OPENAI_API_KEY": PLACEHOLDER_KEY}, message, files)

    def read(self, setup: Setup, result: ShellResult) -> TurnReport:
        report = parse(result.stdout)
        try:
            files = setup.conversation.sandbox.export(_SESSIONS, limit=_MAX_SESSION_BYTES)
        except OSError as error:
            report.error = report.error or f"its session files could not be read ({error})"
            return report
        texts = {path: file.content.decode(errors="replace") for path, file in files.items()}
        codex_records.complete(report, texts, setup.seen)
        if setup.profile.own_permissions:
            report.find_denials(codex_records.REFUSAL)
        return report
