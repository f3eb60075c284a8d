"""Reads a SQLite database that belongs to another program.

Nothing beside it is created or changed, no write lock is taken, and a connection lasts only for
one read or one batch of them.
"""

import contextlib
import errno
import os
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import apsw

from openharness_agents.parsing.records import Locked, UnknownFormat, Unreadable, open_regular

# A writer locks readers out only while it recovers its log or closes.
LOCK_TIMEOUT_SECONDS = 2
RETRY_SECONDS = 0.002
RETRIES_AFTER_AN_ERROR = 2
TRANSIENT_ERRORS = (apsw.BusyError, apsw.ReadOnlyError, apsw.ProtocolError)
WAL_INDEX_HEADER_BYTES = 48

Result = TypeVar("Result")


def stamp(file: str) -> object:
    """A value that changes with every commit.

    A commit shows only once it is in the log's index, whose writes no `stat` reports.
    """
    file, header = os.path.realpath(file), b""
    with access.alone(), contextlib.suppress(OSError), open_regular(f"{file}-shm") as index:
        header = index.read(WAL_INDEX_HEADER_BYTES)
    return _status(file), _status(f"{file}-wal"), header


def _status(file: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _NeverCreates(apsw.VFS):
    """Without this, a read-only connection would recreate a log that its writer just removed."""

    def __init__(self, name: str, base: str) -> None:
        super().__init__(name, base)
        self.base = base

    def xOpen(self, name: Any, flags: list[int]) -> apsw.VFSFile:
        if flags[0] & apsw.SQLITE_OPEN_WAL:
            flags[0] = apsw.SQLITE_OPEN_WAL | apsw.SQLITE_OPEN_READONLY
        return apsw.VFSFile(self.base, name, flags)


class _State(NamedTuple):
    file: str
    has_log: bool
    status: object
    has_index: bool


class _Open(NamedTuple):
    db: apsw.Connection
    state: _State


class _Access:
    """Holds this process's one connection at a time.

    Closing any descriptor of a file drops all of the process's locks on it, so `stamp` must not
    look at the log's index while a connection is open.
    """

    def __init__(self) -> None:
        # SQLite finds these by name, for as long as they are referenced.
        self._file_systems = (
            _NeverCreates("never-creates", ""),
            _NeverCreates("unlocked", "unix-none"),
        )
        self._lock = threading.Lock()
        self._open: _Open | None = None
        self._batches = 0
        self._locked: set[str] = set()

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        with self._lock:
            self._close()
            yield

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        with self._lock:
            self._batches += 1
        try:
            yield
        finally:
            with self.alone():
                self._batches -= 1

    def read(self, file: str, work: Callable[[apsw.Connection], Result]) -> Result:
        """`work` runs in one transaction, perhaps twice. Raises `OSError` or `Unreadable`."""
        with self._lock:
            is_open = self._open and self._open.state.file == file  # Then the path is already real.
            file = file if is_open else os.path.realpath(file)
            try:
                deadline = time.monotonic() + (0 if file in self._locked else LOCK_TIMEOUT_SECONDS)
                while not (results := self._attempt_again_if_failed(file, work)):
                    if time.monotonic() > deadline:
                        self._locked.add(file)  # The next read will not wait again.
                        raise Locked("another program has locked the database")
                    time.sleep(RETRY_SECONDS)
                self._locked.discard(file)
                return results[0]
            except apsw.SQLError as error:
                raise UnknownFormat(f"its tables are in an unknown form: {error}") from None
            except apsw.Error as error:
                raise Unreadable(f"SQLite refuses it: {error}") from None
            except UnicodeDecodeError:
                raise Unreadable("an id in it is not UTF-8") from None
            finally:
                if not self._batches:
                    self._close()

    def _attempt_again_if_failed(
        self, file: str, work: Callable[[apsw.Connection], Result]
    ) -> list[Result]:
        """One writer may remove the log and the next make it anew, all within one attempt."""
        for _ in range(RETRIES_AFTER_AN_ERROR):
            with contextlib.suppress(apsw.Error):
                return self._attempt(file, work)
        return self._attempt(file, work)

    def _attempt(self, file: str, work: Callable[[apsw.Connection], Result]) -> list[Result]:
        """A list with the result, or an empty one if the attempt must be repeated.

        Without a log the file is read unlocked, and the result counts if the file did not change.
        """
        before = _state(file)
        if not self._open or self._open.state != before:
            self._close()
        try:
            option = "readonly_shm" if before.has_log else "immutable"
            self._open = self._open or _Open(_connect(file, option, "never-creates"), before)
            with self._open.db as db:
                result = work(db)
        except apsw.Error as error:
            self._close()
            if _state(file) != before or isinstance(error, TRANSIENT_ERRORS):
                return []  # A writer is opening or closing the database.
            if isinstance(error, apsw.CantOpenError) and before.has_log and not before.has_index:
                return _read_without_index(file, work, before)
            raise
        return [result] if before.has_log or _state(file) == before else []

    def _close(self) -> None:
        was_open, self._open = self._open, None
        if was_open:
            was_open.db.close(force=True)


def _connect(file: str, option: str, system: str) -> apsw.Connection:
    address = f"file:{urllib.parse.quote(os.fsencode(file))}?{option}=1"
    db = apsw.Connection(address, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI, system)
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    return db


def _read_without_index(
    file: str, work: Callable[[apsw.Connection], Result], before: object
) -> list[Result]:
    """Read a database whose log has no index, as in a restored backup. No writer has it open.

    In exclusive mode SQLite builds the index in memory, and the VFS `unlocked` takes no lock.
    """
    with contextlib.closing(_connect(file, "readonly_shm", "unlocked")) as db:
        db.pragma("locking_mode", "exclusive")
        result = work(db)
    return [result] if _state(file) == before else []


def _state(file: str) -> _State:
    """A writer makes the log and then its index, and removes them in the opposite order."""
    status, log = _status(file), _status(f"{file}-wal")
    if not status:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), file)
    has_log = bool(log and (log[1] or os.path.exists(f"{file}-shm")))  # `log[1]` is its size.
    has_log = has_log or os.path.exists(f"{file}-journal")
    return _State(file, has_log, status, os.path.exists(f"{file}-shm"))


access = _Access()
