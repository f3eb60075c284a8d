"""Reading and replacing a file that someone else owns and may be writing."""

import contextlib
import hashlib
import os
import stat
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from openharness_client.setup.findings import SetupError

# Old versions of Claude Code kept history in their settings, which reached tens of megabytes.
LARGEST_FILE = 128 * 1024 * 1024
LOCK_TIMEOUT_SECONDS = 40
# A holder touches its lock every few seconds, so one this old belongs to a dead process.
STALE_LOCK_SECONDS = 30


def read(path: Path) -> str | None:
    """The text with its line ends as they are, or None if there is no such file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SetupError("it is not a regular file")
        if status.st_size > LARGEST_FILE:
            raise SetupError(f"it is larger than {LARGEST_FILE >> 20} MiB")
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError as error:
        raise SetupError(
            f"cannot be parsed: byte {error.start} is not UTF-8",
            fix="save it as UTF-8, then run this again",
        ) from None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def replace(path: Path, old: str | None, new: str | None, mode: int = 0o600) -> bool:
    """Replace `old` by `new` in one step, and return False if someone else wrote first.

    None stands for no file. A symlink stays and its target changes. `mode` is for a new file.
    """
    if new is None:
        unchanged = read(path) == old
        if unchanged:
            path.unlink()
        return unchanged
    target = path.resolve()
    if old is not None and not os.access(target, os.W_OK):
        raise SetupError("it is read-only", fix="make it writable, or edit it as in docs/setup.md")
    with _temporary_copy(target, new, mode) as copy:
        unchanged = read(path) == old
        if unchanged:
            os.replace(copy, target)
    return unchanged


def back_up(path: Path, text: str, folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    prefix = f"{path.name.lstrip('.')}.{time.strftime('%Y%m%d-%H%M%S')}."
    descriptor, name = tempfile.mkstemp(prefix=prefix, suffix=".bak", dir=folder)
    _write_and_sync(descriptor, text)
    return Path(name)


def remove_if_empty(folders: list[str]) -> list[str]:
    """Remove the empty ones among these folders, and return those that are still there."""
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    return [folder for folder in folders if os.path.isdir(folder)]


@contextlib.contextmanager
def lock_folder(lock: Path) -> Iterator[None]:
    """Hold a lock of the kind that Node programs take: a folder that exists while it is held."""
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    while not _try_lock(lock):
        if time.monotonic() > deadline:
            raise SetupError(f"another program holds {lock}", fix="run this again")
        time.sleep(0.01)
    try:
        yield
    finally:
        remove_if_empty([str(lock)])


def _try_lock(lock: Path) -> bool:
    try:
        lock.mkdir()
    except FileExistsError:
        with contextlib.suppress(FileNotFoundError):
            if time.time() - lock.stat().st_mtime > STALE_LOCK_SECONDS:
                lock.rmdir()
        return False
    return True


@contextlib.contextmanager
def _temporary_copy(target: Path, text: str, mode: int) -> Iterator[str]:
    """Write the text to a temporary file beside the target, with the target's owner and mode."""
    descriptor, name = tempfile.mkstemp(prefix=f".{target.name}.", dir=target.parent)
    try:
        _write_and_sync(descriptor, text)
        with contextlib.suppress(FileNotFoundError, PermissionError):
            status = target.stat()
            mode = stat.S_IMODE(status.st_mode)
            os.chown(name, status.st_uid, status.st_gid)
        os.chmod(name, mode)
        yield name
    finally:
        Path(name).unlink(missing_ok=True)


def _write_and_sync(descriptor: int, text: str) -> None:
    with open(descriptor, "wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(descriptor)
