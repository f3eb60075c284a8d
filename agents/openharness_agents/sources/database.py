"""Many sessions in one SQLite database. Each is named `FILE#ID` and read as JSON Lines.

Its first line is a header, and each row is a further line. The rows come in batches with a
transaction each, so that memory stays small and no transaction waits for a pager.
"""

import contextlib
import errno
import functools
import io
import os
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import apsw
import orjson

from openharness_agents import shell
from openharness_agents.contract.reading.source import Kind, Source
from openharness_agents.parsing.records import BUFFER_BYTES, Record, Unreadable
from openharness_agents.sources import sqlite

# Many callers want only the start of a session.
FIRST_BATCH_BYTES = 256 << 10
BATCH_BYTES = 2 << 20

Key = tuple[int | str, ...]
"""Orders the rows of a session. The empty key comes before them all."""


class Bookmark(NamedTuple):
    """A position after a row. It is valid while the header and the count of rows so far stay."""

    key: Key
    rows: int
    header_checksum: int


class Listing(NamedTuple):
    versions: dict[str, object]
    """For each session's id, a value that changes whenever the session does."""
    unknown: str | None = None
    """The evidence, if there is any, that the agent also writes sessions that are not listed."""


class _Batch(NamedTuple):
    keys: list[Key]
    lines: list[bytes]
    is_last: bool


class _Start(NamedTuple):
    header: Record
    resumed: Bookmark | None
    batch: _Batch
    settled: Bookmark | None


class DatabaseSource(Source):
    def listing_in(self, db: apsw.Connection) -> Listing:
        raise NotImplementedError

    def header(self, db: apsw.Connection, session_id: str) -> Record | None:
        """The first record, with all that the methods below need to know. None if it is gone."""
        raise NotImplementedError

    def rows(self, db: apsw.Connection, header: Record, after: Key) -> Iterable[tuple[Key, Record]]:
        """The other records in order. `orjson.Fragment` passes stored JSON on unparsed."""
        raise NotImplementedError

    def last_settled(self, db: apsw.Connection, header: Record) -> Key | None:
        """The key up to which no row will change. With None, each change rereads all rows."""
        return None

    def count_through(self, db: apsw.Connection, header: Record, key: Key) -> int:
        """How many rows there are up to this one. `last_settled` needs it."""
        raise NotImplementedError

    def written_in(self, db: apsw.Connection, since: float) -> Iterable[tuple[float, str]]:
        """The time and the id of each main session that was written since then."""
        return ()

    def kind_of(self, parts: tuple[str, ...]) -> Kind | None:
        return Kind.DATABASE if len(parts) == 1 else None

    def listing(self, file: str) -> Listing:
        return sqlite.access.read(file, self.listing_in)

    def written_since(self, root: str, since: float) -> Iterator[tuple[float, str]]:
        for file in self.tops(root).values():
            with contextlib.suppress(OSError, Unreadable):
                written = sqlite.access.read(file, lambda db: list(self.written_in(db, since)))
                yield from ((at, f"{file}#{session_id}") for at, session_id in written)

    def holds(self, root: str, path: str) -> bool:
        return path.rpartition("#")[0] in map(os.path.realpath, self.tops(root).values())

    def format_of(self, path: str) -> str:
        return "sqlite"

    def read_hint(self, path: str) -> str:
        return f"ohctl show {shell.quote(path)}"

    def is_plain(self, path: str) -> bool:
        return False

    def batch(self) -> contextlib.AbstractContextManager[None]:
        return sqlite.access.batch()

    def open(self, path: str) -> io.BufferedReader:
        lines = (piece for piece in self.lines(path) if isinstance(piece, bytes))
        return io.BufferedReader(_Joined(lines), BUFFER_BYTES)

    def pieces(self, path: str, buffer: memoryview, overlap: int) -> Iterator[memoryview]:
        """No match spans two lines, so these need not overlap."""
        return (memoryview(piece) for piece in self.lines(path) if isinstance(piece, bytes))

    def lines(self, path: str, since: Bookmark | None = None) -> Iterator[bytes | Bookmark]:
        """The session's lines, and in a long one a bookmark after the last row that is settled.

        If `since` is still valid, it comes first, in place of all the lines before it.
        """
        file, _, session_id = path.rpartition("#")
        if not (start := sqlite.access.read(file, lambda db: self._start(db, session_id, since))):
            raise FileNotFoundError(errno.ENOENT, "no such session", path)
        return self._lines_from(file, start)

    def _start(self, db: apsw.Connection, session_id: str, since: Bookmark | None) -> _Start | None:
        if not (header := self.header(db, session_id)):
            return None
        line = _line(header)

        def bookmark(key: Key) -> Bookmark:
            return Bookmark(key, self.count_through(db, header, key), zlib.crc32(line))

        if since and (since.header_checksum != zlib.crc32(line) or since != bookmark(since.key)):
            since = None
        after = since.key if since else ()
        batch = self._batch(db, header, after, FIRST_BATCH_BYTES)
        if not since:
            batch = _Batch([(), *batch.keys], [line, *batch.lines], batch.is_last)
        key = None if batch.is_last else self.last_settled(db, header)
        return _Start(header, since, batch, bookmark(key) if key and key > after else None)

    def _lines_from(self, file: str, start: _Start) -> Iterator[bytes | Bookmark]:
        header, resumed, (keys, lines, is_last), settled = start
        if resumed:
            yield resumed
        while True:
            if settled and settled.key in keys:
                end = keys.index(settled.key) + 1
                yield from (b"".join(lines[:end]), settled, b"".join(lines[end:]))
            else:
                yield b"".join(lines)
            if is_last:
                return
            next_batch = functools.partial(
                self._batch, header=header, after=keys[-1], size=BATCH_BYTES
            )
            keys, lines, is_last = sqlite.access.read(file, next_batch)

    def _batch(self, db: apsw.Connection, header: Record, after: Key, size: int) -> _Batch:
        keys, lines = [], []
        for key, record in self.rows(db, header, after):
            keys.append(key)
            lines.append(line := _line(record))
            if (size := size - len(line)) < 0:
                return _Batch(keys, lines, False)
        return _Batch(keys, lines, True)


def _line(record: Record) -> bytes:
    """The record as one line, though stored JSON may span several."""
    line = orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
    return line if line.index(b"\n") == len(line) - 1 else line[:-1].replace(b"\n", b" ") + b"\n"


class _Joined(io.RawIOBase):
    """Pieces of bytes as one stream."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
