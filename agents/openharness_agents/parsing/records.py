"""Parses a session file into JSON records, in bounded memory, whatever the file holds."""

import contextlib
import functools
import io
import itertools
import json
import os
import re
import stat
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import orjson

Record = dict[str, Any]
Span = tuple[int, int, int]
"""A record's line (from 1), byte offset and length, in the uncompressed file."""
Ranges = list[int]
"""Runs of adjacent records, with three numbers for each: its first line, its offset and its end."""
ParsedRecord = tuple[Record, Span, bytes]
"""A record, with its span and its bytes."""

READ_FLAGS = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY
BUFFER_BYTES = 1 << 16
NEWLINE = ord("\n")
# A line that holds an image can have 20 MB. Parsing takes about four times a line's size in memory.
LONGEST_RECORD = 32 << 20
# A record of nothing but `[],` would take thirty times its size.
MOST_VALUES = 1_000_000
# Transcripts compress 5 to 50 times.
USUAL_COMPRESSION = 20
HIGHEST_COMPRESSION = 200
UNSUSPICIOUS_BYTES = 64 << 20
# No agent writes records this short, and each line costs time.
SHORTEST_AVERAGE_LINE = 24
LINES_BETWEEN_CHECKS = 1 << 16
MOST_DAMAGED_LINES = 10_000
SALVAGE_ATTEMPTS = 32

_STRING = re.compile(rb'"(?>[^"\\]++|\\.)*+"?', re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


class Unreadable(Exception):
    """The file is past a limit, or is not a regular file. The message holds none of its text."""


class Locked(Unreadable):
    """Another program holds a lock, so a later try may succeed though the file has not changed."""


class UnknownFormat(Unreadable):
    """The store is sound, but in a form that we do not know, as after an upgrade of the agent."""


def open_regular(path: str) -> io.FileIO:
    """Open a file for reading. A FIFO is refused, where a plain `open` would block for ever."""
    descriptor = os.open(path, READ_FLAGS)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Unreadable("not a regular file")
    return io.FileIO(descriptor)


def open_session(path: str) -> io.BufferedReader:
    """The file's uncompressed bytes."""
    file = open_regular(path)
    return io.BufferedReader(_Decompressed(file) if path.endswith(".zst") else file, BUFFER_BYTES)


def head_of(path: str, size: int) -> bytes:
    """A plain file's first bytes, in three system calls. A FIFO raises `OSError`."""
    descriptor = os.open(path, READ_FLAGS)
    try:
        return os.pread(descriptor, size, 0)
    finally:
        os.close(descriptor)


def pieces_of(path: str, buffer: memoryview, overlap: int) -> Iterator[memoryview]:
    """A plain file's bytes. `mmap` would kill the process if the file were cut meanwhile."""
    descriptor = os.open(path, READ_FLAGS)
    try:
        for offset in itertools.count(0, len(buffer) - overlap):
            size = os.preadv(descriptor, [buffer], offset)
            yield buffer[:size]
            if size < len(buffer):
                return
    finally:
        os.close(descriptor)


def text_lines(path: str) -> Iterator[tuple[bytes, int, int]]:
    """A text file's lines, with number and offset. A line past the limit comes in pieces."""
    with io.BufferedReader(open_regular(path)) as stream:
        line, offset = 1, 0
        while raw := stream.readline(LONGEST_RECORD):
            yield raw, line, offset
            line, offset = line + raw.endswith(b"\n"), offset + len(raw)


def skip_to(stream: io.BufferedReader, offset: int) -> int:
    """Go from the start to this byte, or to the end if that comes first. Return the position."""
    if stream.seekable():
        return stream.seek(min(offset, stream.seek(0, io.SEEK_END)))
    passed = 0
    while piece := stream.read(min(offset - passed, BUFFER_BYTES)):
        passed += len(piece)
    return passed


def skip_lines(stream: io.BufferedReader, count: int) -> int:
    """Skip this many lines, and return their size."""
    passed = 0
    while count > 0 and (piece := stream.peek(BUFFER_BYTES)):
        ends = piece.count(b"\n")
        rest = piece.split(b"\n", count)[-1] if ends >= count else b""
        count, passed = count - ends, passed + len(stream.read(len(piece) - len(rest)))
    return passed


class _Decompressed(io.RawIOBase):
    def __init__(self, file: io.FileIO) -> None:
        from openharness_agents.parsing.zstd import zstd

        self._file = file
        self._open = functools.partial(zstd.ZstdFile, file)
        self._stream = self._open()
        self._damage = (EOFError, zstd.ZstdError)
        self._size = os.fstat(file.fileno()).st_size
        self._given = 0
        self._is_measured = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._given > self._size * USUAL_COMPRESSION and not self._is_measured:
            self._measure()
        try:
            count = self._stream.readinto1(buffer)
        except self._damage:
            if self._given:
                return 0  # What came before the damage still counts.
            raise Unreadable("not a valid zstd file") from None
        self._given += count
        return count

    def _measure(self) -> None:
        """Refuse a decompression bomb early. Decompressing can be 100 times faster than parsing."""
        self._is_measured, position = True, self._file.tell()
        limit = max(UNSUSPICIOUS_BYTES, self._size * HIGHEST_COMPRESSION)
        self._file.seek(0)
        with contextlib.suppress(*self._damage), self._open() as whole:
            if whole.seek(limit + 1) > limit:
                raise Unreadable(f"expands to more than {HIGHEST_COMPRESSION} times its size")
        self._file.seek(position)

    def close(self) -> None:
        self._file.close()
        super().close()


class Lines:
    """The records of a JSON Lines stream, from a position that an earlier pass reached."""

    def __init__(self, offset: int = 0, lines: int = 0, inside_long_line: bool = False) -> None:
        self.offset = offset
        self.lines = lines
        self.inside_long_line = inside_long_line
        self.damaged = 0
        """How many lines held no record, or were too long."""
        self.unfinished = b""
        """A last line that has no end yet. The position stays before it."""

    @property
    def is_empty(self) -> bool:
        return not self.lines

    def read(
        self, stream: BinaryIO, wanted: Callable[[bytes], bool] | None = None
    ) -> Iterator[ParsedRecord]:
        """Yield the records of whole lines; with `wanted`, only of the lines that it accepts."""
        if self.inside_long_line:
            self._skip_line(stream)
        while not self.inside_long_line and (raw := stream.readline(LONGEST_RECORD)):
            offset, size = self.offset, len(raw)
            if raw[-1] != NEWLINE:
                if size < LONGEST_RECORD:
                    self.unfinished = raw
                    return
                self.offset += size
                self.damaged += 1
                self._skip_line(stream)
                continue
            self.offset += size
            self.lines += 1
            if not self.lines % LINES_BETWEEN_CHECKS:
                _refuse_flood(self.lines, self.offset)
            if wanted and not wanted(raw):
                continue
            try:
                record = orjson.loads(raw) if size < MOST_VALUES else None
            except orjson.JSONDecodeError:
                record = None
            if type(record) is dict:
                yield record, (self.lines, offset, size - 1), raw
            elif found := _parse_with_care(raw, self.lines, offset):
                yield found
            elif not raw.isspace():
                self._count_damage()

    def read_all(
        self, stream: BinaryIO, wanted: Callable[[bytes], bool] | None = None
    ) -> Iterator[ParsedRecord]:
        """As `read`, and also a last record that lacks its newline."""
        yield from self.read(stream, wanted)
        if last := self.last_record():
            yield last

    def last_record(self) -> ParsedRecord | None:
        """The unfinished line, if all that it lacks is its newline."""
        if not self.unfinished.rstrip(b"\0\r\t ").endswith(b"}"):
            return None
        return _parse_with_care(self.unfinished, self.lines + 1, self.offset, attempts=1)

    def _skip_line(self, stream: BinaryIO) -> None:
        self.inside_long_line = True
        while piece := stream.readline(BUFFER_BYTES):
            self.offset += len(piece)
            if piece[-1] == NEWLINE:
                self.lines += 1
                self.inside_long_line = False
                return

    def _count_damage(self) -> None:
        self.damaged += 1
        if self.damaged > MOST_DAMAGED_LINES:
            raise Unreadable(f"more than {MOST_DAMAGED_LINES} lines are not JSON records")


def _refuse_flood(lines: int, size: int) -> None:
    if size < lines * SHORTEST_AVERAGE_LINE:
        raise Unreadable("its lines are too short to be records")


def has_too_many_values(raw: bytes) -> bool:
    """Removing the strings is slow, so that is done only if a rough count is too high."""
    return _marks(raw) > MOST_VALUES and _marks(_STRING.sub(b"", raw, MOST_VALUES)) > MOST_VALUES


def _marks(raw: bytes) -> int:
    return sum(map(raw.count, (b",", b"[", b"{"))) if len(raw) > MOST_VALUES else 0


def _parse_with_care(
    raw: bytes, line: int, offset: int, attempts: int = SALVAGE_ATTEMPTS
) -> ParsedRecord | None:
    """Find the record that ends a line, after a BOM, NULs, or half of an earlier record."""
    if has_too_many_values(raw):
        return None
    raw = raw.rstrip(b"\0\r\n\t ")
    openings = re.compile(rb'\{\s*"').finditer(raw, raw.rfind(b"\0") + 1)
    for opening in itertools.islice(openings, attempts):
        candidate = raw[opening.start() :]
        if (record := parse_object(candidate)) is not None:
            return record, (line, offset + opening.start(), len(candidate)), candidate
    return None


def parse_object(raw: bytes) -> Record | None:
    """Agents write half emojis, NaN and invalid UTF-8, which orjson refuses and `json` accepts."""
    try:
        value = orjson.loads(raw)
    except orjson.JSONDecodeError:
        value = None
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(raw.decode("utf-8-sig", "replace"))
    return value if isinstance(value, dict) else None


def clean(value: object, longest: int) -> str | None:
    """A field's text, cut and free of lone surrogates; None if it is empty or no text."""
    if not isinstance(value, str) or not value:
        return None
    text = value[:longest]
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
