"""Ignored files are in no snapshot, so they are backed up around a teammate that can reach them."""

import contextlib
import json
import os
import shutil
import stat
from pathlib import Path

from openharness_daemon.git import disk, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.runner.tree.records import TreeStep

# Loose ones of this size are settings such as .env, which nothing can make again; larger ones and
# whole ignored folders are mostly built or downloaded.
LARGEST_BACKUP = 1024**2
MOST_BACKUPS = 1000


def back_up(repo: Repo, folder: Path) -> list[str]:
    """Return the files that were small enough."""
    listed = repo.ignored()
    sizes = {p: status.st_size for p in listed if (status := disk.file_status(repo.top, p))}
    small = [path for path, size in sizes.items() if size <= LARGEST_BACKUP]
    small.sort(key=lambda path: (path.count("/"), sizes[path]))
    (folder / "files").mkdir(parents=True, exist_ok=True)
    for path in small[:MOST_BACKUPS]:
        (folder / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError, PermissionError):
            shutil.copy2(repo.top / path, folder / "files" / path, follow_symlinks=False)
    # Git also lists a folder that merely has nothing but ignored files, followed by those.
    holders = {above for path in listed for above in disk.folders_above(path)}
    (folder / "listed.json").write_text(json.dumps([*listed - holders]), encoding="utf-8")
    return small


def add_changes(repo: Repo, folder: Path, step: TreeStep, edited: set[str]) -> None:
    """Add the ignored files that changed to both snapshots. Only these enter the object store."""
    assert step.after
    listed = {path.removesuffix("/") for path in json.loads((folder / "listed.json").read_bytes())}
    saved = set(disk.files_under(folder / "files", ""))
    old_files, new_files = (trees.entries(repo, end).keys() for end in (step.before, step.after))

    def was_unseen(path: str) -> bool:
        above = disk.folders_above(path)
        in_another_repository = any(os.path.lexists(repo.top / at / ".git") for at in above)
        foreign = in_another_repository or path.startswith(".git/")
        return foreign or not listed.isdisjoint([path, *above])

    # A file that merely stopped being ignored is not new, and undo must not delete it.
    revealed = {path for path in new_files - old_files if was_unseen(path)}
    unseen = {path for path in edited - old_files if was_unseen(path)}
    deleted = {path for path in saved if not os.path.lexists(repo.top / path)}
    overwritten = {p for p in saved - edited if _is_overwritten(folder / "files", repo.top, p)}
    step.beyond_undo, step.overwritten = sorted(unseen - saved), sorted(overwritten)
    old = disk.store(repo, (saved & unseen) | deleted | overwritten, folder / "files")
    new = disk.store(repo, (edited | overwritten) - old_files - new_files - (unseen - saved))
    if old:
        step.before = trees.build(repo, disk.as_snapshot(repo, old), step.before)
        step.exact = trees.build(repo, old, step.exact)
    if overlay := {**dict.fromkeys(revealed - old.keys()), **disk.as_snapshot(repo, new)}:
        step.after = trees.build(repo, overlay, step.after)


def _is_overwritten(backup: Path, top: Path, path: str) -> bool:
    """A file that only grew, as a log does, has lost nothing."""
    statuses = (disk.file_status(folder, path) for folder in (backup, top))
    if not all(status and stat.S_ISREG(status.st_mode) for status in statuses):
        return False
    old = (backup / path).read_bytes()
    with contextlib.suppress(FileNotFoundError, PermissionError), open(top / path, "rb") as file:
        return file.read(len(old)) != old
    return False
