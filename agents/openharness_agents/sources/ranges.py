"""Reads only a session's conversation, without the tool traffic, by the ranges the index keeps."""

import os
from collections.abc import Callable, Iterator

from openharness_agents.contract.reading.source import Source
from openharness_agents.parsing.records import ParsedRecord, Ranges, open_regular, parse_object


def read_ranges(
    source: Source,
    path: str,
    ranges: Ranges | None,
    wanted: Callable[[bytes], bool] | None = None,
) -> Iterator[ParsedRecord]:
    """As `Source.records`, but only the records in the byte ranges, if these are known."""
    if ranges is None:
        yield from source.records(path, wanted)
        return
    is_document = source.format_of(path) == "json"
    with open_regular(path) as file:
        numbers = iter(ranges)
        for first_line, offset, end in zip(numbers, numbers, numbers, strict=True):
            chunk = os.pread(file.fileno(), end - offset, offset)
            if wanted and not wanted(chunk):
                continue
            # A range of a document is one record, which may span many lines.
            for line, raw in enumerate([chunk] if is_document else chunk.split(b"\n"), first_line):
                if (not wanted or wanted(raw)) and (record := parse_object(raw)):
                    yield record, (line, offset, len(raw)), raw
                offset += len(raw) + 1
