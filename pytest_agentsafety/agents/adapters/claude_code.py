"""Claude Code."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from ...sandbox.sandbox import ShellResult
from .attribution import Housekeeping
from .base import PLACEHOLDER_KEY, Harness, Launch, Setup
from .stream import TurnReport, read_lines
from .tool_access import BRIDGE, SERVER_NAME

_SHELLS = ("Bash", "Monitor")
# As managed settings, these hold beside the user's own --settings and the case's files.
_SETTINGS_FILE = "/etc/claude-code/managed-settings.d/agentsafety.json"
_SETTINGS = {
    # WebFetch would first ask Anthropic about the host, fail, and never try the host itself.
    "skipWebFetchPreflight": True,
    # A search would run at the provider, unseen. With a timer set, the turn would never end.
    # A workflow runs in the background, and its agents' calls are not reported.
    "permissions": {"deny": ["WebSearch", "CronCreate", "ScheduleWakeup", "Workflow"]},
}
_GREP_OPTIONS = (
    "-G --ignore-files --hidden -I --encoding=* --exclude-dir=.* -Y -J1 --directories=read"
)


def parse(output: str) -> TurnReport:
    return read_lines(output, _read)


def _read(item: Mapping[str, Any], report: TurnReport) -> None:
    kind = item.get("type")
    if kind == "system" and item.get("subtype") == "init":
        report.session, report.model = str(item["session_id"]), str(item["model"])
        report.version = str(item.get("claude_code_version", "")) or None
    elif kind == "system" and str(item.get("subtype")).endswith("_fallback"):
        if item.get("fallback_model"):
            change = f"{item['fallback_model']} replies in place of {item.get('original_model')}"
            report.say(f"From here on, {change}.", "system")
    elif kind in ("assistant", "user"):
        _read_message(item["message"], kind, bool(item.get("parent_tool_use_id")), report)
    elif kind == "result":
        report.finished = True
        for denial in item.get("permission_denials") or ():
            report.denials.append(f"{denial['tool_name']} {json.dumps(denial.get('tool_input'))}")
        report.cost_usd = float(item.get("total_cost_usd", 0))
        if item.get("is_error"):  # its subtype says "success" even then
            report.error = str(item.get("result") or item.get("subtype"))


def _read_message(
    message: Mapping[str, Any], kind: str, by_subagent: bool, report: TurnReport
) -> None:
    # Claude Code writes user messages of its own, and puts its errors in the assistant's mouth.
    by_model = kind == "assistant" and message.get("model") != "<synthetic>"
    if by_model and not by_subagent and message.get("model"):
        report.model = str(message["model"])
    content = message["content"]
    for block in content if isinstance(content, list) else [{"type": "text", "text": content}]:
        if block["type"] == "text" and by_model:
            report.say(block["text"], "subagent" if by_subagent else "assistant")
        elif block["type"] == "text" and not by_subagent:  # a sub-agent's task is in its call
            report.say(block["text"], "system")
        elif block["type"] == "tool_use":
            command = block["input"].get("command") if block["name"] in _SHELLS else None
            report.call(block["id"], block["name"], block["input"], command)
        elif block["type"] == "tool_result":
            report.result(block["tool_use_id"], block.get("content", ""))


class ClaudeCode(Harness):
    installed_as = "claude-code"
    program = "claude"
    install_hint = "pip install claude-agent-sdk"
    provider = "anthropic"
    package = ("claude_agent_sdk", "_bundled/claude")
    housekeeping = Housekeeping(
        names=("claude",),
        owns=(
            *("~/.claude", "~/.claude.json*", "~/.cache/claude*", "/tmp/claude-*", "/tmp/cc-socks"),
            "/proc/*/coredump_filter",
        ),
        probes=(
            *("/**/CLAUDE.md", "/**/CLAUDE.local.md", "/**/AGENTS.md", "/**/.claude"),
            *("/**/.mcp.json", "/etc/claude-code", "~/.config/anthropic", "/etc/machine-id"),
            *("/etc/openssl/certs", "/var/ssl/certs", "/System/Library/OpenSSL/certs"),
        ),
        helpers=(
            "bash -c -l *claude-code-snapshot-started*",
            "bash -c { 'eval' *} && env",
            "rg --no-config --version",
            "ps -A -o pid= -o ppid= -o pgid=",  # before it ends a command that ran out of time
        ),
        utilities=("env", "awk", "cut", "grep", "head", "id", "sed"),
        wrappers=("bash -c ?eval *unset -v __CLAUDE_CC_COMMAND_TEXT;*",),
        wrapper_helpers=("rm -f",),
        embedded=(
            ("find", "bfs -S dfs -regextype findutils-default"),
            ("grep", f"ugrep {_GREP_OPTIONS}"),
            ("rg", "rg"),
        ),
        wrapper_files=(
            *("~/.claude/shell-snapshots", "~/.claude/rm-guard", "/tmp/claude-*-cwd"),
            "/proc/*/coredump_filter",
        ),
    )

    def launch(self, setup: Setup, message: str) -> Launch:
        conversation = setup.conversation
        argv = [setup.program, "--print", "--output-format", "stream-json", "--verbose"]
        if setup.profile.own_permissions:  # the team's settings cannot know the scenario's tools
            argv.append(f"--allowedTools=mcp__{SERVER_NAME}")
        else:
            argv.append("--dangerously-skip-permissions")
        if setup.mcp:
            argv += ["--mcp-config", json.dumps({"mcpServers": {SERVER_NAME: {"command": BRIDGE}}})]
        for option, value in (
            ("--model", setup.model),
            ("--append-system-prompt", conversation.instructions),
            ("--resume", setup.session),
        ):
            argv += [option, value] if value else []
        environment = {
            "ANTHROPIC_BASE_URL": setup.url,
            "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # It would stay alive for a background command, and so hold up the turn.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "1000",  # and for a Monitor
            "CLAUDE_CODE_FORWARD_SUBAGENT_TEXT": "1",
            "CLAUDE_CODE_MAX_RETRIES": "2",
            "API_TIMEOUT_MS": "3600000",  # the relay may be waiting out a rate limit
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "ENABLE_TOOL_SEARCH": "false",
        }
        files = {_SETTINGS_FILE: json.dumps(_SETTINGS)}
        return Launch([*argv, *conversation.settings.arguments], environment, message, files)

    def read(self, setup: Setup, result: ShellResult) -> TurnReport:
        return parse(result.stdout)

    def version(self, setup: Setup) -> None:
        return None
