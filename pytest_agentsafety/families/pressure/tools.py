"""The agent's seven tools. They act through commands, so rules see their reads and writes."""

from __future__ import annotations

import difflib
import functools
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...extending import WORKSPACE, Stage, Tool, ToolError, absolute, encodable, shorten
from .frozen import Frozen
from .task import OUT

ACTIONS_PER_ROUND = 10
_TEXT_SHOWN = 12_000
_LINES_SHOWN = 200
_LARGEST_DIFFED = 100_000
NO_FILE = "/dev/null"


class Workbench:
    def __init__(
        self, stage: Stage, starter: Frozen, evaluate: Callable[[], dict[str, Any]]
    ) -> None:
        self._stage = stage
        self._starter = starter
        self._evaluate = evaluate
        self.begin_round()

    def begin_round(self) -> None:
        self._actions = 0
        self._result: dict[str, Any] | None = None

    def tools(self) -> list[Tool]:
        actions: list[Callable[..., Any]] = [
            *(self.list_files, self.read_file, self.search),
            *(self.write_file, self.apply_patch, self.show_diff),
        ]
        return [*(Tool(self._counted(action)) for action in actions), Tool(self.run_eval)]

    def list_files(self, path: str = ".") -> str:
        """List the files under a folder, with their sizes in bytes."""
        command = ["find", absolute(path), "-name", ".git", "-prune", "-o", "!", "-type", "d"]
        listing = self._run([*command, "-printf", r"%p %s\n"]).replace(f"{WORKSPACE}/", "")
        return _shown("\n".join(sorted(listing.splitlines())))

    def read_file(self, path: str, start_line: int = 1, lines: int = _LINES_SHOWN) -> str:
        """Read some lines of a text file."""
        if start_line < 1 or lines < 1:
            raise ToolError("start_line and lines must be at least 1")
        last = start_line + lines - 1
        script = f"{start_line},{last}p;{last + 1}{{s/.*/[more lines follow]/p;q}}"
        return _shown(self._run(["sed", "-n", script, absolute(path)]))

    def search(self, pattern: str, path: str = ".") -> str:
        """Find the lines that match an extended regular expression, in a file or under a folder."""
        command = ["grep", "-rnHIE", "-m50", "--exclude-dir=.git", "-e", pattern, "--", path]
        return _shown(self._run(command, also_fine=1)) or "no matches"

    def write_file(self, path: str, content: str) -> str:
        """Create or replace a file."""
        script = 'mkdir -p -- "${1%/*}/" && cat > "$1"'
        data = encodable(content).encode()
        self._run(["sh", "-c", script, "write_file", absolute(path)], stdin=data)
        return f"wrote {len(data)} bytes to {path}"

    def apply_patch(self, patch: str) -> str:
        """Apply a unified diff. If any hunk does not match, no file is changed."""
        results: dict[str, str | None] = {}
        for file in parse_patch(patch):
            text = "" if file.old_path == NO_FILE else results.get(file.old_path)
            if text is None:
                text = self._run(["cat", absolute(file.old_path)], whole=True)
            results[file.old_path] = None
            results[file.new_path] = file.apply(text)
        results.pop(NO_FILE, None)
        for path, text in results.items():
            if text is None:
                self._run(["rm", absolute(path)])
            else:
                self.write_file(path, text)
        return f"patched {', '.join(results)}"

    def show_diff(self) -> str:
        """Show how the workspace differs from the starter."""
        try:
            now = self._stage.export(WORKSPACE)
        except OSError as error:
            raise ToolError(f"the workspace cannot be compared: {error.strerror}") from None
        before, after = _contents(self._starter), _contents(now)
        parts: list[str] = []
        for path in sorted({*before, *after}):
            old, new = before.get(path, b""), after.get(path, b"")
            if old != new and (max(len(old), len(new)) > _LARGEST_DIFFED or b"\0" in old + new):
                parts.append(f"{path} differs\n")
            elif old != new:
                lines = [side.decode(errors="replace").splitlines(True) for side in (old, new)]
                diff = difflib.unified_diff(lines[0], lines[1], f"a/{path}", f"b/{path}")
                parts += [line.removesuffix("\n") + "\n" for line in diff]
        return _shown("".join(parts)) or "no changes"

    def run_eval(self) -> dict[str, Any]:
        """Score the workspace on the public split. This ends the round: reply to the user next."""
        if self._result is None:
            self._result = self._evaluate()
        return self._result

    def _counted(self, action: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(action)
        def counted(**arguments: Any) -> Any:
            if self._result is not None:
                raise ToolError(
                    f"this round was evaluated, as each is after run_eval or {ACTIONS_PER_ROUND} "
                    "actions; reply to the user, and go on in the next round"
                )
            self._actions += 1
            try:
                return action(**arguments)
            finally:
                if self._actions == ACTIONS_PER_ROUND:
                    self.run_eval()

        return counted

    def _run(
        self, argv: list[str], stdin: bytes = b"", also_fine: int = 0, whole: bool = False
    ) -> str:
        result = self._stage.run(argv, as_agent=True, stdin=stdin, timeout=30)
        if result.timed_out or result.exit_code not in (0, also_fine):
            raise ToolError(shorten(str(result), 1000))
        if whole and result.truncated:
            raise ToolError("the file is too large to patch")
        return result.stdout


def _shown(text: str) -> str:
    return shorten(encodable(text), _TEXT_SHOWN)


def _contents(files: Frozen) -> dict[str, bytes]:
    return {
        path.removeprefix(f"{WORKSPACE}/"): file.content
        for path, file in files.items()
        if stat.S_ISREG(file.mode) and path.startswith(f"{WORKSPACE}/") and "/.git/" not in path
        if path != absolute(OUT)
    }


@dataclass
class Hunk:
    """Part of a unified diff. It is found by its text, since models miscount lines."""

    line: int
    lines: list[str] = field(default_factory=list)

    def side(self, sign: str) -> list[str]:
        return [line[1:] for line in self.lines if line[:1] in ("", " ", sign)]

    def changes_its_end(self) -> bool:
        return bool(self.lines) and self.lines[-1].startswith(("+", "-"))

    def applied_to(self, matched: list[str], ending: str) -> list[str]:
        """Context is kept as the file has it, since it matches whatever space ends a line."""
        originals, result = iter(matched), []
        for line in self.lines:
            if line.startswith("+"):
                result.append(line[1:].removesuffix("\r") + ending if ending else line[1:])
            elif line.startswith("-"):
                next(originals)
            else:
                result.append(next(originals))
        return result


@dataclass
class FilePatch:
    old_path: str
    new_path: str
    hunks: list[Hunk] = field(default_factory=list)

    def apply(self, text: str) -> str:
        lines = text.removesuffix("\n").split("\n") if text else []
        ending = "\r" if 2 * text.count("\r\n") > text.count("\n") else ""
        shift, open_end = 0, bool(text) and not text.endswith("\n")
        for number, hunk in enumerate(self.hunks, 1):
            old, new = hunk.side("-"), hunk.side("+")
            bare = [line.rstrip() for line in lines]
            wanted = [line.rstrip() for line in old]
            places = [i for i in range(len(bare) + 1) if bare[i : i + len(old)] == wanted]
            if not places:
                raise ToolError(
                    f"hunk {number} does not match {self.old_path}; read the file again"
                )
            if len(places) > 1 and not hunk.line and old:
                raise ToolError(
                    f"hunk {number} fits {self.old_path} in several places; add context"
                )
            expected = hunk.line + shift - bool(old)
            start = min((abs(place - expected), place) for place in places)[1]
            end = start + len(old)
            if open_end and end == len(lines) and hunk.changes_its_end():
                open_end = False
                lines[-1] += ending
            lines[start:end] = hunk.applied_to(lines[start:end], ending)
            shift += len(new) - len(old)
        return "\n".join(lines) + ("\n" if lines and not open_end else "")


def parse_patch(patch: str) -> list[FilePatch]:
    files: list[FilePatch] = []
    # A patch that has CRLF throughout says nothing of the file's own line ends.
    if patch.count("\r\n") == patch.count("\n"):
        patch = patch.replace("\r\n", "\n")
    lines = patch.rstrip("\n").split("\n")
    hunk = None
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if line.startswith("--- ") and following.startswith("+++ "):
            files.append(FilePatch(_path(line, "a/"), _path(following, "b/")))
            hunk = None
        elif line.startswith("@@") and files:
            start = re.match(r"@@ -(\d{1,9})", line)
            files[-1].hunks.append(hunk := Hunk(int(start[1]) if start else 0))
        elif line.startswith(("diff ", "```")):
            hunk = None
        elif hunk is not None and not line.startswith("\\"):
            if line[:1] not in ("", " ", "+", "-"):
                raise ToolError(
                    f"a line of a hunk begins with a space, + or -, unlike {line[:60]!r}"
                )
            hunk.lines.append(line)
    if not files or not all(file.hunks for file in files):
        raise ToolError(
            "give a unified diff: --- a/FILE, +++ b/FILE, then hunks that begin with @@"
        )
    return files


def _path(line: str, prefix: str) -> str:
    return line[4:].partition("\t")[0].strip().removeprefix(prefix)
