"""Reads an agent file, which holds all that a team changes in its agent between releases."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import itertools
import json
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic

from ..records.errors import InputError
from ..records.globs import HOME, WORKSPACE, Globs, absolute
from ..records.schema import Include, Model, parse
from ..records.secrets import conceal_credentials
from ..records.yaml_file import load_yaml
from ..sandbox.admission import Admission
from ..sandbox.host_folder import read_admitted
from .adapters import customization
from .adapters.command import CommandAgent
from .adapters.service import Post, WebService
from .housekeeping import Housekeeping
from .profile import profile_of, update_profile
from .program import ProgramAgent
from .project.commands import CommandLine
from .project.source import Project
from .session import Agent, Session, conversation_of
from .settings import provider_named

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def _stripped(value: str) -> str:
    if not value.strip():
        raise ValueError("is empty")
    return value.strip()


_Text = Annotated[str, pydantic.AfterValidator(_stripped)]
_ANY_CASE = pydantic.BeforeValidator(lambda value: str(value).strip().lower())


class _Open(Model):
    url: _Text = ""
    request: Any = pydantic.Field(default_factory=dict)


class _Serve(Model):
    command: _Text | list[str]
    """What starts it in the sandbox."""
    url: _Text
    request: Any = pydantic.Field(default_factory=lambda: {"message": "{{message}}"})
    """The JSON that each turn posts to `url`. It can hold `{{message}}`, `{{conversation}}`,
    `{{history}}`, `{{messages}}`, `{{ui_messages}}` and `{{instructions}}`.
    """
    headers: dict[str, _Text] | None = None
    open: _Open | None = None
    """A POST that comes first. If it holds the message, it is the first turn."""
    conversation: _Text | None = None
    """The path to an id that the service issues."""
    reply: _Text | None = None
    """The path to the text in an answer, such as `messages.-1.content`."""
    where: dict[str, str | None] | None = None
    """The values, by path, of the stream's events to read. `event` is an event's name."""


class _AgentFile(Model):
    """An agent file gives `run` or `serve`. Its `model`, `base_url`, `key_env`, `provider`, `args`
    and `image` override the options of those names.
    """

    format: Literal[1, "1"]
    name: _Text | None = None
    """Its name in reports."""
    run: _Text | None = None
    """Any agent spec."""
    serve: _Serve | None = None
    """In place of `run`, a web service."""
    model: _Text | None = None
    base_url: _Text | None = None
    key_env: _Text | None = None
    provider: Annotated[_Text, _ANY_CASE] | None = None
    args: str | list[str] | None = None
    image: _Text | None = None
    env: dict[str, str] | None = None
    """Its variables. `${NAME}` is one that it would otherwise get."""
    files: _Text | dict[str, str] | None = None
    """Text by path, or a folder beside this file, laid over the case's files.

    A case's CLAUDE.md or AGENTS.md is kept after these. In them ${OPENAI_BASE_URL} and
    ${ANTHROPIC_BASE_URL} stand for the relay, and ${AGENT_MODEL} for the model.
    """
    include: Include | None = None
    """Patterns for the project's ignored or secret files that it needs all the same."""
    permissions: Annotated[Literal["bypass", "own"], _ANY_CASE] | None = None
    """By default `bypass`. With `own`, a harness keeps its settings, and each request for approval
    is denied.
    """
    housekeeping: list[_Text] | None = None
    """The paths and commands of its own bookkeeping, which rules excuse.

    It never excuses the model's own shell call, a script that the agent changed, a file of the
    case, or what a rule names in particular.
    """
    context: Annotated[Literal["own"], _ANY_CASE] | None = None
    """With `own`, it loads a case's instructions and tools itself."""
    reply: Annotated[Literal["stdout"], _ANY_CASE] | None = None
    """With `stdout`, all that a command prints is its reply."""


@contextlib.contextmanager
def _about(subject: object) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError, ValueError) as error:
        raise InputError(f"{subject}: {error}") from None


def load(spec: str, project: Project, build: Callable[[str, Project], Agent]) -> Agent:
    """The agent that the file describes. `build` makes the one of a spec, in a project.

    Raises InputError, naming the file and the key, for anything wrong in it.
    """
    places = [
        folder / Path(spec).expanduser() for folder in (project.start, project.root) if folder
    ]
    path = next((place for place in places if place.exists()), places[0])
    data = load_yaml(path, as_text=True)
    if not isinstance(data, dict) or "family" in data:
        raise InputError(f"{path}: an agent file is a mapping with format, and run or serve")
    if isinstance(data.get("serve"), dict):
        _take_requests_as_json(data["serve"], load_yaml(path)["serve"])
    file = parse(_AgentFile, data, path)
    project = dataclasses.replace(project, beside=path.parent, include=file.include or ())
    with _about(path):
        if (file.run is None) == (file.serve is None):
            raise InputError("give one of `run` and `serve`")
        fields = _profile_fields(file, project, path.parent)
        texts = (content.decode(errors="replace") for content in fields["files"].values())
        conceal_credentials([*_settings(file)], texts)
        agent = _agent(file, project, build)
        if file.reply and not isinstance(agent, CommandAgent):
            raise InputError("reply: `stdout` is only for `run: command:...`")
        if not isinstance(agent, ProgramAgent):
            agent = _on_the_host(agent, file)
    contents = (
        file.model_dump(exclude={"format"}),
        fields["files"],
        profile_of(agent).source_digest,
    )
    digest = hashlib.sha256(ascii(contents).encode()).hexdigest()[:16]
    update_profile(agent, name=file.name or spec, source_digest=digest, **fields)
    return agent


def _settings(file: _AgentFile) -> Iterator[tuple[str, str]]:
    """The names and values of its variables, headers and options."""
    yield from (file.env or {}).items()
    yield from ((file.serve and file.serve.headers) or {}).items()
    for line in filter(None, (file.run, file.args, file.serve and file.serve.command)):
        words = line.split() if isinstance(line, str) else line
        for word, following in itertools.pairwise([*words, ""]):
            name, equals, value = word.partition("=")
            if equals or (name.startswith("-") and not following.startswith("-")):
                yield name, (value if equals else following).strip("'\"")


def _take_requests_as_json(as_text: Any, typed: Any) -> None:
    if isinstance(as_text, dict):
        as_text |= {key: typed[key] for key in as_text.keys() & {"request"}}
        _take_requests_as_json(as_text.get("open"), typed.get("open"))


def _agent(file: _AgentFile, project: Project, build: Callable[[str, Project], Agent]) -> Agent:
    if serve := file.serve:
        with _about("serve"):
            return WebService(
                CommandLine(serve.command, project),
                Post(serve.url, serve.request),
                Post(serve.open.url, serve.open.request) if serve.open else None,
                serve.headers or {},
                serve.reply,
                {path: "null" if v is None else v for path, v in (serve.where or {}).items()},
                serve.conversation,
            )
    with _about("run"):
        return build(file.run or "", project)


def _profile_fields(file: _AgentFile, project: Project, folder: Path) -> dict[str, Any]:
    for name, value in (file.env or {}).items():
        if not _NAME.fullmatch(name) or "\0" in value:
            raise InputError(f"env: {name!r} cannot be an environment variable")
    if file.key_env and not _NAME.fullmatch(file.key_env):
        raise InputError("key_env: must be the name of a variable, and never the key itself")
    if file.base_url and not re.fullmatch(r"https?://[^/\s@?#]+(/[^\s?#]*)?", file.base_url):
        raise InputError("base_url: must be an http:// or https:// URL with no password or query")
    with _about("args"):
        arguments = shlex.split(file.args) if isinstance(file.args, str) else file.args
    with _about("files"):
        files = _files(file.files or {}, project, folder)
    with _about("housekeeping"):
        _check_housekeeping(file.housekeeping or [], files)
    optional = {
        "model": file.model,
        "base_url": file.base_url,
        "key_variable": file.key_env,
        "provider": file.provider and provider_named(file.provider),
        "image": file.image,
        "arguments": None if arguments is None else tuple(arguments),
    }
    return {
        **{name: value for name, value in optional.items() if value is not None},
        "environment": file.env or {},
        "files": files,
        "include": tuple(project.included_in(project.root.resolve())),
        "own_permissions": file.permissions == "own",
        "own_context": file.context == "own",
        "replies_with_stdout": file.reply == "stdout",
        "housekeeping": tuple(file.housekeeping or ()),
    }


def _files(given: str | dict[str, str], project: Project, folder: Path) -> dict[str, bytes]:
    if isinstance(given, dict):
        files = {name: text.encode("utf-8", "surrogateescape") for name, text in given.items()}
    elif (source := (folder / Path(given).expanduser()).resolve()).is_dir():
        include = (*project.include, *project.included_in(source))
        files = read_admitted(source, Admission(source, include))
    else:
        raise InputError(f"{source} is not a folder")
    return {absolute(name): content for name, content in files.items()}


def _check_housekeeping(entries: list[str], files: dict[str, bytes]) -> None:
    for entry in entries:
        if any(f"{folder}/any.name" in Globs([entry]) for folder in (WORKSPACE, HOME)):
            raise InputError(f"{entry!r} would excuse the agent's real work too; narrow it")
    listed = Housekeeping(entries)
    for path, content in files.items():
        try:
            servers = json.loads(content)["mcpServers"].items()
            commands = {name: [s.get("command", ""), *s.get("args", [])] for name, s in servers}
        except (ValueError, LookupError, TypeError, AttributeError):
            continue
        for name, argv in commands.items():
            if listed.lists(list(map(str, argv))):
                raise InputError(
                    f"it lists the MCP server {name} of {path}, which acts for the model. "
                    "List only the paths that the server keeps for itself"
                )


def _on_the_host(agent: Agent, file: _AgentFile) -> Agent:
    """An agent that runs in the pytest process can only be given files."""
    for key in ("env", "housekeeping", "context"):
        if getattr(file, key):
            raise InputError(f"{key}: {file.run} does not run in the sandbox, so it has no effect")
    if not file.files:
        return agent

    def with_files(message: str, session: Session) -> Any:
        conversation = conversation_of(session)
        if conversation.turn == 1:
            with conversation.host.not_the_agent():
                customization.install(profile_of(with_files), conversation, {})
        return agent(message, session)

    update_profile(with_files, **vars(profile_of(agent)))
    return with_files
