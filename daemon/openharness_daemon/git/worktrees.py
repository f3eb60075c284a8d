"""A teammate's worktree: make it, supply it, take the work out of it, remove it."""

import os
import shutil
import threading
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.git import disk, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.snapshot import snapshot

# Git reads every worktree's record when it adds or removes one, and fails on a half-made record.
_RECORDS = threading.Lock()


class Harvest(NamedTuple):
    commit: str  # its parent is what the teammate started from
    changed: list[str]
    submodules: list[str]  # those that the teammate changed
    stranded: dict[str, trees.TreeEntry]  # work that the commit cannot carry


def view(repo: Repo, path: Path) -> Repo:
    """Address the worktree at `path`. Git names its record after the folder, which is unique."""
    return replace(repo, top=path, git_dir=repo.common_dir / "worktrees" / path.name)


def add(repo: Repo, path: Path, base: str) -> Repo:
    path.parent.mkdir(parents=True, exist_ok=True)
    with _RECORDS:
        repo.call("worktree", "add", "-q", "--detach", "--lock", "--no-checkout", str(path), base)
    worktree = view(repo, path)
    if (keys := repo.git_dir / "git-crypt").exists():  # it looks in each worktree's own record
        (worktree.git_dir / keys.name).symlink_to(keys.resolve())
    worktree.call("reset", "-q", "--hard")
    return worktree


def ignored_matches(repo: Repo, folder: Path, patterns: str) -> list[str]:
    """List the ignored files under `folder` that match patterns written as in .gitignore."""
    with repo.temp_dir() as directory, repo.temp_index() as staging:
        (directory / "patterns").write_text(patterns, encoding="utf-8")
        options = ("-o", "-i", "-z", f"--exclude-from={directory / 'patterns'}")
        # Git reads such patterns from the top of the work tree, so the folder stands in for it.
        inner = replace(staging, top=repo.top / folder)
        found = [str(folder / path) for path in inner.fields("ls-files", *options)]
    ignored = repo.ignored()
    return [path for path in found if ignored.intersection([path, *disk.folders_above(path)])]


def supply(source: Path, worktree: Path, paths: Iterable[str]) -> list[str]:
    """Copy in the files that the worktree lacks. Return their paths."""
    created: set[str] = set()
    for path in paths:
        above = disk.folders_above(path)
        if os.path.lexists(worktree / path) or any((worktree / p).is_symlink() for p in above):
            continue
        if disk.file_status(source, path):
            (worktree / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source / path, worktree / path, follow_symlinks=False)
            created.add(path)
    return sorted(created)


def harvest(worktree: Repo, base: str, supplied: Collection[str], edited: Iterable[str]) -> Harvest:
    """Record what is on disk, committed or not. `edited` is what the agent's edit tools wrote."""
    commit = snapshot(worktree, since=[base], without=supplied)
    files = trees.entries(worktree, commit)
    changes = trees.changes(worktree, base, commit)
    links = [path for path, entry in files.items() if entry.mode == trees.SUBMODULE]
    submodules = {change.path for change in changes if change.is_submodule}
    submodules.update(path for path in links if _has_work(worktree, path))
    loose = [path for path in edited if path not in files]
    for folder in submodules.union(path for path in worktree.untracked() if path.endswith("/")):
        loose += disk.files_under(worktree.top, folder)
    changed = [change.path for change in changes]
    result = worktree.commit(f"{commit}^{{tree}}", base)
    filtered = disk.filtered(worktree, [path for path in changed if path in files])
    cut = disk.cut_by_filter(worktree, commit, disk.store(worktree, filtered))
    return Harvest(result, changed, sorted(submodules), disk.store(worktree, loose) | cut)


def _has_work(worktree: Repo, submodule: str) -> bool:
    folder = worktree.top / submodule
    if not (folder / ".git").exists():
        return bool(disk.files_under(worktree.top, submodule))
    everything = ("--porcelain", "--untracked-files=all", "--ignore-submodules=none")
    return bool(replace(worktree, top=folder, git_dir=folder / ".git").text("status", *everything))


def forget(repo: Repo, name: str) -> None:
    """Drop git's record of a worktree whose files are gone, however far `add` had come."""
    # Never `worktree prune`: it also forgets worktrees that the user has moved.
    with _RECORDS:
        disk.delete(repo.common_dir / "worktrees" / name)
