"""The user's database: jobs, approvals, links and all else that cannot be derived again."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import apsw

from openharness_daemon.errors import OpenHarnessError

FILE_NAME = "state.db"
DAMAGED_MARK = ".damaged-"
BUSY_MILLISECONDS = 5000
DAMAGE = (apsw.CorruptError, apsw.NotADBError)
DISK_TROUBLE = (apsw.FullError, apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schema:
    """One component's tables. A released migration is never edited: append another."""

    component: str
    migrations: Sequence[str]


class UserData:
    """The connection is opened on first use, and is safe to use from any thread."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / FILE_NAME
        self._lock = threading.RLock()
        self._db: apsw.Connection | None = None
        self._migrated: set[str] = set()

    @contextlib.contextmanager
    def transaction(self, schema: Schema) -> Iterator[apsw.Connection]:
        """Bring the component's tables up to date and begin a transaction. These may nest."""
        with self._connection() as db:
            if schema.component not in self._migrated:
                self._migrate(db, schema)
            with db:
                yield db

    def has(self, component: str) -> bool:
        """Tell whether the component has ever stored anything, without importing it."""
        with self._connection() as db:
            return bool(_version(db, component))

    def problems(self) -> list[str]:
        return [
            f"the database of jobs, approvals and links was damaged and is kept as {path}; "
            "`sqlite3 FILE .recover` may read it, and deleting it ends this report"
            for path in sorted(self.path.parent.glob(f"{FILE_NAME}{DAMAGED_MARK}*[0-9]"))
        ]

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close(force=True)
            self._db = None
            self._migrated.clear()

    @contextlib.contextmanager
    def _connection(self) -> Iterator[apsw.Connection]:
        with self._lock:
            try:
                yield self._db or self._open()
            except DAMAGE as error:
                kept = self._set_aside(error)
                message = f"{self.path} is damaged ({error}) and was set aside as {kept.name}"
                raise OpenHarnessError(message) from error
            except apsw.BusyError as error:
                message = f"another program holds {self.path} locked; close it and try again"
                raise OpenHarnessError(message) from error
            except DISK_TROUBLE as error:
                message = f"cannot write {self.path}: {error}; is the disk full?"
                raise OpenHarnessError(message) from error

    def _open(self) -> apsw.Connection:
        try:
            return self._connect()
        except DAMAGE as error:
            self._set_aside(error)
            return self._connect()

    def _connect(self) -> apsw.Connection:
        self.path.touch(0o600)
        db = apsw.Connection(str(self.path))
        try:
            db.set_busy_timeout(BUSY_MILLISECONDS)
            if db.execute("PRAGMA quick_check(1)").get != "ok":
                raise apsw.CorruptError("the integrity check failed")
            db.pragma("journal_mode", "wal")
            db.pragma("foreign_keys", True)
            db.execute(
                "CREATE TABLE IF NOT EXISTS versions"
                " (component TEXT PRIMARY KEY, version INTEGER NOT NULL)"
            )
        except apsw.Error:
            # An ordinary close would write the log into the damaged file, and then delete the log.
            db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            db.close(force=True)
            raise
        self._db = db
        return db

    def _migrate(self, db: apsw.Connection, schema: Schema) -> None:
        version = _version(db, schema.component)
        if version > len(schema.migrations):
            raise OpenHarnessError(f"{self.path} was written by a newer OpenHarness; upgrade")
        if version < len(schema.migrations):
            with db:
                for migration in schema.migrations[version:]:
                    db.execute(migration).fetchall()
                db.execute(
                    "REPLACE INTO versions VALUES (?, ?)",
                    (schema.component, len(schema.migrations)),
                )
        if not db.in_transaction:  # An enclosing transaction may yet roll the tables back.
            self._migrated.add(schema.component)

    def _set_aside(self, cause: Exception) -> Path:
        if self._db:
            self._db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        self.close()
        kept = self.path.with_name(f"{FILE_NAME}{DAMAGED_MARK}{time.time_ns()}")
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{kept}{suffix}")
        log.error("%s is damaged (%s); kept as %s", self.path, cause, kept.name)
        return kept


def _version(db: apsw.Connection, component: str) -> int:
    return db.execute("SELECT version FROM versions WHERE component = ?", (component,)).get or 0
