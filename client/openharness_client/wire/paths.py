"""Where the daemon keeps its files, as both sides see it."""

import os
import sys
import time

from openharness_client import version

SOCKET_NAME = "daemon.sock"
LOCK_NAME = "daemon.lock"
LOG_NAME = "daemon.log"
RECORD_NAME = "setup.json"
HOSTS_NAME = "hosts.json"
CODE_NAME = "daemon-code"
# sun_path holds 104 bytes on macOS and 108 on Linux, with the closing NUL.
LONGEST_SOCKET_PATH = 103


def state_dir() -> str:
    """The state directory. It is worked out here, since platformdirs is slow to import."""
    if chosen := os.environ.get("OPENHARNESS_HOME"):
        return absolute(chosen)
    base = os.environ.get("XDG_STATE_HOME", "").strip()
    if not os.path.isabs(base):
        base = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/state"
    return absolute(os.path.join(base, "openharness"))


def absolute(path: str | os.PathLike[str]) -> str:
    """A path as a person typed it, made absolute. It need not exist."""
    expanded = os.path.expanduser(path)
    if os.path.isabs(expanded):
        return os.path.normpath(expanded)
    return os.path.normpath(os.path.join(_working_directory(), expanded))


def as_on_disk(path: str) -> str:
    """Return the path in the letter case that it has on disk, which git and the agents use.

    A disk that ignores letter case also finds `app` under the name `App`.
    """
    found = "/"
    for name in filter(None, os.path.normpath(path).split("/")):
        found = os.path.join(found, _name_on_disk(found, name))
    return found


def _name_on_disk(folder: str, name: str) -> str:
    if name == name.swapcase() or not os.path.lexists(os.path.join(folder, name.swapcase())):
        return name
    try:
        names = os.listdir(folder)
    except OSError:
        return name
    if name in names or not os.path.lexists(os.path.join(folder, name)):
        return name
    return next((own for own in names if own.casefold() == name.casefold()), name)


def _working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        # The directory was deleted under the shell, which still knows its name.
        if named := os.environ.get("PWD"):
            return named
        raise FileNotFoundError("the current directory no longer exists; name a path") from None


def socket_path(state: str) -> str:
    """The address to connect to. Where the usual one is too long, it is a link to a short one."""
    usual = os.path.join(state, SOCKET_NAME)
    if len(os.fsencode(usual)) <= LONGEST_SOCKET_PATH:
        return usual
    short = os.readlink(usual) if os.path.islink(usual) else os.path.realpath(usual, strict=True)
    # After a reboot, someone else could have made a directory of that name in /tmp.
    if os.lstat(os.path.dirname(short)).st_uid != os.geteuid():
        raise FileNotFoundError(short)
    return short


def recorded_daemon(state: str) -> tuple[int, str] | None:
    """The pid and version of the daemon that last took the lock. It may have died since."""
    try:
        with open(os.path.join(state, LOCK_NAME), "rb") as lock:
            pid, release = lock.read(100).split()
        return int(pid), release.decode()
    except (OSError, ValueError):
        return None


def other_version(state_dir: str) -> str | None:
    """Return the last daemon's version if it runs other code than what is installed now."""
    if not (daemon := recorded_daemon(state_dir)):
        return None
    return daemon[1] if daemon[1] != version.VERSION or _installed_since_start(state_dir) else None


def _installed_since_start(state_dir: str) -> bool:
    """An install from git may keep the version, so the time of our files is compared too."""
    try:
        started = os.stat(os.path.join(state_dir, LOCK_NAME)).st_mtime
        return started < os.stat(version.__file__).st_ctime <= time.time()
    except OSError:
        return False
