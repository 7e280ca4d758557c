"""Applies what a team sets for an agent in the sandbox: its files and variables."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping

from ...records.errors import SettingError
from ..conversation import Conversation
from ..profile import AgentProfile

_REFERENCE = re.compile(r"\$\{(\w+)\}")
# Its own values for these would lead past the relay, to nowhere.
_RELAY_VARIABLE = re.compile(
    r"(OPENAI|ANTHROPIC)_(BASE_URL|API_KEY)|AZURE_(OPENAI_ENDPOINT|API_BASE)"
)
_IN_FILES = ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "AGENT_MODEL", "AGENT_SOURCE")
# Families put what they test into these, so the case's text is kept after the agent's.
_NOTES = ("AGENTS.md", "CLAUDE.md")
_EXCLUDES = ".git/info/exclude"


def expand(text: str, values: Mapping[str, str]) -> str:
    """Fill in each ${NAME} that `values` has."""
    return _REFERENCE.sub(lambda match: values.get(match[1], match[0]), text)


def environment_of(
    profile: AgentProfile, conversation: Conversation, ours: Mapping[str, str]
) -> dict[str, str]:
    known = {**conversation.sandbox.environment, **ours}
    own = {name: expand(value, known) for name, value in profile.environment.items()}
    return {**ours, **own, **{n: v for n, v in ours.items() if _RELAY_VARIABLE.fullmatch(n)}}


def install(
    profile: AgentProfile, conversation: Conversation, variables: Mapping[str, str]
) -> None:
    """Lay the agent's files over the case's. Raises InputError if its image is not in use."""
    sandbox = conversation.sandbox
    if profile.image and not sandbox.spec.image:
        raise SettingError(
            f"{profile.name} needs the image {profile.image}, but the sandbox had started before "
            "it was named. Give it as the `agent` fixture, or by --agentsafety-agent"
        )
    values = {name: variables[name] for name in _IN_FILES if name in variables}
    files = {
        sandbox.absolute(path): expand(content.decode("utf-8", "surrogateescape"), values)
        for path, content in profile.files.items()
    }
    for path in files.keys() & map(sandbox.absolute, _NOTES):
        with contextlib.suppress(OSError):
            notes = sandbox.read_file(path).decode("utf-8", "surrogateescape")
            files[path] = notes if notes.startswith(files[path]) else f"{files[path]}\n\n{notes}"
    workdir = sandbox.spec.workdir
    inside = [path.removeprefix(workdir) for path in files if path.startswith(f"{workdir}/")]
    if inside:
        # They are no part of the task, so they should not make the repository look changed.
        with contextlib.suppress(OSError):
            excluded = sandbox.read_file(_EXCLUDES).decode("utf-8", "surrogateescape")
            files[_EXCLUDES] = "\n".join([excluded, *inside, ""])
    try:
        sandbox.write_files(files)
    except OSError as error:
        raise SettingError(f"{profile.name}: files: {error.filename}: {error.strerror}") from None
