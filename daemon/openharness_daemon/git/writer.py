"""Bring a working tree from one snapshot to another, without overwriting anything unseen.

`prepare` settles the exact old and new bytes of every path and puts both in the object store.
Once the caller has recorded that journal, `apply` can be repeated until it is through.
"""

import contextlib
import hashlib
import itertools
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.git import disk, trees
from openharness_daemon.git.repo import Repo
from openharness_daemon.git.trees import EXECUTABLE, SYMLINK, FileChange, TreeEntry


class Write(NamedTuple):
    path: str
    old: TreeEntry | None
    new: TreeEntry | None
    permissions: int | None  # of the file that is replaced, or that comes back


class Original(NamedTuple):
    """Bytes and permissions to bring back when a path returns to an earlier content."""

    id: str | None
    permissions: int | None


Originals = Mapping[tuple[str, str], Original]  # by path and the id that a snapshot gave it


class BlockedError(Exception):
    """Something that no snapshot shows is in the way."""


class MovedError(Exception):
    """A file changed after the snapshot was taken."""


def prepare(repo: Repo, before: str, after: str, originals: Originals | None = None) -> list[Write]:
    changes = trees.changes(repo, before, after)
    if submodules := [change.path for change in changes if change.is_submodule]:
        raise BlockedError(f"the submodule {trees.name_some(submodules)} would change")
    if not changes:
        return []
    _check_room(repo.top, [(change.path, change.new) for change in changes])
    paths = {change.path for change in changes}
    on_disk = disk.store(repo, paths - disk.spellings(repo.top, paths).keys())
    _check_unchanged(repo, changes, on_disk)
    wanted = _checked_out(repo, after, changes, on_disk)
    writes = []
    for path, old, new in changes:
        status, entry = disk.file_status(repo.top, path), wanted.get(path)
        regular = status and stat.S_ISREG(status.st_mode)
        permissions = stat.S_IMODE(status.st_mode) if status and regular else None
        if new and entry:
            # Where git does not track the executable bit, the file keeps its own.
            mode = on_disk[path].mode if old and old.mode == new.mode else new.mode
            original = (originals or {}).get((path, new.id), Original(None, None))
            entry = TreeEntry(mode, original.id or entry.id)
            permissions = permissions or original.permissions
        writes.append(Write(path, on_disk.get(path), entry, permissions))
    return writes


def _check_room(top: Path, targets: Sequence[tuple[str, TreeEntry | None]]) -> None:
    deleted = {path for path, new in targets if new is None}
    created = [path for path, new in targets if new]
    spelled = disk.spellings(top, created)
    for path in created:
        above = disk.folders_above(path)
        if path in spelled and spelled[path] not in deleted:
            raise BlockedError(f"{spelled[path]} is in the way of {path}")
        if deleted.intersection(above):
            continue
        for folder in above:
            if os.path.lexists(top / folder) and not _is_folder(top / folder):
                raise BlockedError(f"{folder} is in the way of {path}")
        if _is_folder(top / path):
            others = set(disk.files_under(top, path)) - deleted
            if others or any((top / path).rglob(".git")):
                raise BlockedError(f"the folder {path} holds other files")
        elif os.path.lexists(top / path) and not disk.file_status(top, path):
            raise BlockedError(f"{path} is a special file")


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _check_unchanged(repo: Repo, changes: list[FileChange], on_disk: dict[str, TreeEntry]) -> None:
    doubtful = {}
    for path, old, _ in changes:
        found = on_disk.get(path)
        if found and not old:
            raise BlockedError(f"{path} exists, though git does not show it (is it ignored?)")
        if old and not (found and found.id == old.id):
            if not found or found.mode == SYMLINK:
                raise MovedError(path)
            doubtful[path] = old.id  # a filter or line endings may explain it
    for path, filtered in zip(doubtful, disk.hash_files(repo, list(doubtful)), strict=True):
        if filtered != doubtful[path]:
            raise MovedError(path)


def _checked_out(
    repo: Repo, commit: str, changes: list[FileChange], on_disk: dict[str, TreeEntry]
) -> dict[str, TreeEntry]:
    """Return the new files as git would check them out, in the line endings that they have now."""
    paths = [change.path for change in changes if change.new]
    with repo.temp_index() as staging, repo.temp_dir() as stage:
        staging.call("read-tree", commit)
        staging.for_paths("checkout-index", f"--prefix={stage}/", "--stdin", paths=paths)
        for path, old, new in changes:
            if old and new and new.mode != SYMLINK and on_disk[path].id != old.id:
                _keep_crlf(repo.top / path, stage / path)
        return disk.store(repo, paths, stage)


def _keep_crlf(current: Path, staged: Path) -> None:
    old, new = current.read_bytes(), staged.read_bytes()
    if old.count(b"\r\n") * 2 > old.count(b"\n") and b"\r" not in new and b"\0" not in new:
        staged.write_bytes(new.replace(b"\n", b"\r\n"))


def pin(repo: Repo, writes: Sequence[Write]) -> str:
    """Return a commit with the journal's bytes under old/ and new/, for a ref to keep alive."""
    old = {f"old/{write.path}": write.old for write in writes if write.old}
    new = {f"new/{write.path}": write.new for write in writes if write.new}
    return trees.build(repo, old | new)


def apply(repo: Repo, writes: Sequence[Write]) -> None:
    """Write what is not written yet. A full disk stops this before any file is replaced."""
    top = repo.top
    _remove_leftovers(top, writes)
    todo = [write for write in writes if not disk.holds(top, write.path, write.new)]
    for write in todo:
        _check_still_old(top, write)
    _check_room(top, [(write.path, write.new) for write in todo])
    try:
        staged = _stage(repo, todo)
        for write in (write for write in todo if not write.new):
            _check_still_old(top, write)
            (top / write.path).unlink()
        _remove_emptied(top, (write.path for write in writes if not write.new))
        for write, temp in staged.items():
            _make_room(repo, write.path)
            _check_still_old(top, write)
            os.replace(temp, top / write.path)
    finally:
        _remove_leftovers(top, writes)


def written(top: Path, writes: Sequence[Write]) -> list[str]:
    return [write.path for write in writes if disk.holds(top, write.path, write.new)]


def _remove_leftovers(top: Path, writes: Sequence[Write]) -> None:
    for write in writes:
        for folder in ("", *disk.folders_above(write.path)):
            if os.path.lexists(leftover := top / folder / _temp_name(write.path)):
                leftover.unlink()


def _temp_name(path: str) -> str:
    return f".oh-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}.tmp"


def _stage(repo: Repo, writes: Sequence[Write]) -> dict[Write, Path]:
    """Put each new file, under a temporary name, in the nearest folder that exists."""
    staged, files = {}, {write: write.new for write in writes if write.new}
    spelled = disk.spellings(repo.top, (write.path for write in files))  # their folders may go
    contents = repo.blobs([new.id for new in files.values()])
    for (write, new), content in zip(files.items(), contents, strict=True):
        above = [] if write.path in spelled else disk.folders_above(write.path)
        existing = itertools.takewhile(_is_folder, (repo.top / folder for folder in above))
        staged[write] = temp = [repo.top, *existing][-1] / _temp_name(write.path)
        if new.mode == SYMLINK:
            os.symlink(content, temp)
        else:
            _create(temp, content, _permissions(new.mode, write.permissions or 0o666 & ~repo.umask))
    return staged


def _permissions(mode: str, bits: int) -> int:
    if (mode == EXECUTABLE) == bool(bits & stat.S_IXUSR):
        return bits
    return bits | (bits & 0o444) >> 2 if mode == EXECUTABLE else bits & ~0o111


def _create(path: Path, content: bytes, permissions: int) -> None:
    with open(path, "xb") as file:
        os.fchmod(file.fileno(), permissions)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _make_room(repo: Repo, path: str) -> None:
    for folder in (repo.top / above for above in disk.folders_above(path)):
        if not folder.exists():
            folder.mkdir()
            folder.chmod(folder.stat().st_mode & stat.S_ISGID | 0o777 & ~repo.umask)
    if _is_folder(repo.top / path):
        for emptied, _, _ in os.walk(repo.top / path, topdown=False):
            os.rmdir(emptied)


def _check_still_old(top: Path, write: Write) -> None:
    seen = _stamp(top, write.path)
    if not disk.holds(top, write.path, write.old) or _stamp(top, write.path) != seen:
        raise MovedError(write.path)


def _stamp(top: Path, path: str) -> tuple[int, int, int] | None:
    status = disk.file_status(top, path)
    return (status.st_ino, status.st_size, status.st_ctime_ns) if status else None


def _remove_emptied(top: Path, deleted: Iterable[str]) -> None:
    folders = {folder for path in deleted for folder in disk.folders_above(path)}
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            (top / folder).rmdir()
