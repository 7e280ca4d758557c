"""The CPU and memory that 16 workers take to start and run one trial each."""

import contextlib
import fcntl
import re
import resource
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.measuring import echoes, folder_with, run_trials

WORKERS = 16
# The end of the test, whose sandbox is still open.
WAITS = """\
    import fcntl, os
    open(f"{folder}/{{os.getpid()}}.waits", "w").close()
    with open("{folder}/gate") as gate:
        fcntl.flock(gate, fcntl.LOCK_SH)
"""


def _megabytes_of_descendants():
    """Each shared page is divided among those that share it."""
    parents, kilobytes = {}, 0
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parents[process.name] = (process / "stat").read_text().rpartition(")")[2].split()[1]
    level = {Path("/proc/self").resolve().name}
    while level := {pid for pid in parents if parents[pid] in level}:
        for pid in level:
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                usage = Path("/proc", pid, "smaps_rollup").read_text()
                kilobytes += int(re.search(r"Pss: +(\d+)", usage)[1])
    return kilobytes / 1024


def _cpu_so_far():
    """Of pytest's processes and their launchers. Nobody waits for the sandboxes themselves."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _cost(*options):
    before = _cpu_so_far()
    with folder_with() as folder, ThreadPoolExecutor(1) as pool, open(folder / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        run = pool.submit(run_trials, echoes() + WAITS.format(folder=folder), WORKERS, *options)
        while len(list(folder.glob("*.waits"))) < WORKERS and not run.done():
            time.sleep(0.1)
        megabytes = _megabytes_of_descendants()
    return run.result()[0], _cpu_so_far() - before, megabytes


def forked_against_ordinary(pairs=3):
    run_trials(echoes(), 1, "-n1")  # warm the caches
    costs = [(_cost(f"-n{WORKERS}"), _cost("-d", f"--tx={WORKERS}*popen")) for _ in range(pairs)]
    for at, unit in enumerate(("s", "s of CPU", "MB")):
        figures = [(forked[at], ordinary[at]) for forked, ordinary in costs]
        forked, ordinary = map(statistics.median, zip(*figures, strict=True))
        ratio = statistics.median(a / b for a, b in figures)
        print(
            f"{WORKERS} workers, forked against ordinary: {forked:.1f} against {ordinary:.1f} "
            f"{unit}, ratio {ratio:.2f}, {pairs} pairs",
            flush=True,
        )
