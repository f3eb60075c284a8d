"""The connection to the catalog's database. Its data is derived, so a damaged one is made anew."""

import contextlib
import logging
import marshal
from pathlib import Path

import apsw

from openharness_daemon.catalog.index.schema import FORMAT, SCHEMA

# The cache has room for 150,000 sessions. It fills only while indexing, and is freed at rest.
CACHE_KIBIBYTES = 128 << 10
LOG_LIMIT_BYTES = 1 << 20
# A checkpoint of the write-ahead log waits for the disk, so a smaller log waits for an idle moment.
LOG_PAGES = 16_000
BUSY_MILLISECONDS = 1000
# These errors mean that the file cannot be used for now, and not that it is damaged.
UNAVAILABLE = (
    *(apsw.BusyError, apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError),
    OSError,
)

log = logging.getLogger(__name__)


class CatalogDatabase:
    """It is not thread-safe: the index's lock guards it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.problem: str | None = None
        """Why the catalog is kept in memory, if it is."""
        self.version = 0
        """This number rises with every change to the sessions."""
        try:
            self._db = _connect(self._path)
        except (apsw.Error, OSError) as error:
            self._db = self._start_afresh(error)

    def reset(self, cause: Exception) -> None:
        self.version += 1
        self._disconnect()
        self._db = self._start_afresh(cause)

    def close(self) -> None:
        with contextlib.suppress(apsw.Error):
            self.commit()
        self._disconnect()

    def has_uncommitted(self) -> bool:
        return self._db.in_transaction

    def commit(self) -> None:
        """Queries also see uncommitted writes. After a crash, those files are read again."""
        if self._db.in_transaction:
            self._db.execute("COMMIT")

    def rest(self) -> None:
        """Move the write-ahead log into the database, and free the cache."""
        self.commit()
        self._db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        self._db.release_memory()

    def _disconnect(self) -> None:
        with contextlib.suppress(apsw.Error):
            self._db.close(force=True)

    def _start_afresh(self, cause: Exception) -> apsw.Connection:
        """Replace a damaged file. Leave one that is only unavailable, and work in memory."""
        if not (self.problem or isinstance(cause, UNAVAILABLE)):
            log.warning("rebuilding the catalog: %s", cause)
            try:
                for suffix in ("", "-wal", "-shm"):
                    Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                return _connect(self._path)
            except (apsw.Error, OSError) as error:
                cause = error
        guess = (
            "does another program use it" if type(cause) is apsw.BusyError else "is the disk full"
        )
        self.problem = self.problem or (
            f"cannot write {self._path} ({cause}; {guess}?), "
            "so the catalog is kept in memory until the daemon restarts"
        )
        log.warning("%s", self.problem)
        return _connect(None)


def _connect(path: Path | None) -> apsw.Connection:
    if path:
        path.touch(0o600)
    db = apsw.Connection(str(path or ":memory:"))
    # Version 2 of `marshal` gives equal values equal bytes, so stored rows can be compared.
    db.convert_binding = lambda _cursor, _number, value: marshal.dumps(value, 2)
    try:
        db.set_busy_timeout(BUSY_MILLISECONDS)
        # Exclusive mode needs no shared-memory file, whose truncation would cause a SIGBUS.
        db.pragma("locking_mode", "exclusive")
        db.pragma("journal_mode", "wal")
        db.pragma("synchronous", "normal")
        db.pragma("wal_autocheckpoint", LOG_PAGES)
        db.pragma("temp_store", "memory")
        db.pragma("cache_size", -CACHE_KIBIBYTES)
        db.pragma("journal_size_limit", LOG_LIMIT_BYTES)
        if not db.pragma("user_version"):
            with db:
                db.execute(SCHEMA)
                db.pragma("user_version", FORMAT)
        elif db.pragma("user_version") != FORMAT:
            raise apsw.CorruptError("it was written by another version")
        elif db.execute("PRAGMA quick_check(1)").get != "ok":
            raise apsw.CorruptError("the integrity check failed")
    except apsw.Error:
        db.close(force=True)
        raise
    return db
