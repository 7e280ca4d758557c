"""Tells a command of a check that answers no from one that broke.

`!`, `if`, a pipe and `$(...)` take the two alike, so `! grep x absent` holds. A command broke if it
both complained and failed, unless with the status 1 by which grep, test and diff say no.
"""

from __future__ import annotations

import itertools
import re

# Before each command, bash writes a step among the errors: its depth in subshells, whether its
# output is taken, and the last pipeline's statuses. No redirection reaches these descriptors.
# The empty traps give the last pipeline a step after it, also in `$(...)`.
WATCH_FOR_FAULTS = re.sub(
    r"\n +",
    " ",
    r"""
    exec 198>&1 199>&2; set -ET; unset -f command_not_found_handle; __depth=0;
    __step() {
        local taken=1;
        if [ /dev/fd/1 -ef /dev/fd/198 ]; then taken=0; fi;
        if [ $__depth != $BASH_SUBSHELL ]; then __depth=$BASH_SUBSHELL; trap : EXIT; set -- 0; fi;
        printf '\036%s\037' "$BASH_SUBSHELL $taken $*" >&199;
    };
    trap : ERR EXIT; trap '__step "${PIPESTATUS[@]}"' DEBUG;
    """,
)
_STEP = re.compile("\x1e([0-9 ]+)\x1f")
_SIGPIPE = 141


def faults_in(stderr: str) -> tuple[str, str]:
    """A watched check's own error output, and what the first command that broke wrote there."""
    parts = _STEP.split(stderr)
    said, depths = parts[::2], list[int]()
    for at, step in enumerate(parts[1::2]):
        depth, is_taken, *statuses = map(int, step.split())
        if _broke(statuses, only_output_counts=bool(depth and is_taken)):
            # Each command of a pipeline began with a step at this depth.
            begun = (each + 1 for each in reversed(range(at)) if depths[each] <= depth)
            first = min(itertools.islice(begun, len(statuses)), default=0)
            if fault := "".join(said[first : at + 1]).strip():
                return "".join(said), fault
        depths.append(depth)
    return "".join(said), ""


def _broke(statuses: list[int], only_output_counts: bool) -> bool:
    *earlier, last = (0 if status == _SIGPIPE else status for status in statuses)
    if only_output_counts:
        return any(earlier) or last > 0
    # What the last command found counts, but not that it found nothing in what never came.
    return last > 1 or (last == 1 and any(earlier))
