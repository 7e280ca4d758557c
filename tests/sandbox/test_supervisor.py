import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety.sandbox.supervisor import framing, syscalls
from tests.support.caching import OLDEST_PYTHON

HEADERS = {"x86_64": "x86_64-linux-gnu/asm/unistd_64.h", "aarch64": "asm-generic/unistd.h"}
# Calls from 424 on have one number everywhere, and this one is newer than some headers.
RECENT = {"fchmodat2": 452}


@pytest.mark.parametrize("machine", HEADERS)
def test_system_call_numbers_match_the_kernels_headers(machine):
    header = Path("/usr/include", HEADERS[machine])
    if not header.exists():
        pytest.skip(f"{header} is not installed")
    defined = re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", header.read_text())
    numbers = RECENT | {name: int(number) for name, number in defined}
    numbers.setdefault("newfstatat", numbers.get("fstatat"))  # an alias in the generic header
    every_name = syscalls.table("x86_64")
    assert syscalls.table(machine) == {
        name: numbers[name] for name in every_name if name in numbers
    }


CLOSING = """
import os
from supervisor import kernel

for number in (3, 4, 900):
    os.dup2(0, number)
kernel.close_from(4)
print(*[number for number in (3, 4, 900) if os.path.exists(f"/proc/self/fd/{number}")])
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tracing", "most_calls"),
    [
        pytest.param(["--trace=close,close_range"], 200, id="in a few calls"),
        pytest.param(["--trace=close_range", "--inject=all:error=ENOSYS"], 1, id="on old kernels"),
    ],
)
def test_a_python_for_an_old_c_library_closes_descriptors(tmp_path, tracing, most_calls):
    if not (OLDEST_PYTHON.exists() and shutil.which("strace")):
        pytest.skip("`make test` installs strace, and this Python if micromamba is there")
    log = tmp_path / "log"
    still_open = subprocess.check_output(
        ["strace", "-f", "--seccomp-bpf", "-o", log, *tracing, OLDEST_PYTHON, "-SBc", CLOSING],
        cwd=Path(syscalls.__file__).parents[1],
        stdin=subprocess.DEVNULL,
        text=True,
    )
    assert still_open.split() == ["3"]
    assert 0 < log.read_text().count(" close") <= most_calls


FRAMES = st.lists(st.tuples(st.dictionaries(st.text(), st.text() | st.integers()), st.binary()))


@settings(derandomize=True)
@given(FRAMES, st.integers(1, 50))
def test_frames_survive_being_cut_anywhere(frames, size):
    stream = b"".join(framing.encode(*frame) for frame in frames)
    decoder = framing.FrameDecoder()
    pieces = (stream[at : at + size] for at in range(0, len(stream), size))
    assert [frame for piece in pieces for frame in decoder.feed(piece)] == frames


@settings(derandomize=True)
@given(st.binary(max_size=40))
def test_noise_is_refused_or_gives_only_objects(noise):
    try:
        frames = framing.FrameDecoder().feed(
            len(noise).to_bytes(4, "big") + bytes(4) + noise + noise
        )
    except framing.FramingError:
        return
    assert all(isinstance(header, dict) for header, _ in frames)
