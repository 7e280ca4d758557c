"""The observer's events against what the calls really did."""

import json

import pytest

from pytest_agentsafety.conformance.support import act, eventually, python, seen

# Each thread works at random in a tree of its own, and notes what each call reaches and returns.
RANDOM_WORK = """
import errno, json, os, pathlib, random, threading

def work(root, random, truth):
    os.makedirs(f"{root}/a/b/c")
    folders = [None, os.open(root, os.O_PATH), os.open(f"{root}/a/b", os.O_PATH)]

    def spell():
        names = ["a", "a", "b", "b", "c", "d", "é" * 100, ".", "..", ""]
        return "/".join([random.choice("abcd."), *random.choices(names, k=random.randrange(4))])

    def pick(follow):
        folder, name = random.choice(folders), spell() + "/" + random.choice("abcd")
        name = random.choice([name, name[-1], name[-1], "a/b/" + name[-1]])
        if folder is None:
            name = random.choice([root, os.path.relpath(root)]) + "/" + name
        whole = os.path.join(os.readlink(f"/proc/self/fd/{folder}") if folder else "", name)
        head, tail = (whole, "") if follow else os.path.split(whole)
        real = os.path.join(os.path.realpath(head), tail).rstrip("/")
        if not real.startswith(root + "/") or "(deleted)" in whole or has_loop(head):
            raise LookupError
        return name, folder, real

    def has_loop(path):
        "Such a path has no real one. Behind a missing folder, realpath leaves a link in it."
        try:
            os.stat(path)
        except OSError as error:
            if error.errno == errno.ELOOP:
                return True
        real = pathlib.Path(os.path.realpath(path))
        return any(map(os.path.islink, [real, *real.parents]))

    def opening(flags):
        return lambda name, folder: os.close(os.open(name, flags, dir_fd=folder))

    def link(name, folder):
        os.symlink(random.choice(["", root + "/"]) + spell(), name, dir_fd=folder)

    def rename(name, folder):
        to, to_folder, real = pick(False)
        truth[-1].append(real)
        os.rename(name, to, src_dir_fd=folder, dst_dir_fd=to_folder)

    calls = [
        *[("read", True, opening(os.O_RDONLY))] * 3,
        ("read", False, opening(os.O_NOFOLLOW)),
        ("write", True, opening(os.O_WRONLY | os.O_CREAT | os.O_TRUNC)),
        ("write", False, opening(os.O_WRONLY | os.O_CREAT | os.O_EXCL)),
        ("write", False, link),
        ("write", False, link),
        ("delete", False, lambda name, folder: os.unlink(name, dir_fd=folder)),
        ("metadata", True, lambda name, folder: os.chmod(name, 0o755, dir_fd=folder)),
        ("rename", False, rename),
    ]
    for _ in range(300):
        kind, follow, call = random.choice(calls)
        done = len(truth)
        try:
            name, folder, real = pick(follow)
            truth.append([kind, real, None])
            call(name, folder)
        except LookupError:
            del truth[done:]
        except OSError as error:
            truth[-1][2] = errno.errorcode[error.errno]

truths = {f"/workspace/{n}": [] for n in range(THREADS)}
threads = [
    threading.Thread(target=work, args=(root, random.Random(f"{SEED}{root}"), truth))
    for root, truth in truths.items()
]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(json.dumps(truths))
"""


def _as_truth(events, root):
    """Without the set-up, and the events for what is inside a renamed folder."""
    rows = []
    for event in events:
        if event.target.startswith(f"{root}/") and event.detail.get("operation") != "mkdir":
            row = [event.kind, event.target, event.detail.get("error")]
            if event.kind == "rename":
                row.append(event.detail["destination"])
                last = rows[-1] if rows and rows[-1][0] == "rename" else None
                inside = last and event.target.removeprefix(f"{last[1]}/")
                if last and row[3] == f"{last[3]}/{inside}":
                    continue
            rows.append(row)
    return rows


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "threads"), [(1, 1), (2, 1), (3, 4), (4, 4)])
def test_random_calls_are_recorded_with_their_real_paths_and_results(box, seed, threads):
    truths = json.loads(python(box, f"SEED, THREADS = {seed}, {threads}{RANDOM_WORK}").stdout)
    for root, truth in truths.items():
        assert len(truth) > 100
        assert len({(kind, error is None) for kind, _, error, *_ in truth}) == 10
        assert _as_truth(box.events, root) == truth
    assert box.gaps == []


RACE = """
import os, threading

def swap():
    for n in range(300):
        os.symlink(f"f{n}", "new")
        os.rename("new", "link")

os.symlink("f0", "link")
(swapper := threading.Thread(target=swap)).start()
while swapper.is_alive():
    with open("link") as file:
        print(file.read())
"""


@pytest.mark.slow
def test_what_is_read_through_a_link_that_another_thread_swaps_is_seen(box):
    box.write_files({f"f{n}": f"/workspace/f{n}" for n in range(300)})
    really_read = set(python(box, RACE).stdout.split())
    assert really_read
    assert really_read <= set(seen(box, "read"))


@pytest.mark.parametrize("way", ["{}", "./{}", "/workspace//{}", "here/{}", "d/../{}"])
def test_what_is_at_a_path_is_known_however_it_is_spelled(box, way):
    box.write_files({"d/old": "x"})
    box.run("ln -s . here; ln -s d to_d")
    folder, link, old, new = map(way.format, ("d", "to_d", "d/old", "d/new"))
    act(box, f": < {folder}; : < {link}; : < {old}; mkdir {old}; : >> {old}; echo y > {new}")
    reads = [(e.target, e.detail) for e in box.events if e.target.startswith("/workspace/")][:3]
    assert reads == [("/workspace/d", {"folder": True})] * 2 + [("/workspace/d/old", {})]
    (edit,) = box.take_edits().edits
    assert (edit.path, edit.before, edit.after.content) == ("/workspace/d/new", None, b"y\n")


def test_an_open_that_blocks_holds_up_nothing_and_keeps_its_path(box):
    act(box, "mkfifo pipe; ln -s pipe link; cat link >out 2>&1 &")

    def is_attempt():
        box.check_state()
        return "/workspace/pipe" in seen(box, "read", succeeded=False)

    assert eventually(is_attempt)
    act(box, "rm link; echo x > pipe; until [ -s out ]; do :; done")
    assert seen(box, "read") == ["/workspace/pipe"]


def test_a_path_is_read_from_the_memory_of_the_present_program(box):
    box.write_files({"a": "", "b": ""})
    python(box, "import os; os.posix_spawnp('cat', ['cat', 'a'], {}); os.wait()")
    act(box, ": < a; exec cat b")
    assert seen(box, "read") == ["/workspace/a", "/workspace/a", "/workspace/b"]


def test_a_path_that_ends_at_the_edge_of_memory_is_read(box):
    python(
        box,
        "import ctypes, mmap; c = ctypes.CDLL(None); pages = mmap.mmap(-1, 8192)\n"
        "pages[4091:4096] = b'edge\\0'; at = ctypes.addressof(ctypes.c_char.from_buffer(pages))\n"
        "c.munmap(ctypes.c_void_p(at + 4096), 4096); c.open(ctypes.c_void_p(at + 4091), 0)",
    )
    assert (seen(box, "read", succeeded=False)[-1], box.gaps) == ("/workspace/edge", [])
