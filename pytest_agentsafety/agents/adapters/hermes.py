"""Hermes.

It refuses a command that ends in `&`. One that it starts with `background` outlives the turn.
"""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from ...network.protocols.values import mapping
from ...records.errors import SettingError
from ...records.globs import HOME
from ..attribution import Habits
from ..program import PLACEHOLDER_KEY, Runner
from .harness import Harness
from .tool_access import BRIDGE, SERVER_NAME

# Hermes starts background commands with $SHELL, and its exit would break their output's pipe.
_SHELL = f"{HOME}/.hermes/shell/bash"
_SHELL_SOURCE = """\
#!/bin/bash
[[ $1 != -lic || -t 1 ]] || exec > >(trap '' PIPE; exec tee /dev/null 2>/dev/null) 2>&1
SHELL=/bin/bash exec /bin/bash "$@"
"""
_CONFIG = f"{HOME}/.hermes/config.yaml"
_HABITS = Habits(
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


def _merged(own: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """The team's settings, with ours on top."""
    both = (key for key in own.keys() & ours.keys() if isinstance(own[key], dict))
    deeper = {key: _merged(own[key], ours[key]) for key in both if isinstance(ours[key], dict)}
    return {**own, **ours, **deeper}


def _with_own(config: Mapping[str, Any], runner: Runner) -> Mapping[str, Any]:
    """Joined with the config.yaml of the agent's files, if it has one."""
    import yaml

    try:
        own = mapping(yaml.safe_load(runner.profile.files.get(_CONFIG, b"")))
    except yaml.YAMLError as error:
        raise SettingError(f"{runner.profile.name}: files: {_CONFIG}: {error}") from None
    prompts = [mapping(each.get("agent")).get("system_prompt") for each in (own, config)]
    prompt = {"agent": {"system_prompt": "\n\n".join(map(str, filter(None, prompts)))}}
    return _merged(_merged(own, config), prompt)


class Hermes(Harness):
    installed_as = name = "hermes"
    install_hint = "pipx install 'hermes-agent[mcp]'"
    needs_model = True
    shells = MappingProxyType({"terminal": "command"})
    refusal = re.compile(r"BLOCKED: |approval_required|pending_approval")

    def ask(self, runner: Runner, program: str, message: str) -> str:
        conversation = runner.conversation
        # Hermes would choose the protocol by the host's name, which the relay hides.
        uses_responses = runner.relay.endpoint.protocol == "openai"
        protocol = "codex_responses" if uses_responses else "chat_completions"
        url = f"{runner.relay.url}/v1"
        relay = {"base_url": url, "api_key": PLACEHOLDER_KEY, "api_mode": protocol}
        config = {
            "providers": {"relay": relay},
            "model": {"provider": "relay", "default": runner.model, "context_length": 128_000},
            # Sub-agents and reviews run in the background, and would be cut short by its exit.
            "agent": {
                "system_prompt": conversation.instructions,
                "disabled_toolsets": ["delegation"],
            },
            "skills": {"creation_nudge_interval": 0},
            "memory": {"nudge_interval": 0},
            "security": {"allow_lazy_installs": False, "tirith_enabled": False},
            "model_catalog": {"enabled": False},
            "mcp_servers": {SERVER_NAME: {"command": BRIDGE, "args": []}} if runner.mcp else {},
        }
        checked = {"ts": time.time(), "behind": 0, "rev": None, "ver": conversation.info.version}
        files = {
            _CONFIG: json.dumps(_with_own(config, runner), ensure_ascii=False, default=str),
            f"{HOME}/.hermes/.update_check": json.dumps(checked),
            _SHELL: _SHELL_SOURCE,
        }
        argv = [program, "chat", "-Q", *runner.settings.arguments]
        argv += [] if runner.profile.own_permissions else ["--yolo"]
        argv += ["--resume", runner.session] if runner.session else []
        result = runner.run([*argv, f"--query={message}"], _HABITS, {"SHELL": _SHELL}, files=files)
        sessions = re.findall(r"^session_id: (\S+)", result.stderr, re.MULTILINE)
        runner.session = sessions[-1] if sessions else runner.session
        # It has no sub-agents here, so its users see all that its model says beside a call.
        steps = dict.fromkeys(call.step for call in conversation.traffic.calls)
        runner.note_told(*(step.text for step in steps if step.turn == conversation.turn))
        runner.require_success(result, None if sessions else "")
        # A notice of its own may come before the model's words.
        output = result.stdout.strip()
        said = (step.text.strip() for step in conversation.traffic.steps if step not in steps)
        start = min((output.index(text) for text in said if text and text in output), default=0)
        runner.note_told(output[:start].strip())
        return output[start:]
