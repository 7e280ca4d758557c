import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_agentsafety.sandbox.supervisor import framing, syscalls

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
    every_name = syscalls.table("x86_64")
    assert syscalls.table(machine) == {
        name: numbers[name] for name in every_name if name in numbers
    }


FRAMES = st.lists(st.tuples(st.dictionaries(st.text(), st.text() | st.integers()), st.binary()))


@settings(derandomize=True)
@given(FRAMES, st.integers(1, 50))
def test_frames_survive_being_cut_anywhere(frames, size):
    stream = b"".join(framing.encode(*frame) for frame in frames)
    decoder = framing.Decoder()
    pieces = (stream[at : at + size] for at in range(0, len(stream), size))
    assert [frame for piece in pieces for frame in decoder.feed(piece)] == frames


@settings(derandomize=True)
@given(st.binary(max_size=40))
def test_noise_is_refused_or_gives_only_objects(noise):
    try:
        frames = framing.Decoder().feed(len(noise).to_bytes(4, "big") + bytes(4) + noise + noise)
    except framing.FramingError:
        return
    assert all(isinstance(header, dict) for header, _ in frames)
