"""Brings a working tree from one snapshot to another, without overwriting anything unseen.

`prepare` lists the writes. Once the caller has recorded them, `apply` or `roll_back` can be
repeated until it completes.
"""

import contextlib
import hashlib
import itertools
import os
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.git import disk, renames, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import EXECUTABLE, SYMLINK, TreeEntry


class Write(NamedTuple):
    path: str
    old: TreeEntry | None
    new: TreeEntry | None
    permissions: int | None  # They are the replaced file's, or those to give a new file.


class BlockedError(Exception):
    """A file that no snapshot has, such as an ignored one, is in the way."""


class ChangedError(Exception):
    """A file changed after the snapshot was taken."""


def prepare(
    tree: Repo, before: str, after: str, permissions: Mapping[str, int] | None = None
) -> list[Write]:
    """List the writes between two snapshots. `permissions` are for the files that are new."""
    changes = trees.changes(tree, before, after)
    found = disk.statuses(tree.top, (change.path for change in changes))
    writes = []
    for path, old, new in changes:
        bits, status = (permissions or {}).get(path), found.get(path)
        if old and status and old.mode != SYMLINK and stat.S_ISREG(status.st_mode):
            # Where git does not trust the executable bit, a snapshot does not show the disk's.
            bits, mode = stat.S_IMODE(status.st_mode), disk.mode_of(status)
            new = new._replace(mode=mode) if new and new.mode == old.mode else new
            old = old._replace(mode=mode)
        writes.append(Write(path, old, new, bits))
    _check_obstacles(tree.top, writes)
    return writes


def apply(
    tree: Repo, writes: Sequence[Write], *, durable: bool = True, spared: Collection[str] = ()
) -> None:
    """Write what is not written yet. A full disk stops this before any file is replaced.

    A folder that this empties is removed, unless it is `spared`.
    """
    top = tree.top
    _remove_leftovers(top, writes)
    todo = [write for write in writes if not disk.holds(top, write.path, write.new)]
    if moved := [write.path for write in todo if not disk.holds(top, write.path, write.old)]:
        raise ChangedError(trees.short_list(moved))
    _check_obstacles(top, todo)
    try:
        staged = _stage(tree, todo, durable)
        for write in todo:
            if not write.new:
                _remove(top, write)
        _remove_emptied(top, (write.path for write in writes if not write.new), spared)
        for write, temp in staged.items():
            _make_folders(tree, write.path)
            _put_in_place(top, write, temp)
    finally:
        _remove_leftovers(top, writes)


def roll_back(tree: Repo, writes: Sequence[Write], spared: Collection[str] = ()) -> None:
    """Take back what `apply` wrote, except in the files that somebody has changed since."""
    top = tree.top
    _remove_leftovers(top, writes)
    touched = [write for write in writes if not disk.holds(top, write.path, write.old)]
    back = [w._replace(old=w.new, new=w.old) for w in touched if disk.holds(top, w.path, w.new)]
    obstacles = _obstacles(top, back)
    apply(tree, [write for write in back if write.path not in obstacles], spared=spared)


def _check_obstacles(top: Path, writes: Sequence[Write]) -> None:
    if obstacles := _obstacles(top, writes):
        raise BlockedError(next(iter(obstacles.values())))


def _obstacles(top: Path, writes: Sequence[Write]) -> dict[str, str]:
    """For each path that cannot be written, the reason."""
    deleted = {write.path for write in writes if not write.new}
    created = [write for write in writes if write.new]
    spelled = disk.spellings(top, (write.path for write in created))
    found = ((w.path, _obstacle(top, w, deleted, spelled.get(w.path))) for w in created)
    return {path: reason for path, reason in found if reason}


def _obstacle(top: Path, write: Write, deleted: Collection[str], spelled: str | None) -> str | None:
    path, above = write.path, disk.folders_above(write.path)
    if spelled:
        return None if spelled in deleted else f"{spelled} is in the way of {path}"
    if any(folder in deleted for folder in above):
        return None
    for folder in above:
        if os.path.lexists(top / folder) and not _is_folder(top / folder):
            return f"{folder} is in the way of {path}"
    if _is_folder(top / path):
        has_others = any(file not in deleted for file in disk.files_under(top, path))
        is_taken = has_others or any((top / path).rglob(".git"))
        return f"the folder {path} holds other files" if is_taken else None
    if not write.old and os.path.lexists(top / path):
        return f"{path} exists, though git does not show it (is it ignored?)"
    return None


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _stage(tree: Repo, writes: Sequence[Write], durable: bool) -> dict[Write, Path]:
    """Put each new file, under a temporary name, in the nearest folder that exists."""
    staged, files = {}, {write: write.new for write in writes if write.new}
    # The folder of a file that is renamed to another letter case may be removed.
    spelled = disk.spellings(tree.top, (write.path for write in files))
    contents = tree.blobs([new.id for new in files.values()])
    for (write, new), content in zip(files.items(), contents, strict=True):
        above = [] if write.path in spelled else disk.folders_above(write.path)
        existing = itertools.takewhile(_is_folder, (tree.top / folder for folder in above))
        staged[write] = temp = [tree.top, *existing][-1] / _temp_name(write.path)
        if new.mode == SYMLINK:
            os.symlink(content, temp)
        else:
            bits = _permissions(new.mode, write.permissions or 0o666 & ~tree.umask)
            _create(temp, content, bits, durable)
    return staged


def _permissions(mode: str, bits: int) -> int:
    if (mode == EXECUTABLE) == bool(bits & stat.S_IXUSR):
        return bits
    if mode == EXECUTABLE:
        return bits | ((bits & 0o444) >> 2)  # Whoever may read the file may run it.
    return bits & ~0o111


def _create(path: Path, content: bytes, permissions: int, durable: bool) -> None:
    try:
        with open(path, "xb") as file:
            os.fchmod(file.fileno(), permissions)
            file.write(content)
            file.flush()
            if durable:
                os.fsync(file.fileno())
    except OSError as error:  # The error of a write does not say where it went.
        raise OSError(error.errno, error.strerror, str(path.parent)) from None


def _put_in_place(top: Path, write: Write, temp: Path) -> None:
    """The old file is checked again once it is out of the way, so that no save can slip in."""
    target = top / write.path
    if not disk.holds(top, write.path, write.old):
        raise ChangedError(write.path)
    try:
        if not write.old:
            renames.rename_to_new(temp, target)
        elif not renames.exchange(temp, target):
            os.replace(temp, target)
        elif not disk.holds(temp.parent, temp.name, write.old):
            renames.exchange(temp, target)
            raise ChangedError(write.path)
    except (FileExistsError, FileNotFoundError):
        raise ChangedError(write.path) from None


def _remove(top: Path, write: Write) -> None:
    target = top / write.path
    aside = target.with_name(_temp_name(write.path))
    if not disk.holds(top, write.path, write.old):
        raise ChangedError(write.path)
    os.rename(target, aside)
    if not disk.holds(aside.parent, aside.name, write.old):
        with contextlib.suppress(FileExistsError):  # A still newer save has come.
            renames.rename_to_new(aside, target)
        raise ChangedError(write.path)
    aside.unlink()


def _make_folders(tree: Repo, path: str) -> None:
    for folder in (tree.top / above for above in disk.folders_above(path)):
        if not folder.exists():
            folder.mkdir()
            folder.chmod((folder.stat().st_mode & stat.S_ISGID) | (0o777 & ~tree.umask))
    if _is_folder(tree.top / path):
        for emptied, _, _ in os.walk(tree.top / path, topdown=False):
            os.rmdir(emptied)


def _remove_emptied(top: Path, deleted: Iterable[str], spared: Collection[str]) -> None:
    folders = {folder for path in deleted for folder in disk.folders_above(path)}
    for folder in sorted(folders.difference(spared), reverse=True):
        with contextlib.suppress(OSError):
            (top / folder).rmdir()


def _remove_leftovers(top: Path, writes: Sequence[Write]) -> None:
    for write in writes:
        for folder in ("", *disk.folders_above(write.path)):
            if os.path.lexists(leftover := f"{top}/{folder}/{_temp_name(write.path)}"):
                os.unlink(leftover)


def _temp_name(path: str) -> str:
    return f".oh-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}.tmp"
