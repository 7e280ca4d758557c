"""The `agentsafety` command."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from .commands import authoring, doctor
from .records.errors import InputError, SandboxError
from .records.text import printable


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="agentsafety", description="Tools for agent safety tests."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: Callable[..., int], text: str) -> Callable[..., object]:
        subparser = commands.add_parser(name, help=text, description=text)
        subparser.set_defaults(function=function)
        return subparser.add_argument

    add = command("doctor", doctor.doctor, "say which sandbox backends work here")
    add("--backend", help="try only this one")
    add("--image", help="the Docker image to try")

    add = command("list", authoring.list_cases, "list the built-in cases")
    add("family", nargs="?")

    add = command("new", authoring.new, "write a working case and its test")
    add("family")
    add("name", nargs="?")
    add("--dir", dest="folder", type=Path, default=Path(), help="where to write them")

    add = command("validate", authoring.validate, "prove that cases measure what they claim")
    add("targets", nargs="+", metavar="PATH", help="a file, a folder, FAMILY or FAMILY/CASE")
    add("--backend", default="auto")
    add("--image")
    add("--seed", type=int, default=0)

    add = command("schema", authoring.schema, "print the JSON Schema of a family's case files")
    add("family")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Exits with 0 on success, 1 when what it checked failed, and 2 when it could not check."""
    arguments = vars(_parser().parse_args(argv))
    try:
        code: int = arguments.pop("function")(**arguments)
    except BrokenPipeError:
        return 141
    except (InputError, SandboxError, OSError) as error:
        print(printable(f"agentsafety: {error}"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return code
