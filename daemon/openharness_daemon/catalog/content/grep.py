"""Searches session files for a literal. Runs in the daemon or in a worker."""

import itertools
import os
from collections.abc import Callable, Iterator

from openharness_agents import AGENTS
from openharness_agents.contract.entry import SEARCHED
from openharness_agents.contract.source import Source
from openharness_agents.sources.records import Span, Unreadable
from openharness_daemon.catalog.content.literal import OVERLAP_BYTES, Literal
from openharness_daemon.errors import Cancelled

# Small enough to stay in the processor's cache between the read and the search.
CHUNK_BYTES = 256 << 10
CANCEL_CHECK_BYTES = 16 << 20


def search_files(
    text: str, files: list[tuple[str, str]], most: int, cancelled: Callable[[], bool] = bool
) -> dict[int, list[tuple[str, Span]]]:
    """Up to `most` matches in each (agent, path), by its index. A file that is gone has none."""
    literals = {name: Literal(text, agent.source.boilerplate) for name, agent in AGENTS.items()}
    buffer = memoryview(bytearray(CHUNK_BYTES))
    found = {}
    for index, (agent, path) in enumerate(files):
        literal, source = literals[agent], AGENTS[agent].source
        try:
            matches = (
                (part.path, span)
                for part in source.parts(path, inherited=False)
                if not source.is_plain(part.path)
                or _may_hold(part.path, literal, buffer, cancelled)
                for span in _matches(source, part.path, literal, cancelled)
                if part.kept is None or span[1] < part.kept
            )
            if spans := list(itertools.islice(matches, most)):
                found[index] = spans
        except (
            FileNotFoundError,
            NotADirectoryError,
            IsADirectoryError,
            PermissionError,
            Unreadable,
        ):
            continue
    return found


def _may_hold(
    path: str, literal: Literal, buffer: memoryview, cancelled: Callable[[], bool]
) -> bool:
    """Reads in place of `mmap`, which would kill the process if the file were cut meanwhile."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        for offset in itertools.count(0, CHUNK_BYTES - OVERLAP_BYTES):
            size = os.preadv(descriptor, [buffer], offset)
            if literal.may_be_in(buffer[:size]):
                return True
            if size < CHUNK_BYTES:
                break
            if offset > CANCEL_CHECK_BYTES and cancelled():
                raise Cancelled
    finally:
        os.close(descriptor)
    return False


def _matches(
    source: Source, path: str, literal: Literal, cancelled: Callable[[], bool]
) -> Iterator[Span]:
    checked = 0
    reader = source.reader(path, SEARCHED)
    for record, span, raw in source.records(path, literal.may_be_in):
        line, offset, _ = span
        matching = literal.matching([entry.values for entry in reader.entries_of(record, span)])
        for start, end in literal.find(raw, matching):
            yield line + raw.count(b"\n", 0, start), offset + start, end - start
        if offset > checked + CANCEL_CHECK_BYTES:
            checked = offset
            if cancelled():
                raise Cancelled
