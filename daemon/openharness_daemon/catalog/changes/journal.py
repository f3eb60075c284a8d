"""The kernel's own record of what changed in a directory, where it can be relied on.

Linux queues an inotify event before `write` returns, so whoever drains our descriptor knows of
every write so far. Other systems have nothing as exact.
"""

import contextlib
import errno
import os
import re
import select
import sys
from typing import Generic, NamedTuple, TypeVar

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

Owner = TypeVar("Owner")


class Drained(NamedTuple, Generic[Owner]):
    changed: list[tuple[Owner, str]]
    """Files, and directories with the name of an entry."""
    ended: list[Owner]
    """Those that were deleted or unmounted, and are followed no longer."""
    overflowed: bool


def is_available() -> bool:
    """`OPENHARNESS_NO_INOTIFY` makes Linux work as macOS does."""
    return sys.platform == "linux" and not os.environ.get("OPENHARNESS_NO_INOTIFY")


def advice_on(error: OSError) -> str:
    return f"{LIMIT_ADVICE.get(error.errno or 0, error.strerror)}; polling instead"


class Journal(Generic[Owner]):
    def __init__(self) -> None:
        self._owners: dict[int, list[Owner]] = {}
        self._is_local: dict[int, bool] = {}
        self._inotify = None
        self.problem: str | None = None
        """The limit that was last met."""
        try:
            self._inotify = INotify(nonblocking=True) if is_available() else None
        except OSError as error:
            self.problem = advice_on(error)

    def follow(self, path: str, device: int, owner: Owner) -> int | None:
        """Return a handle, or None if the directory must be checked with `stat` instead."""
        if device not in self._is_local:
            self._is_local[device] = _file_system_of(path) in LOCAL_FILE_SYSTEMS
        if not (self._inotify and self._is_local[device]):
            return None
        names = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
        writes = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
        return self._add(path, names | writes | flags.ONLYDIR, owner)

    def follow_file(self, path: str, owner: Owner) -> int | None:
        """Also reports a write through another hard link, which the directory does not hear of."""
        return self._add(path, flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE, owner)

    def _add(self, path: str, mask: int, owner: Owner) -> int | None:
        assert self._inotify
        try:
            handle: int = self._inotify.add_watch(path, mask)
        except OSError as error:
            self.problem = advice_on(error) if error.errno in LIMIT_ADVICE else self.problem
            return None
        self._owners.setdefault(handle, []).append(owner)
        return handle

    def unfollow(self, handle: int, owner: Owner) -> None:
        owners = self._owners.get(handle, [])
        if owner in owners:
            owners.remove(owner)
        if not owners and self._inotify:
            self._owners.pop(handle, None)
            with contextlib.suppress(OSError):
                self._inotify.rm_watch(handle)

    def wait(self) -> bool:
        """Block until there is something to drain; False if there never will be. Needs no lock."""
        with contextlib.suppress(OSError, ValueError):
            return bool(self._inotify and select.select([self._inotify], [], []))
        return False

    def drain(self) -> Drained[Owner]:
        changed: dict[tuple[Owner, str], None] = {}
        ended: list[Owner] = []
        overflowed = False
        for event in self._inotify.read(timeout=0) if self._inotify else ():
            if event.mask & flags.Q_OVERFLOW:
                overflowed = True
            elif event.mask & flags.IGNORED:
                ended += self._owners.pop(event.wd, ())
            else:
                changed |= {(owner, event.name): None for owner in self._owners.get(event.wd, ())}
        return Drained(list(changed), ended, overflowed)

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
            self._inotify = None


def _file_system_of(path: str) -> str:
    """psutil knows this too, but would cost the idle daemon two megabytes."""
    try:
        with open("/proc/self/mounts", "rb") as table:
            mounts = [line.split()[1:3] for line in table]
    except OSError:
        return ""
    kinds = {point.rstrip(b"/") + b"/": kind for point, kind in mounts}
    real = re.sub(
        rb"[ \t\n\\]", lambda odd: b"\\%03o" % odd[0][0], os.fsencode(os.path.realpath(path))
    )
    nearest = max(filter((real + b"/").startswith, kinds), key=len, default=b"")
    return kinds.get(nearest, b"").decode()
