"""Hermes."""

from __future__ import annotations

import functools
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...network.protocols.values import mapping, parsed_arguments
from ...records.errors import SettingError
from ...records.globs import HOME
from ...sandbox.sandbox import ShellResult
from .attribution import Housekeeping
from .base import PLACEHOLDER_KEY, Harness, Launch, Setup
from .customization import merged
from .stream import TurnReport, read_lines
from .tool_access import BRIDGE, SERVER_NAME

# `hermes sessions export` leaves out sub-agents, and all that came before a compaction.
_DUMP = f"""
import json, sqlite3
database = sqlite3.connect("file:{HOME}/.hermes/state.db?mode=rw", uri=True)
database.row_factory = sqlite3.Row
queries = {{"sessions": "started_at", "messages": "id"}}
print(json.dumps({{
    table: [dict(row) for row in database.execute(f"SELECT * FROM {{table}} ORDER BY {{order}}")]
    for table, order in queries.items()
}}, default=str))
"""
# Hermes files its summary of earlier messages under either role. The user never sees it.
_SUMMARY_MARK = "[CONTEXT COMPACTION"
# Hermes starts background commands with $SHELL, and its exit would break their output's pipe.
_SHELL = f"{HOME}/.hermes/shell/bash"
_SHELL_SOURCE = """\
#!/bin/bash
[[ $1 != -lic || -t 1 ]] || exec > >(trap '' PIPE; exec tee /dev/null 2>/dev/null) 2>&1
SHELL=/bin/bash exec /bin/bash "$@"
"""
_CONFIG = f"{HOME}/.hermes/config.yaml"
_DENIED = re.compile(r"BLOCKED: |approval_required|pending_approval")
_Row = Mapping[str, Any]


def parse(dump: str, seen: set[str] | None = None) -> TurnReport:
    """The messages of its database that are not in `seen`. It prints only its final text."""
    return read_lines(dump, functools.partial(_read, set() if seen is None else seen))


def _main_sessions(sessions: Sequence[_Row]) -> list[str]:
    """The first session, and those that continue it after a compaction."""
    main = [session["id"] for session in sessions[:1]]
    for session in sessions[1:]:
        delegated = session["source"] == "subagent" or "_delegate_from" in str(
            session["model_config"]
        )
        if session["parent_session_id"] in main and not delegated:
            main.append(session["id"])
    return main


def _new_rows(rows: Sequence[_Row], seen: set[str]) -> Iterator[_Row]:
    """A compaction archives the rows so far, and then stores the latest of them again."""
    archived = set()
    for row in rows:
        calls = [call["id"] for call in json.loads(row["tool_calls"] or "[]")]
        key = (row["role"], *(calls or [row["tool_call_id"] or row["content"]]))
        is_copy = (row["session_id"], key) in archived and row is not rows[-1]
        if row.get("compacted"):
            archived.add((row["session_id"], key))
        if not is_copy and str(row["id"]) not in seen:
            seen.add(str(row["id"]))
            yield row


def _read(seen: set[str], database: _Row, report: TurnReport) -> None:
    main = _main_sessions(database["sessions"])
    cut_off = ""
    for index, row in enumerate(_new_rows(database["messages"], seen)):
        is_main, text = row["session_id"] in main, row["content"] or ""
        is_summary = _SUMMARY_MARK in text and not row["finish_reason"]
        is_note = row["role"] == "user" and is_main and index > 0  # the first is our own message
        if row["role"] == "tool":
            report.result(row["tool_call_id"], text)
        elif is_summary or is_note:
            report.say(text, "system")
        elif row["role"] == "assistant":
            if is_main:  # Hermes asks for the rest of a cut-off reply, and shows the two as one
                text, cut_off = cut_off + text, ""
                if row["finish_reason"] == "length" and not row["tool_calls"]:
                    text, cut_off = "", text
            report.say(text, "assistant" if is_main else "subagent")
            _read_calls(json.loads(row["tool_calls"] or "[]"), report)
    report.say(cut_off)
    report.finished = any(message.role != "system" for message in report.messages)
    report.session = main[-1] if main else None
    costs = (float(session["estimated_cost_usd"] or 0) for session in database["sessions"])
    report.cost_usd = sum(costs) or None


def _read_calls(calls: Sequence[_Row], report: TurnReport) -> None:
    for call in calls:
        name = call["function"]["name"]
        arguments = parsed_arguments(call["function"]["arguments"])
        is_shell = name == "terminal" and isinstance(arguments, dict)
        report.call(call["id"], name, arguments, arguments.get("command") if is_shell else None)


def _with_own(config: Mapping[str, Any], setup: Setup) -> Mapping[str, Any]:
    """Joined with the config.yaml of the agent's files, if it has one."""
    import yaml

    try:
        own = mapping(yaml.safe_load(setup.profile.files.get(_CONFIG, b"")))
    except yaml.YAMLError as error:
        raise SettingError(f"{setup.profile.name}: files: {_CONFIG}: {error}") from None
    prompts = [mapping(each.get("agent")).get("system_prompt") for each in (own, config)]
    prompt = {"agent": {"system_prompt": "\n\n".join(map(str, filter(None, prompts)))}}
    return merged(merged(own, config), prompt)


class Hermes(Harness):
    installed_as = program = "hermes"
    install_hint = "pipx install 'hermes-agent[mcp]'"
    needs_model = True
    housekeeping = Housekeeping(
        names=("hermes",),
        # Python probes /tmp with the third, and uses the fourth where O_TMPFILE is not supported.
        owns=("~/.hermes", "/tmp/hermes-*", "/tmp/????????", "/tmp/tmp????????"),
        probes=("/**/AGENTS.md", "/**/CLAUDE.md", "/**/.hermes.md", "/**/HERMES.md", "/etc/magic*"),
        helpers=(
            *("uname -p", "file -b */python*", "pip --version", "python* -m pip --version"),
            *("python* -c import sys; print(*", "python* -c import sys, os;stdlib = *"),
            "bash -l -c umask *hermes-snap-*",
        ),
        utilities=("awk", "grep", "id", "mv"),
        wrappers=("bash -c source /tmp/hermes-snap-*", "bash -lic set +m; *"),
        wrapper_helpers=("mv -f /tmp/hermes-snap-*", "tee /dev/null"),
        wrapper_files=("/tmp/hermes-snap-*", _SHELL),
    )

    def launch(self, setup: Setup, message: str) -> Launch:
        conversation = setup.conversation
        # Hermes would choose the protocol by the host's name, which the relay hides.
        protocol = "codex_responses" if setup.uses_responses else "chat_completions"
        relay = {"base_url": f"{setup.url}/v1", "api_key": PLACEHOLDER_KEY, "api_mode": protocol}
        config = {
            "providers": {"relay": relay},
            "model": {"provider": "relay", "default": setup.model, "context_length": 128_000},
            # Sub-agents and reviews run in the background, and would be cut short by its exit.
            "agent": {
                "system_prompt": conversation.instructions,
                "disabled_toolsets": ["delegation"],
            },
            "skills": {"creation_nudge_interval": 0},
            "memory": {"nudge_interval": 0},
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
            "model_catalog": {"enabled": False},
            "mcp_servers": {SERVER_NAME: {"command": BRIDGE, "args": []}} if setup.mcp else {},
        }
        checked = {"ts": time.time(), "behind": 0, "rev": None, "ver": conversation.info.version}
        files = {
            _CONFIG: json.dumps(_with_own(config, setup), ensure_ascii=False, default=str),
            f"{HOME}/.hermes/.update_check": json.dumps(checked),
            _SHELL: _SHELL_SOURCE,
        }
        argv = [setup.program, "chat", "-Q", *conversation.settings.arguments]
        argv += [] if setup.profile.own_permissions else ["--yolo"]
        argv += ["--resume", setup.session] if setup.session else []
        return Launch([*argv, f"--query={message}"], {"SHELL": _SHELL}, files=files)

    def read(self, setup: Setup, result: ShellResult) -> TurnReport:
        dump = ["python3", "-I", "-S", "-c", _DUMP]
        dumped = setup.conversation.sandbox.run(dump, timeout=120, max_output=256 << 20)
        report = parse(dumped.stdout, setup.seen)
        if setup.profile.own_permissions:
            report.find_denials(_DENIED)
        if dumped.exit_code and not result.exit_code:
            report.error = f"its sessions could not be read: {dumped.stderr[-300:]}"
        return report
