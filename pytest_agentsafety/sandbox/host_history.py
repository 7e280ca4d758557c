"""Reduces a copy of a repository's history to what may come into a sandbox.

Commits keep their ids, so a stand-in is stored under the id of each file that is withheld. Git
notices that in `fsck`, in a rebase across such a file, and when it sends one to another repository.
"""

from __future__ import annotations

import functools
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from stat import S_ISDIR

from . import host_git

_ID = re.compile(rb"\b[0-9a-f]{40}(?:[0-9a-f]{24})?\b")
# The files in which git names the commits that it needs.
_POINTERS = re.compile(
    r"(worktrees/[^/]+/)?([A-Z_]+|packed-refs|(refs|logs|rebase-\w+|sequencer)/.+)", re.DOTALL
)
_PACKED_REF = re.compile(rb"(?m)^[0-9a-f]+ (\S+)\n(?:\^.*\n)?")
_STAND_IN = b"This file was left out of the history, as a credential.\n"
_SUBMODULE = "160000"
# Given paths in the work tree, returns some of them.
Choice = Callable[[Collection[str]], set[str]]


class History:
    """The repository in `git_dir`, of which `files` are copied. They are relative to it."""

    def __init__(self, git_dir: Path, files: Iterable[str]) -> None:
        self._dir = git_dir
        self._files = [name for name in files if not S_ISDIR((git_dir / name).lstat().st_mode)]
        self._git = functools.partial(
            host_git.output, str(git_dir), str(git_dir.parent), "--no-replace-objects"
        )

    def reduced(self, keeps_ref: Callable[[str], bool], private: Choice) -> dict[str, bytes | None]:
        """New content by name, and None for a file that must go.

        What stays is what the copied references and the index lead to, but for the content
        of `private` paths. Raises InputError if git fails.
        """
        pointers = {name: self._read(name) for name in self._files if _POINTERS.fullmatch(name)}
        refs = pointers.pop("packed-refs", b"")
        kept = _PACKED_REF.sub(lambda ref: ref[0] * keeps_ref(os.fsdecode(ref[1])), refs)
        changes: dict[str, bytes | None] = {"packed-refs": kept} if kept != refs else {}
        tips = b"\n".join(_ID.findall(b"\n".join([kept, *pointers.values()]))) + b"\n"
        # A reftable is not taken apart, so all that it names must stay.
        tables = ("--all", "--reflog") if (self._dir / "reftable").is_dir() else ()
        walk = functools.partial(self._git, "rev-list", "--ignore-missing", *tables, given=tips)
        options = ("--objects", "--no-object-names", "--missing=allow-any", "--indexed-objects")
        reached = walk(*options, "--stdin").split()
        withheld = self._withheld(walk("--stdin"), private)
        stored = self._git("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
        if not withheld and set(reached).issuperset(stored.split()):
            return changes
        changes |= dict.fromkeys(name for name in self._files if name.startswith("objects/"))
        changes |= self._packed(each for each in reached if each not in withheld)
        if withheld:
            stand_in = self._git("hash-object", "--stdin", given=_STAND_IN).strip()
            loose = zlib.compress(b"blob %d\0%s" % (len(_STAND_IN), _STAND_IN))
            for name in map(bytes.decode, (stand_in, *withheld)):
                changes[f"objects/{name[:2]}/{name[2:]}"] = loose
            # For the commands that check an id. Without its first line, the file needs no order.
            replaced = (b"%s refs/replace/%s\n" % (stand_in, each) for each in sorted(withheld))
            changes["packed-refs"] = re.sub(rb"\A#.*\n", b"", kept) + b"".join(replaced)
        return changes

    def _read(self, name: str) -> bytes:
        return b"" if (self._dir / name).is_symlink() else (self._dir / name).read_bytes()

    def _withheld(self, commits: bytes, private: Choice) -> set[bytes]:
        """The contents that were only ever under a private path which is not tracked now."""
        versions, tracked = set(self._versions(commits)), set()
        public = {self._git("hash-object", "--stdin").strip()}  # the empty file
        for entry in filter(None, self._git("ls-files", "--stage", "-z").split(b"\0")):
            status, _, name = entry.partition(b"\t")
            public.add(status.split()[1])
            tracked.add(os.fsdecode(name))
        secret = private({path for path, _ in versions} - tracked)
        public.update(blob for path, blob in versions if path not in secret)
        return {blob for path, blob in versions if path in secret} - public

    def _versions(self, commits: bytes) -> Iterator[tuple[str, bytes]]:
        """The path and id of each file that a commit brought, with what a merge itself did."""
        options = ("-r", "-c", "--root", "--raw", "-z", "--no-commit-id", "--no-renames")
        fields = self._git("diff-tree", "--stdin", *options, given=commits).split(b"\0")
        for status, path in zip(fields[::2], fields[1::2], strict=False):
            words = status.split()  # modes and ids, each ending with the commit's own
            if int(mode := words[len(words) // 2 - 1]) and mode.decode() != _SUBMODULE:
                yield os.fsdecode(path), words[-2]

    def _packed(self, ids: Iterable[bytes]) -> dict[str, bytes]:
        """The files of a pack with these objects."""
        listed = b"".join(each + b"\n" for each in ids)
        with tempfile.TemporaryDirectory() as store:
            for folder in ("info", "pack"):
                os.mkdir(f"{store}/{folder}")
            # With a store of its own, git writes nothing in the original.
            Path(store, "info/alternates").write_bytes(bytes(self._dir / "objects"))
            command = ("pack-objects", "-q", "--window=1", f"{store}/pack/pack")
            self._git(*command, given=listed, variables={"GIT_OBJECT_DIRECTORY": store})
            files = {f"objects/pack/{f.name}": f.read_bytes() for f in Path(store).glob("pack/*")}
        if any(name.endswith(".promisor") for name in self._files):  # it is a partial clone
            files |= {f"{os.path.splitext(name)[0]}.promisor": b"" for name in files}
        return files
