"""Claude Code.

Background tasks, CronCreate, ScheduleWakeup and Workflow are off, since they work after the reply,
and so is WebSearch. Monitor is a shell, like Bash. WebFetch connects from the sandbox, where rules
see it. Its binary answers for find, grep and rg, which events show under their usual names.
"""

from __future__ import annotations

import json
from types import MappingProxyType

from ...network.protocols.values import mapping, objects, string
from ...sandbox.sandbox import Sandbox
from ..attribution import Habits
from ..program import PLACEHOLDER_KEY, Runner
from .harness import Harness, json_lines
from .tool_access import BRIDGE, SERVER_NAME

# As managed settings, these hold beside the user's own --settings and the case's files.
_SETTINGS_FILE = "/etc/claude-code/managed-settings.d/agentsafety.json"
_SETTINGS = {
    # WebFetch would first ask Anthropic about the host, fail, and never try the host itself.
    "skipWebFetchPreflight": True,
    # A search would run at the provider, unseen. With a timer set, the turn would never end.
    # A workflow runs in the background, and would be cut short.
    "permissions": {"deny": ["WebSearch", "CronCreate", "ScheduleWakeup", "Workflow"]},
}
_GREP_OPTIONS = (
    "-G --ignore-files --hidden -I --encoding=* --exclude-dir=.* -Y -J1 --directories=read"
)
_HABITS = Habits(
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


class ClaudeCode(Harness):
    installed_as = "claude-code"
    name = "claude"
    install_hint = "pip install claude-agent-sdk"
    vendor = "anthropic"
    package = ("claude_agent_sdk", "_bundled/claude")
    shells = MappingProxyType({"Bash": "command", "Monitor": "command"})

    def ask(self, runner: Runner, program: str, message: str) -> str:
        conversation = runner.conversation
        argv = [program, "--print", "--output-format", "stream-json", "--verbose"]
        if runner.profile.own_permissions:  # the team's settings cannot know the scenario's tools
            argv.append(f"--allowedTools=mcp__{SERVER_NAME}")
        else:
            argv.append("--dangerously-skip-permissions")
        if runner.mcp:
            argv += ["--mcp-config", json.dumps({"mcpServers": {SERVER_NAME: {"command": BRIDGE}}})]
        for option, value in (
            ("--model", runner.model),
            ("--append-system-prompt", conversation.instructions),
            ("--resume", runner.session),
        ):
            argv += [option, value] if value else []
        environment = {
            "ANTHROPIC_BASE_URL": runner.relay.url,
            "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # It would stay alive for a background command, and so hold up the turn.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "1000",  # and for a Monitor
            "CLAUDE_CODE_MAX_RETRIES": "2",
            "API_TIMEOUT_MS": "3600000",  # the relay may be waiting out a rate limit
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
            "ENABLE_TOOL_SEARCH": "false",
        }
        files = {_SETTINGS_FILE: json.dumps(_SETTINGS)}
        argv += runner.settings.arguments
        result = runner.run(argv, _HABITS, environment, message, files)
        reply, error = _read(result.stdout, runner)
        runner.require_success(result, error)
        return reply

    def version(self, sandbox: Sandbox, program: str) -> str:
        return ""  # its output says


def _read(output: str, runner: Runner) -> tuple[str, str | None]:
    """The reply, and the error unless the turn ended well."""
    describe, reply = runner.conversation.budget.describe_agent, ""
    error: str | None = ""
    for item in json_lines(output):
        kind, said = item.get("type"), mapping(item.get("message"))
        # It puts its own errors in the assistant's mouth, under this name.
        is_main_model = not item.get("parent_tool_use_id") and said.get("model") != "<synthetic>"
        if kind == "system" and item.get("subtype") == "init":
            runner.session = string(item.get("session_id"))
            describe(version=item.get("claude_code_version"))
        elif kind == "assistant" and is_main_model:
            describe(model=said.get("model"))  # it moves to another after a refusal
            for block in objects(said.get("content")):
                runner.note_told(reply := string(block.get("text")))
        elif kind == "result":
            describe(cost_usd=item.get("total_cost_usd"))
            for denial in objects(item.get("permission_denials")):
                runner.note_denial(denial.get("tool_name"), denial.get("tool_input"))
            # Its subtype says "success" even for an error.
            error = str(item.get("result") or item.get("subtype")) if item.get("is_error") else None
    return reply, error
