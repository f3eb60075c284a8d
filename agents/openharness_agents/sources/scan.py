"""Runs a reader over a file: whole, on from a checkpoint, or only as far as its origin."""

import contextlib
import copy
import io
import os
import pickle
import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from openharness_agents.contract.reader import Landmarks, Origin, Reader, StartOver, Summary
from openharness_agents.sources.document import Document
from openharness_agents.sources.records import BUFFER_BYTES, Found, Lines, format_of, open_session

# A smaller file is read again in under a millisecond, which also catches every rewrite.
SMALLEST_CHECKPOINTED = 256 << 10
FINGERPRINT_BYTES = 4096
PEEK_STEPS = (32 << 10, 1 << 20)

NewReader = Callable[[str], Reader]


class Reading(NamedTuple):
    sessions: list[Summary]
    checkpoint: bytes | None = None
    understood: bool = True
    bytes_read: int = 0


class OverBudget(Exception):
    """Reading the file would take more bytes than the caller allowed."""


class _Version(NamedTuple):
    """A file as it was before a read, so that a change during the read shows afterwards."""

    inode: int
    size: int
    changed: int
    fingerprint: int


class _Checkpoint(NamedTuple):
    version: _Version
    fingerprint: int
    """Of the file up to the position."""
    position: tuple[int, int, bool]
    reader: Reader


def read(new: NewReader, path: str, saved: bytes | None, budget: int | None) -> Reading:
    with open_session(path) as stream:
        if format_of(path) != "jsonl":
            return _read_whole(new(path), stream, budget)
        version = _version_of(stream)
        if checkpoint := _still_valid(saved, stream, version):
            with contextlib.suppress(StartOver):
                lines = Lines(*checkpoint.position)
                return _read_on(checkpoint.reader, lines, stream, version, budget)
        return _read_on(new(path), Lines(), stream, version, budget)


def peek(reader: Reader) -> Origin | None:
    """The file's origin, if its first records tell it."""
    with open_session(reader.path) as stream:
        head = b""
        for size in PEEK_STEPS:
            head += stream.read(size - len(head))
            for found in records(reader.path, io.BufferedReader(io.BytesIO(head))):
                reader.feed([found])
                origin = reader.origin()
                if origin.cwd or origin.digest:
                    return origin
    return None


def landmarks(reader: Reader) -> tuple[Landmarks, int]:
    """With the number of lines."""
    with open_session(reader.path) as stream:
        marks = reader.landmarks(records(reader.path, stream))
    lines, last = 0, b"\n"
    with open_session(reader.path) as stream:
        while piece := stream.read(BUFFER_BYTES):
            lines, last = lines + piece.count(b"\n"), piece
    return marks, lines + (not last.endswith(b"\n"))


def records(
    path: str, stream: io.BufferedReader, wanted: Callable[[bytes], bool] | None = None
) -> Iterator[Found]:
    if format_of(path) == "json":
        yield from Document(stream).read(wanted)
        return
    lines = Lines()
    yield from lines.read(stream, wanted)
    if last := lines.last_record():
        yield last


def _read_whole(reader: Reader, stream: io.BufferedReader, budget: int | None) -> Reading:
    # What a compressed file costs is not known beforehand.
    size = None if reader.path.endswith(".zst") else os.fstat(stream.fileno()).st_size
    if budget is not None and (size is None or size > budget):
        raise OverBudget
    _, has_content = _feed_all(reader, stream)
    return _reading(reader, None, has_content, size or 0)


def _read_on(
    reader: Reader, lines: Lines, stream: io.BufferedReader, version: _Version, budget: int | None
) -> Reading:
    cost = version.size - lines.offset
    if budget is not None and cost > budget:
        raise OverBudget
    stream.seek(lines.offset)
    reader.feed(lines.read(stream))
    saved = None
    if min(lines.offset, version.size) >= SMALLEST_CHECKPOINTED:
        saved = _save(reader, lines, stream, version)
    _finish(reader, lines)
    return _reading(reader, saved, lines.lines > 0, cost)


def _feed_all(reader: Reader, stream: io.BufferedReader) -> tuple[int, bool]:
    """Return the number of lines, and whether the file holds more than a beginning."""
    if format_of(reader.path) == "json":
        document = Document(stream)
        reader.feed(document.read())
        reader.finish()
        return document.lines, document.lines > 0
    lines = Lines()
    reader.feed(lines.read(stream))
    _finish(reader, lines)
    return lines.lines + bool(lines.unfinished or lines.inside_long_line), lines.lines > 0


def _finish(reader: Reader, lines: Lines) -> None:
    if last := lines.last_record():
        reader.feed([last])
    reader.finish()


def _reading(reader: Reader, saved: bytes | None, has_content: bool, cost: int) -> Reading:
    summary = reader.summary()
    return Reading([summary] if summary else [], saved, reader.recognised or not has_content, cost)


def _save(reader: Reader, lines: Lines, stream: io.BufferedReader, version: _Version) -> bytes:
    shrunk = copy.copy(reader)  # the reader itself may still get the unfinished line
    shrunk.shrink()
    checkpoint = _Checkpoint(
        version,
        _fingerprint(stream, lines.offset),
        (lines.offset, lines.lines, lines.inside_long_line),
        shrunk,
    )
    return zlib.compress(pickle.dumps(checkpoint), 1)


def _version_of(stream: io.BufferedReader) -> _Version:
    status = os.fstat(stream.fileno())
    size = status.st_size
    fingerprint = _fingerprint(stream, size) if size >= SMALLEST_CHECKPOINTED else 0
    return _Version(status.st_ino, size, status.st_ctime_ns, fingerprint)


def _still_valid(
    saved: bytes | None, stream: io.BufferedReader, now: _Version
) -> _Checkpoint | None:
    """The checkpoint, if the file has only been appended to since."""
    if not saved:
        return None
    try:
        checkpoint: _Checkpoint = pickle.loads(zlib.decompress(saved))
    except zlib.error:
        return None
    then, offset = checkpoint.version, checkpoint.position[0]
    has_grown = now.inode == then.inode and now.size > then.size
    if not (now == then or has_grown) or now.size < offset:
        return None
    marks = {(then.size, then.fingerprint), (offset, checkpoint.fingerprint)}
    return checkpoint if all(_fingerprint(stream, end) == mark for end, mark in marks) else None


def _fingerprint(stream: io.BufferedReader, end: int) -> int:
    head = os.pread(stream.fileno(), FINGERPRINT_BYTES, 0)
    tail = os.pread(stream.fileno(), FINGERPRINT_BYTES, max(0, end - FINGERPRINT_BYTES))
    return zlib.crc32(head + tail)


def skip_to(stream: io.BufferedReader, offset: int) -> None:
    if stream.seekable():
        stream.seek(offset)
        return
    while offset > 0 and (piece := stream.read(min(offset, BUFFER_BYTES))):
        offset -= len(piece)
