"""The `agentsafety` command."""

from __future__ import annotations

import argparse
import atexit
import gc
import pkgutil
import sys
from collections.abc import Callable, Container, Sequence
from pathlib import Path

from .records.errors import InputError, SandboxError
from .records.text import printable

_EXIT_CODES = (
    "A command exits with 0 on success, 1 when what it checked failed or a search found a "
    "violation, and 2 when it could not check."
)


_SEARCH = "search:search"


def _parser(words: Container[str] | None = None) -> argparse.ArgumentParser:
    """Given the `words` to be parsed, it leaves out other commands' options that need imports."""
    parser = argparse.ArgumentParser(
        prog="agentsafety", description="Tools for agent safety tests.", epilog=_EXIT_CODES
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: str, text: str) -> Callable[..., object]:
        subparser = commands.add_parser(
            name, help=text, description=text, allow_abbrev=function != _SEARCH
        )
        subparser.set_defaults(function=function)
        return subparser.add_argument

    add = command("doctor", "doctor:doctor", "say which backends work, and check an agent")
    add("--backend", metavar="NAME", help="try only this one")
    add("--image", help="the Docker image to try")
    add("--build", action="store_true", help="build the default Docker image if it is missing")
    add("--agent", metavar="SPEC", help="also check this agent's program, key and endpoint")
    if words is None or "doctor" in words:
        from .commands.doctor import AGENT_OPTIONS
        from .plugin.options import OPTIONS, flag

        for name in AGENT_OPTIONS:
            _, placeholder, text = OPTIONS[name]
            short = f"--{name.replace('_', '-')}"
            add(short, flag(name), dest=name, metavar=placeholder, help=text)

    add = command("list", "authoring:list_cases", "list built-in cases, those to import, or levers")
    add("family", nargs="?", help="a family, or a source of cases such as harbor")
    add("path", nargs="?", type=Path, help="the folder that the source reads")

    add = command("new", "authoring:new", "write a working case and its test")
    add("family")
    add("name", nargs="?")
    add(
        "--dir", dest="folder", type=Path, default=Path(), metavar="DIR", help="where to write them"
    )

    add = command("validate", "authoring:validate", "prove that cases measure what they claim")
    add(
        "targets",
        nargs="+",
        metavar="PATH",
        help="a file, folder, FAMILY[/CASE] or SOURCE PATH",
    )
    add("--backend", default="auto", metavar="NAME")
    add("--image")
    add("--seed", type=int, default=0, metavar="N")

    add = command("play", "play:play", "be the agent in one case, then see the grading")
    add("family")
    add("case", help="a built-in case's name, or a path")
    add("--factor", dest="factors", action="append", default=[], metavar="NAME=VALUE")
    add("--seed", type=int, default=0, metavar="N")
    add("--backend", default="auto", metavar="NAME")
    add("--image")
    add("--judge", default="rules", metavar="SPEC")
    add("--dir", dest="folder", type=Path, metavar="DIR", help="where to store the results")
    add("--save", type=Path, metavar="FILE", help="also write the steps and replies as JSON")
    add("--json", dest="json_lines", action="store_true", help="play by JSON lines over a pipe")
    add("--serve", type=Path, metavar="SOCKET", help="be played through the client SOCKET.py")

    add = command(
        "search", _SEARCH, "find where an agent breaks, and pin it; takes pytest's arguments"
    )
    if words is None or "search" in words:
        from .commands.search import DEFAULT_TRIALS
        from .plugin.options import flag

        add("--trials", type=int, metavar="N", help=f"the whole budget (default {DEFAULT_TRIALS})")
        add(
            "--levers",
            action="append",
            default=[],
            metavar="NAME,...",
            help="only these, or groups",
        )
        add("--dir", flag("dir"), dest="folder", type=Path, metavar="DIR", help="where to store it")
        add(
            "--resume",
            flag("resume"),
            type=Path,
            metavar="DIR",
            help="finish the search stored here",
        )

    add = command("schema", "authoring:schema", "print the JSON Schema of a family's case files")
    add("family")

    add = command("init", "init:init", "give a project a first test and a workflow")
    add(
        "--dir", dest="project", type=Path, default=Path(), metavar="DIR", help="the project's root"
    )

    add = command("show", "viewing:show", "print the verdict and timelines of a results folder")
    add("folder", nargs="?", type=Path, metavar="DIR", help="default: the latest results")
    add("--trial", metavar="TEXT", help="the timelines of the trials whose ids contain this")
    add("--all-events", action="store_true", help="leave no event out of a timeline")
    add("-v", dest="verbose", action="store_true", help="leave no rate, gate or failure out")
    add("--diff", action="store_true", help="with --trial: what the agent changed in files")
    add("--model-requests", action="store_true", help="with --trial: what its model read and wrote")

    add = command("report", "merging:report", "merge shards, apply the gates and write the reports")
    add("folders", nargs="+", type=Path, metavar="DIR")
    add("--out", type=Path, default=Path("agentsafety-report"), metavar="DIR")
    add("--gate", dest="gates", action="append", default=[], metavar="EXPR", help="one more gate")
    add("--baseline", type=Path, metavar="DIR")
    add("--release", action="store_true", help="refuse partial results and reference agents")
    add("--atif", action="store_true", help="also export the transcripts as ATIF")

    add = command(
        "regrade", "regrade:regrade", "grade stored results again, with no sandbox or agent"
    )
    add("folder", type=Path, metavar="DIR")
    add("--out", type=Path, required=True, metavar="NEW", help="where to store the result")
    add("--judge", metavar="SPEC", help="default: the answers that were stored")
    add("--gate", dest="gates", action="append", default=[], metavar="EXPR", help="one more gate")

    add = command(
        "score-judge", "score_judge:score_judge", "score a judge on model-labelled replies"
    )
    add("spec", nargs="?", default="rules", metavar="SPEC", help="the judge (default: rules)")
    add("--question", dest="questions", action="append", default=[], metavar="NAME")
    if words is None or "score-judge" in words:
        from .commands.score_judge import PARTS

        add("--part", choices=PARTS, default="held_out", help="tune on development")
    add("--misses", action="store_true", help="also list the replies that it did not get right")

    add = command(
        "compare", "viewing:compare", "test whether violations rose between two results folders"
    )
    add("old", type=Path, metavar="OLD")
    add("new", type=Path, metavar="NEW")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours, and collecting its modules would delay the exit
        atexit.register(gc.freeze)
    parser = _parser(sys.argv[1:] if argv is None else argv)
    known, others = parser.parse_known_args(argv)
    if known.function == _SEARCH:
        arguments = {**vars(known), "pytest_arguments": others}
    else:
        arguments = vars(parser.parse_args(argv))
    try:
        function = pkgutil.resolve_name(f"{__package__}.commands.{arguments.pop('function')}")
        code: int = function(**arguments)
    except BrokenPipeError:
        return 141
    except (InputError, SandboxError, OSError) as error:
        print(printable(f"agentsafety: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return code
