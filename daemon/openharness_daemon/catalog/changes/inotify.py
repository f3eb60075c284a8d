"""Watches folders and files with Linux's inotify.

Linux queues an event before `write` returns, so after `drain` the daemon knows of every write so
far. Other systems have nothing as exact.
"""

import contextlib
import errno
import os
import re
import select
import sys
from typing import NamedTuple

from openharness_daemon.catalog.changes.nodes import File, Folder

if sys.platform == "linux":
    from inotify_simple import INotify, flags

# On any other file system, such as NFS, FUSE or WSL's, another machine may write unseen.
LOCAL_FILE_SYSTEMS = frozenset(
    ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay")
)
LIMIT_ADVICE = {
    errno.ENOSPC: "the limit on watches is reached (fs.inotify.max_user_watches)",
    errno.EMFILE: "the limit on watchers is reached (fs.inotify.max_user_instances)",
}

# Watches are shared with the user's other programs, so files get only a share of the limit.
FILE_WATCH_SHARE = 1 / 4
# Each watch also keeps about a kilobyte of the kernel's memory in use.
MOST_FILE_WATCHES = 32_768


class Events(NamedTuple):
    entries: list[tuple[Folder, str]]
    """Each changed entry, as its folder and its name."""
    files: list[File]
    """The changed files that have a watch of their own."""
    ended: list[Folder | File]
    """The folders and files that lost their watch, because they were deleted or unmounted."""
    overflowed: bool


def is_available() -> bool:
    """`OPENHARNESS_NO_INOTIFY` makes Linux work as macOS does."""
    return sys.platform == "linux" and not os.environ.get("OPENHARNESS_NO_INOTIFY")


def limit_advice(error: OSError) -> str:
    return f"{LIMIT_ADVICE.get(error.errno or 0, error.strerror)}; polling instead"


class Inotify:
    """One inotify descriptor. It records each watch in the `watch` of its folder or file."""

    def __init__(self) -> None:
        self._folders: dict[int, list[Folder]] = {}
        """Symlinks can lead to one directory by several paths, which then share a watch."""
        self._files: dict[int, File] = {}
        self._is_local: dict[int, bool] = {}
        self._inotify = None
        self.problem: str | None = None
        """Why the last watch could not be added, if a limit was the cause."""
        try:
            self._inotify = INotify(nonblocking=True) if is_available() else None
        except OSError as error:
            self.problem = limit_advice(error)
        self._most_file_watches = _most_file_watches() if self._inotify else 0

    @property
    def spare_file_watches(self) -> int:
        return self._most_file_watches - len(self._files)

    def watched_files(self) -> list[File]:
        return list(self._files.values())

    def watch_folder(self, folder: Folder) -> bool:
        """Return False if the folder must be polled with `stat` instead."""
        device = folder.inode[0]
        if device not in self._is_local:
            self._is_local[device] = _file_system_of(folder.path) in LOCAL_FILE_SYSTEMS
        if self._inotify and self._is_local[device]:
            names = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
            folder.watch = self._add(folder.path, names | flags.ONLYDIR)
        if folder.watch:
            self._folders.setdefault(folder.watch, []).append(folder)
        return bool(folder.watch)

    def watch_file(self, file: File) -> bool:
        """Watch the file itself, since its folder gets no event for a write through a hard link."""
        if not (file.folder.watch and self.spare_file_watches > 0):
            return False
        watch = self._add(file.path)
        if not watch or watch in self._files:  # A second name of a watched file is polled.
            return False
        file.watch, self._files[watch] = watch, file
        return True

    def unwatch_folder(self, folder: Folder) -> None:
        watch, folder.watch = folder.watch, None
        if watch in self._folders:
            self._folders[watch].remove(folder)
            if not self._folders[watch]:
                del self._folders[watch]
                self._remove(watch)

    def unwatch_file(self, file: File) -> None:
        watch, file.watch = file.watch, None
        if watch and self._files.pop(watch, None):
            self._remove(watch)

    def wait(self) -> bool:
        """Block until there are events, or return False if none can ever come. It needs no lock."""
        with contextlib.suppress(OSError, ValueError):
            return bool(self._inotify and select.select([self._inotify], [], []))
        return False

    def drain(self) -> Events:
        """Take all queued events. Several events for one entry or file count once."""
        entries: list[tuple[Folder, str]] = []
        files: list[File] = []
        ended: list[Folder | File] = []
        overflowed = False
        for event in self._inotify.read(timeout=0) if self._inotify else ():
            if event.mask & flags.Q_OVERFLOW:
                overflowed = True
            elif event.mask & flags.IGNORED:
                ended += self._folders.pop(event.wd, ())
                if file := self._files.pop(event.wd, None):
                    ended.append(file)
            elif event.wd in self._files:
                files.append(self._files[event.wd])
            elif event.name:
                entries += [(folder, event.name) for folder in self._folders.get(event.wd, ())]
        return Events(list(dict.fromkeys(entries)), list(dict.fromkeys(files)), ended, overflowed)

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify = None

    def _add(self, path: str, further_flags: int = 0) -> int | None:
        assert self._inotify
        writes = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
        try:
            return int(self._inotify.add_watch(path, writes | further_flags))
        except OSError as error:
            if error.errno in LIMIT_ADVICE:
                self.problem = limit_advice(error)
                # The system has no watch left, so no further file may take one.
                self._most_file_watches = len(self._files)
            return None

    def _remove(self, watch: int) -> None:
        if self._inotify:
            with contextlib.suppress(OSError):
                self._inotify.rm_watch(watch)


def _most_file_watches() -> int:
    try:
        with open("/proc/sys/fs/inotify/max_user_watches") as limit:
            return min(int(int(limit.read()) * FILE_WATCH_SHARE), MOST_FILE_WATCHES)
    except OSError:
        return 0


def _file_system_of(path: str) -> str:
    """Return the type of the path's file system. Importing psutil for this would cost 2 MB."""
    try:
        with open("/proc/self/mounts", "rb") as table:
            mounts = [line.split()[1:3] for line in table]
    except OSError:
        return ""
    kinds = {point.rstrip(b"/") + b"/": kind for point, kind in mounts}
    # The table writes white space and backslashes in octal.
    real = re.sub(
        rb"[ \t\n\\]", lambda found: b"\\%03o" % found[0][0], os.fsencode(os.path.realpath(path))
    )
    nearest = max(filter((real + b"/").startswith, kinds), key=len, default=b"")
    return kinds.get(nearest, b"").decode()
