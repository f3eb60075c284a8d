"""Runs a reader over a session: over all of it, from a checkpoint, or only as far as its origin."""

import contextlib
import copy
import io
import os
import pickle
import time
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from openharness_agents.contract.reading.entry import LANDMARKS, Entry
from openharness_agents.contract.reading.reader import Reader, StartOver
from openharness_agents.contract.reading.source import SessionFile, Source
from openharness_agents.contract.reading.summary import Landmarks, Origin, Summary
from openharness_agents.parsing.records import Lines, ParsedRecord, Ranges, skip_to

if TYPE_CHECKING:
    from openharness_agents.sources.database import Bookmark, DatabaseSource

# A smaller file is read again in under a millisecond, which also catches every rewrite.
SMALLEST_CHECKPOINTED = 256 << 10
# Few sessions go on after a day's rest, and one below this size is then read again in 30 ms.
REST_SECONDS = 86400
SMALLEST_CHECKPOINTED_AT_REST = 4 << 20
FINGERPRINT_BYTES = 4096
# The origin is nearly always in a file's first bytes, so the larger size is only a second try.
HEAD_SIZES = (32 << 10, 1 << 20)
# No file has this many lines, so one number can hold both a file's position and a line in it.
LINES_PER_FILE = 1 << 40

Earlier = list[tuple[SessionFile, int]]
"""A session's earlier files, with their sizes."""


class Reading(NamedTuple):
    summary: Summary | None
    checkpoint: bytes | None
    understood: bool
    size: int
    bytes_read: int
    skipped: int
    """How many records were damaged, too large, or not understood."""
    ranges: Ranges | None = None


class OverBudget(Exception):
    """Reading the file would take more bytes than the caller allowed."""


class _Version(NamedTuple):
    """A file as it was before a read, so that a change during the read shows afterwards."""

    inode: int
    size: int
    changed: int
    fingerprint: int | None
    """It is None for a file that is not worth a checkpoint."""


class _Checkpoint(NamedTuple):
    version: _Version
    fingerprint: int
    """The fingerprint of the file up to the position."""
    position: tuple[int, int, bool]
    """The arguments with which `Lines` resumes."""
    earlier: Earlier
    reader: Reader


class _RowsCheckpoint(NamedTuple):
    bookmark: "Bookmark"
    position: tuple[int, int]
    reader: Reader


def read(
    source: Source, path: str, saved: bytes | None = None, budget: int | None = None
) -> Reading:
    """`saved` is an earlier reading's checkpoint. Past `budget` bytes, it raises `OverBudget`."""
    file_format = source.format_of(path)
    if file_format == "sqlite":
        return _read_rows(cast("DatabaseSource", source), path, saved, budget)
    earlier = [(file, os.stat(file.path).st_size) for file in source.files(path, False)[:-1]]
    with source.open(path) as stream:
        if file_format != "jsonl":
            return _read_whole(source, path, stream, earlier, budget)
        version = _version_of(stream)
        checkpoint = _still_valid(saved, stream, version)
        if checkpoint and checkpoint.earlier == earlier:
            _afford(version.size - checkpoint.position[0], budget)
            with contextlib.suppress(StartOver):
                return _read_on(checkpoint._replace(version=version), stream)
        reader = _start(source, path, earlier, version.size, budget)
        return _read_on(_Checkpoint(version, 0, (0, 0, False), earlier, reader), stream)


def read_origin(source: Source, path: str) -> Origin | None:
    """The session's origin, if its first records tell it."""
    for size in HEAD_SIZES:
        reader = source.reader(path)
        for found in source.parser(path).read_all(io.BytesIO(source.head(path, size))):
            reader.feed([found])
            origin = reader.origin()
            if origin.cwd and origin.folder and not reader.subagent:
                return None  # Its folder is another directory's, so a later record may move it.
            if origin.cwd or origin.digest:
                return origin.needed()
    return None


def landmarks(source: Source, files: list[SessionFile]) -> Landmarks:
    """What an outline points to. A span's line has `LINES_PER_FILE` added for each earlier file."""
    reader = source.reader(files[-1].path, LANDMARKS)

    def records() -> Iterator[ParsedRecord]:
        for number, file in enumerate(files):
            reverted_from = None
            for record, (line, offset, length), raw in source.records(file.path):
                if reverted_from is None and file.kept is not None and offset >= file.kept:
                    reverted_from = reader.entries_made
                yield record, (number * LINES_PER_FILE + line, offset, length), raw
            if reverted_from is not None:
                reader.saw_rewind(reverted_from)

    without_text = [Entry(*entry[:5], "") for entry in reader.entries(records())]
    standing = list(filter(reader.stands, without_text))
    last = {entry.kind: entry.span for entry in standing}
    turns = [(entry.span, entry.at) for entry in standing if entry.kind == "prompt"]
    return Landmarks(turns, last.get("answer"), last.get("compaction"), reader.files_written)


def _afford(cost: int | None, budget: int | None) -> None:
    """The cost is None where it is not known beforehand, as for a compressed file."""
    if budget is not None and (cost is None or cost > budget):
        raise OverBudget


def _start(
    source: Source, path: str, earlier: Earlier, size: int | None, budget: int | None
) -> Reader:
    """A reader that has read the session's earlier files.

    It skips the turns that the user reverted, but keeps their edits and commits, which still stand.
    """
    _afford(None if earlier else size, budget)
    reader = source.reader(path)
    for file, _ in earlier:
        whole = source.reader(file.path)
        for found in source.records(file.path):
            whole.feed([found])
            _, offset, _ = found[1]
            if file.kept is None or offset < file.kept:
                reader.feed([found])
        whole.finish()
        if reader.ranges:
            reader.ranges = []  # Only the ranges in the last file are kept.
        reader.files_written |= whole.files_written
        reader.commits |= whole.commits
        for path_edited, times in whole.edit_times.items():
            reader.edit_times.setdefault(path_edited, set()).update(times)
    return reader


def _read_whole(
    source: Source, path: str, stream: io.BufferedReader, earlier: Earlier, budget: int | None
) -> Reading:
    size = stream.seek(0, io.SEEK_END) if stream.seekable() else None
    reader = _start(source, path, earlier, size, budget)
    skip_to(stream, 0)
    parser = source.parser(path)
    reader.feed(parser.read_all(stream))
    reader.damaged += parser.damaged
    reader.finish()
    size = os.stat(path).st_size if size is None else size
    understood = reader.is_understood() or parser.is_empty
    ranges = reader.ranges if source.is_plain(path) else None
    return Reading(reader.summary(), None, understood, size, size, reader.skipped, ranges)


def _read_rows(
    source: "DatabaseSource", path: str, saved: bytes | None, budget: int | None
) -> Reading:
    """Rows change in place, so the checkpoint is at a bookmark, and what follows is read again."""
    earlier: _RowsCheckpoint | None = _unpacked(saved)
    reader, lines, checkpoint, cost = source.reader(path), Lines(), None, 0
    for piece in source.lines(path, earlier.bookmark if earlier else None):
        if isinstance(piece, bytes):
            _afford(cost := cost + len(piece), budget)
            reader.feed(lines.read(io.BytesIO(piece)))
            reader.damaged, lines.damaged = reader.damaged + lines.damaged, 0
        elif earlier and piece == earlier.bookmark:
            reader, lines, checkpoint = earlier.reader, Lines(*earlier.position), saved
        else:
            checkpoint = _packed(
                _RowsCheckpoint(piece, (lines.offset, lines.lines), _small(reader))
            )
    reader.finish()
    understood = reader.is_understood()
    return Reading(reader.summary(), checkpoint, understood, lines.offset, cost, reader.skipped)


def _read_on(start: _Checkpoint, stream: io.BufferedReader) -> Reading:
    reader, lines, size = start.reader, Lines(*start.position), start.version.size
    cost = size - lines.offset
    stream.seek(lines.offset)
    reader.feed(lines.read(stream))
    reader.damaged += lines.damaged
    saved = None if start.version.fingerprint is None else _save(start, lines, stream)
    if last := lines.last_record():
        reader.feed([last])
    reader.finish()
    understood = reader.is_understood() or lines.is_empty
    return Reading(reader.summary(), saved, understood, size, cost, reader.skipped, reader.ranges)


def _save(start: _Checkpoint, lines: Lines, stream: io.BufferedReader) -> bytes:
    checkpoint = start._replace(
        fingerprint=_fingerprint(stream, lines.offset),
        position=(lines.offset, lines.lines, lines.inside_long_line),
        reader=_small(start.reader),
    )
    return _packed(checkpoint)


def _small(reader: Reader) -> Reader:
    """A shrunk copy to save. The reader itself may get further records."""
    reader.prepare_to_save()
    shrunk = copy.copy(reader)
    shrunk.shrink()
    return shrunk


def _packed(checkpoint: _Checkpoint | _RowsCheckpoint) -> bytes:
    return zlib.compress(pickle.dumps(checkpoint), 1)


def _unpacked(saved: bytes | None) -> Any:
    try:
        return pickle.loads(zlib.decompress(saved)) if saved else None
    except zlib.error:
        return None


def _version_of(stream: io.BufferedReader) -> _Version:
    status = os.fstat(stream.fileno())
    size, is_at_rest = status.st_size, status.st_mtime < time.time() - REST_SECONDS
    smallest = SMALLEST_CHECKPOINTED_AT_REST if is_at_rest else SMALLEST_CHECKPOINTED
    fingerprint = _fingerprint(stream, size) if size >= smallest else None
    return _Version(status.st_ino, size, status.st_ctime_ns, fingerprint)


def _still_valid(
    saved: bytes | None, stream: io.BufferedReader, now: _Version
) -> _Checkpoint | None:
    """The checkpoint, if the file has only been appended to since."""
    checkpoint: _Checkpoint | None = _unpacked(saved)
    if not checkpoint:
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
