"""Copies a project's files, so that no write to the copy can reach the user's own."""

import contextlib
import ctypes
import fcntl
import os
import shutil
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.git import disk
from openharness_daemon.git.metadata import linked_git_dir

# These caches are not copied: programs rebuild them, and they may name the user's paths.
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
_UNWATCHED = CACHES | {".cache", ".vite", ".vite-temp"}  # Test runners write these.
# A build folder with one of these would build the user's sources, and write beside them.
_BUILD_SETTINGS = frozenset({"CMakeCache.txt", "meson-private"})
_TIE_MARKERS = _BUILD_SETTINGS | {".git"}
MOST_THREADS = 4
FILES_AT_ONCE = 200
_FICLONE = 0x40049409
NO_FILES = "0 0"  # This is the fingerprint of a path with no files.


class Item(NamedTuple):
    path: str  # It is relative to the top of the tree.
    source: str
    status: os.stat_result
    link: str | None = None  # A symlink gets this target in the copy.


class Walk:
    """Lists files as the copy is to have them.

    A symlink that leads out of the project is replaced by what it leads to, since a write would
    go through it.
    """

    def __init__(
        self, top: Path, target: Path | None = None, ignored: Collection[str] = ()
    ) -> None:
        self._top, self._ignored = str(top), set(ignored)
        self._avoided = [top, target or top]
        self._followed: dict[str, str] = {}  # It maps an outside path to its place in the copy.
        self.changed_links: list[str] = []
        self.left_out: dict[str, str] = {}  # It maps each path to the reason.

    def items(self, start: str = "", skipped: Collection[str] = ()) -> Iterator[Item]:
        """A folder comes before what is in it."""
        pending = [(start, os.path.join(self._top, start), self._top)]
        while pending:
            path, source, root = pending.pop()
            try:
                item = Item(path, source, os.lstat(source))
                if stat.S_ISLNK(item.status.st_mode):
                    if not (replacement := self._through_link(item, root)):
                        continue
                    item, root = replacement, replacement.source
                if stat.S_ISDIR(item.status.st_mode):
                    prefix, names = f"{path}/" if path else "", os.listdir(item.source)
                    if self._is_tied_to_the_users_tree(item, names):
                        continue
                    pending += [
                        (prefix + name, f"{item.source}/{name}", root)
                        for name in names
                        if prefix + name not in skipped
                    ]
                yield item
            except (FileNotFoundError, NotADirectoryError):
                continue  # The user has just removed it.
            except PermissionError:
                self.left_out[path] = "you may not read it"

    def _is_tied_to_the_users_tree(self, folder: Item, names: list[str]) -> bool:
        """Whether an ignored folder is a git worktree or a build folder of the user's tree.

        A copy of it would still commit to the user's branch, or build the user's sources.
        """
        if _TIE_MARKERS.isdisjoint(names) or self._ignored.isdisjoint(
            [folder.path, *disk.folders_above(folder.path)]
        ):
            return False
        if not _BUILD_SETTINGS.isdisjoint(names):
            self.left_out[folder.path] = "it is set up to build your own tree"
            return True
        return os.path.isabs(linked_git_dir(folder.source) or "")

    def _through_link(self, link: Item, root: str) -> Item | None:
        """Decide what the copy gets for a symlink: a link, the link's target, or nothing."""
        text, real = os.readlink(link.source), os.path.realpath(link.source)
        named = Path(os.path.normpath(os.path.join(os.path.dirname(link.source), text)))
        if not os.path.isabs(text) and named.is_relative_to(root):
            return link._replace(link=text)
        place = self._followed.get(real)
        if Path(real).is_relative_to(self._top):
            place = os.path.relpath(real, self._top)
        elif not os.path.exists(real) and os.access(os.path.dirname(real), os.W_OK):
            place = f".git/nowhere-{len(self.changed_links)}"  # A write would create the file.
        elif not os.path.exists(real) or (os.path.isabs(text) and _is_safe_to_share(link, real)):
            return link._replace(link=text)
        self.changed_links.append(link.path)
        if place:
            return link._replace(link=os.path.relpath(place, os.path.dirname(link.path) or "."))
        if _is_safe_to_share(link, real):
            return link._replace(link=real)
        if any(folder.is_relative_to(real) for folder in self._avoided):
            self.left_out[link.path] = f"it leads to {real}, which holds the project or the copy"
            return None
        self._followed[real] = link.path
        return Item(link.path, real, os.stat(real))


def _is_safe_to_share(link: Item, real: str) -> bool:
    """A link may stay if it leads to a device, a read-only place, or a venv's interpreter."""
    in_venv = os.path.exists(f"{os.path.dirname(os.path.dirname(link.source))}/pyvenv.cfg")
    is_data = os.path.isdir(real) or os.path.isfile(real)
    return not (is_data and os.access(real, os.W_OK)) or (in_venv and os.path.isfile(real))


class Copied(NamedTuple):
    venvs: list[str]
    changed_links: list[str]  # The copy has these symlinks in another form.
    left_out: dict[str, str]  # It maps each path to the reason.


def copy_tree(
    top: Path,
    target: Path,
    starts: Iterable[str],
    skipped: Collection[str],
    check_stop: Callable[[], None],
    ignored: Collection[str],
) -> Copied:
    """Copy these paths, with all below them but `skipped`. The empty path is the whole tree."""
    walk, regular = Walk(top, target, ignored), []
    for start in starts:
        (target / start).parent.mkdir(parents=True, exist_ok=True)
        for item in walk.items(start, skipped):
            if item.link:
                os.symlink(item.link, f"{target}/{item.path}")
            elif stat.S_ISDIR(mode := item.status.st_mode):
                check_stop()
                os.mkdir(folder := f"{target}/{item.path}")
                os.chmod(folder, stat.S_IMODE(mode) | stat.S_IRWXU)
            elif stat.S_ISREG(mode):
                regular.append(item)
    copy_file = _FileCopier()

    def copy_files(batch: list[Item]) -> None:
        check_stop()
        for path, source, status, _ in batch:
            try:
                copy_file(source, f"{target}/{path}", status)
            except PermissionError:
                walk.left_out[path] = "you may not read it"
            except FileNotFoundError:
                continue

    # Most of the time goes to the kernel, where threads run side by side.
    with ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1), "copy") as pool:
        batches = (regular[at : at + FILES_AT_ONCE] for at in range(0, len(regular), FILES_AT_ONCE))
        list(pool.map(copy_files, batches))
    venvs = [os.path.dirname(item.path) for item in regular if item.path.endswith("/pyvenv.cfg")]
    return Copied(venvs, walk.changed_links, walk.left_out)


class _FileCopier:
    """Clones a file where the disk can. `shutil.copy2` never does, and takes twice as long."""

    def __init__(self) -> None:
        self._can_clone = True

    def __call__(self, source: str, target: str, status: os.stat_result) -> None:
        if sys.platform == "darwin":
            if ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0):
                shutil.copy2(source, target)
            return
        reading = os.open(source, os.O_RDONLY)
        try:
            writing = os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            try:
                self._fill(reading, writing)
                os.fchmod(writing, stat.S_IMODE(status.st_mode))
                os.utime(writing, ns=(status.st_atime_ns, status.st_mtime_ns))
            finally:
                os.close(writing)
        finally:
            os.close(reading)

    def _fill(self, reading: int, writing: int) -> None:
        if self._can_clone:
            with contextlib.suppress(OSError):
                fcntl.ioctl(writing, _FICLONE, reading)
                return
            self._can_clone = False
        while os.sendfile(writing, reading, None, 1 << 30):
            pass


def fingerprint(top: Path, path: str) -> str:
    """Return a text that changes when a file at or below the path is written, added or removed."""
    place = f"{top}/{path}"
    statuses = _below(place) if os.path.isdir(place) and not os.path.islink(place) else []
    statuses += disk.statuses(top, [path]).values()
    return f"{len(statuses)} {sum(status.st_size + status.st_mtime_ns for status in statuses)}"


def _below(folder: str) -> list[os.stat_result]:
    found, pending = [], [folder]
    while pending:
        with contextlib.suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    found.append(entry.stat(follow_symlinks=False))
                elif entry.name not in _UNWATCHED:
                    pending.append(entry.path)
    return found
