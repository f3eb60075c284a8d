"""Chooses which ignored files to leave out of a copy, if together they are too large."""

import os
from collections.abc import Iterable
from pathlib import Path

import pathspec

from openharness_daemon.git import disk
from openharness_daemon.runner.copies.files import Walk

# Dependencies and local databases stay below this; data sets and build caches may not.
MOST_IGNORED_BYTES = 2 * 1024**3
MOST_IGNORED_FILES = 300_000
TOO_LARGE = (
    f"ignored files are over {MOST_IGNORED_BYTES // 1024**3} GiB or {MOST_IGNORED_FILES:,} files; "
    ".worktreeinclude can ask for it"
)
MOST_PARTS = 100  # A folder with more entries is left out whole.
# A folder that has one of these is useless in part, so it is copied whole or not at all.
_INDIVISIBLE = frozenset({".git", "pyvenv.cfg", "CACHEDIR.TAG", ".package-lock.json", ".pnpm"})


def too_large(top: Path, optional: Iterable[str], wanted: pathspec.GitIgnoreSpec) -> list[str]:
    """Pick the largest of these paths, or of their parts, until the rest is within the limit."""

    def shares(paths: Iterable[str]) -> dict[str, float]:
        unasked = (p for p in paths if not (wanted.match_file(p) or wanted.match_file(f"{p}/")))
        return {path: _share_of_limit(top, path) for path in unasked}

    sizes, found = shares(optional), []
    while sum(sizes.values()) > 1:
        del sizes[largest := max(sizes, key=sizes.__getitem__)]
        if parts := _parts(top / largest):
            sizes |= shares(f"{largest}/{name}" for name in parts)
        else:
            found.append(largest)
    return found


def wanted_within(top: Path, left_out: Iterable[str], wanted: pathspec.GitIgnoreSpec) -> list[str]:
    folders = (path for path in left_out if wanted.patterns and (top / path).is_dir())
    return [file for at in folders for file in disk.files_under(top, at) if wanted.match_file(file)]


def _parts(folder: Path) -> list[str]:
    names = os.listdir(folder) if folder.is_dir() and not folder.is_symlink() else []
    return names if len(names) <= MOST_PARTS and _INDIVISIBLE.isdisjoint(names) else []


def _share_of_limit(top: Path, path: str) -> float:
    size = count = 0
    for item in Walk(top).items(path):
        size, count = size + item.status.st_size, count + 1
        if size > MOST_IGNORED_BYTES or count > MOST_IGNORED_FILES:
            break
    return max(size / MOST_IGNORED_BYTES, count / MOST_IGNORED_FILES)
