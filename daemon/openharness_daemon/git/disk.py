"""Files on disk, as git would see them."""

import functools
import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from openharness_daemon.git.trees import EXECUTABLE, FILE, SYMLINK, TreeEntry


def statuses(top: Path, paths: Iterable[str]) -> dict[str, os.stat_result]:
    """The lstat of each path that is a file or a symlink, and lies behind no symlinked folder."""

    @functools.cache
    def is_plain(folder: str) -> bool:
        if not folder:
            return True
        return is_plain(os.path.dirname(folder)) and not os.path.islink(f"{top}/{folder}")

    found = {}
    for path in paths:
        try:
            status = os.lstat(f"{top}/{path}")
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        if is_file and is_plain(path.rpartition("/")[0]):
            found[path] = status
    return found


def file_status(top: Path, path: str) -> os.stat_result | None:
    return statuses(top, [path]).get(path)


def spellings(top: Path, paths: Iterable[str]) -> dict[str, str]:
    """Map each path that exists only in another letter case to its spelling on disk."""

    @functools.cache
    def names_in(folder: str) -> dict[str, str]:
        names = os.listdir(top / folder)
        return {name.casefold(): name for name in names} | {name: name for name in names}

    found = {}
    for path in statuses(top, (p for p in paths if os.access(f"{top}/{p.swapcase()}", os.F_OK))):
        spelled = ""
        for name in path.split("/"):
            names = names_in(spelled)
            spelled = os.path.join(spelled, names.get(name) or names.get(name.casefold(), name))
        if spelled != path:
            found[path] = spelled
    return found


def folders_above(path: str) -> list[str]:
    """Return `a` and `a/b` for `a/b/c`."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def files_under(top: Path, folder: str) -> list[str]:
    """List everything but folders and git's own data."""
    found = []
    for parent, folders, files in os.walk(top / folder):
        folders[:] = [name for name in folders if name != ".git"]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [str(Path(parent, n).relative_to(top)) for n in files + links if n != ".git"]
    return found


def mode_of(status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return SYMLINK
    return EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE


def private_permissions(top: Path, paths: Iterable[str]) -> dict[str, int]:
    """The permissions of those files that others may not read, which git would not record."""
    return {
        path: stat.S_IMODE(status.st_mode)
        for path, status in statuses(top, paths).items()
        if stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IROTH
    }


def holds(top: Path, path: str, entry: TreeEntry | None) -> bool:
    """Tell whether the path has exactly this mode and these bytes. None means no file."""
    status = None if spellings(top, [path]) else file_status(top, path)
    if status is None or entry is None:
        return status is None and entry is None
    if mode_of(status) != entry.mode:
        return False
    digest = hashlib.new("sha1" if len(entry.id) == 40 else "sha256", usedforsecurity=False)
    digest.update(b"blob %d\0" % status.st_size)
    if entry.mode == SYMLINK:
        digest.update(os.fsencode(os.readlink(top / path)))
    else:
        with open(top / path, "rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest() == entry.id
