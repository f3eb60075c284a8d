"""Compare, merge and build trees, without touching the disk."""

import os
from collections.abc import Collection, Mapping
from typing import NamedTuple

from openharness_daemon.git.repo import Repo

FILE, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"


class TreeEntry(NamedTuple):
    mode: str
    id: str


class FileChange(NamedTuple):
    path: str
    old: TreeEntry | None
    new: TreeEntry | None


class ConflictError(Exception):
    def __init__(self, paths: list[str]) -> None:
        super().__init__(short_list(paths))
        self.paths = paths


def short_list(paths: Collection[str], most: int = 5) -> str:
    """List the first few paths for a message, as in `a, b and 3 more`."""
    named = ", ".join(sorted(paths)[:most])
    return f"{named} and {len(paths) - most} more" if len(paths) > most else named


def changes(repo: Repo, old: str, new: str) -> list[FileChange]:
    """`old` and `new` are object ids, and never refs."""
    if old == new:
        return []
    if (old, new) not in repo.diffs:
        options = ("-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none")
        repo.diffs[old, new] = repo.fields("diff-tree", *options, old, new)
    fields, found = repo.diffs[old, new], []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = header[1:].split()
        found.append(FileChange(path, _entry(old_mode, old_id), _entry(new_mode, new_id)))
    return found


def _entry(mode: str, object_id: str) -> TreeEntry | None:
    return TreeEntry(mode, object_id) if int(mode) else None


def entries(repo: Repo, tree: str) -> dict[str, TreeEntry]:
    found = {}
    for line in repo.fields("ls-tree", "-r", "-z", tree):
        header, _, path = line.partition("\t")
        mode, _, object_id = header.split()
        found[path] = TreeEntry(mode, object_id)
    return found


def merge(repo: Repo, base: str, ours: str, theirs: str) -> str:
    """Return a tree with what both sides changed since `base`, or raise ConflictError."""
    if base == ours:
        return theirs
    if base == theirs:
        return ours
    root = repo.commit(base)
    sides = [repo.commit(side, root) for side in (ours, theirs)]
    done = repo.call(
        "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides, ok=(0, 1)
    )
    tree, *conflicted = os.fsdecode(done.stdout).rstrip("\0").split("\0")
    if done.returncode:
        # Where a file and a folder collide, git reports the file under the name it moved it to.
        for side in sides:
            conflicted = [path.removesuffix(f"~{side}") for path in conflicted]
        raise ConflictError(sorted(set(conflicted)))
    return tree


def build(repo: Repo, files: Mapping[str, TreeEntry | None], onto: str | None = None) -> str:
    """Return a tree that holds `files`, laid over the tree `onto`. None removes a path."""
    if onto and not files:
        return onto
    with repo.temp_index() as staging:
        if onto:
            staging.call("read-tree", onto)
        absent = TreeEntry("0", "0" * len(onto or ""))
        # Removals go first, so that a file can take the place of a folder.
        ordered = sorted(files.items(), key=lambda item: item[1] is not None)
        lines = ("{} {}\t{}".format(*(entry or absent), path) for path, entry in ordered)
        staging.for_paths("update-index", "--index-info", paths=lines)
        return staging.text("write-tree", "--missing-ok")


def restrict(repo: Repo, before: str, after: str, paths: Collection[str]) -> str:
    """Return `before` with only these paths taken from `after`."""
    wanted, found = set(paths), changes(repo, before, after)
    if all(change.path in wanted for change in found):
        return after
    return build(repo, {c.path: c.new for c in found if c.path in wanted}, before)


def patch(repo: Repo, old: str, new: str) -> bytes:
    return repo.call("diff-tree", "-r", "-p", "-M", "--binary", old, new).stdout
