"""Where in a session's file the user and the model talk, so that the rest need not be read."""

import os
from collections.abc import Callable, Iterable, Iterator

from openharness_agents.contract.fields import WRONG_SHAPE
from openharness_agents.contract.source import Source
from openharness_agents.sources.records import Found, Record, open_regular, parse_object

# A stretch is read in one piece.
LONGEST_STRETCH = 1 << 20

Stretches = list[int]
"""The first line, the offset and the end of each run of adjacent records, one after another."""


def noting(
    found: Iterable[Found], is_dialogue: Callable[[Record], bool], stretches: Stretches
) -> Iterator[Found]:
    """Passes all the records on, and adds the places of the dialogue to `stretches`."""
    for one in found:
        try:
            is_wanted = is_dialogue(one[0])
        except WRONG_SHAPE:
            is_wanted = True  # the reader may still make sense of it
        if is_wanted:
            line, offset, length = one[1]
            is_next = stretches and stretches[-1] + 1 == offset
            if is_next and offset - stretches[-2] < LONGEST_STRETCH:
                stretches[-1] = offset + length
            else:
                stretches += (line, offset, offset + length)
        yield one


def records(
    source: Source,
    path: str,
    stretches: Stretches | None,
    wanted: Callable[[bytes], bool] | None = None,
) -> Iterator[Found]:
    """As `Source.records`, but only those in the stretches, where these are known."""
    if stretches is None:
        yield from source.records(path, wanted)
        return
    with open_regular(path) as file:
        numbers = iter(stretches)
        for first_line, offset, end in zip(numbers, numbers, numbers, strict=True):
            stretch = os.pread(file.fileno(), end - offset, offset)
            if wanted and not wanted(stretch):
                continue
            for line, raw in enumerate(stretch.split(b"\n"), first_line):
                if (not wanted or wanted(raw)) and (record := parse_object(raw)):
                    yield record, (line, offset, len(raw)), raw
                offset += len(raw) + 1
