"""Reads what was said in a session, turn by turn. This runs in a worker."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.reading.entry import Entry
from openharness_agents.dialogs import PLAN_QUESTION
from openharness_agents.parsing.records import ParsedRecord, Ranges, Span
from openharness_agents.sources.ranges import read_ranges
from openharness_client.handoff.words import BY_USER, LONGEST_ENTRY, SAID

Location = tuple[str, Span]


class SessionToIndex(NamedTuple):
    """A session, as the catalog knows it."""

    id: int
    agent: str
    path: str
    title: str
    inherits: bool
    """Its first turns may be those of another session, copied or still in its file."""
    ranges: Ranges | None


class Message(NamedTuple):
    text: str
    by_user: bool
    place: Location


class Turn(NamedTuple):
    number: int
    """The number that `ohctl show --turn` takes."""
    at: float
    title: str
    """The session's title in its first turn, and "" in the others."""
    messages: list[Message]


def turns_of(session: SessionToIndex) -> list[Turn]:
    turns: list[Turn] = []
    number = 0
    for entry, is_own in _entries(session):
        number += entry.kind == "prompt"
        if not is_own or (entry.kind == "plan" and not entry.verdict):
            continue
        if not turns or turns[-1].number != max(1, number):
            turns.append(Turn(max(1, number), entry.at or 0, "" if turns else session.title, []))
        messages = turns[-1].messages
        place, text = (entry.path, entry.span), entry.text[:LONGEST_ENTRY]
        # A plan comes again with its verdict, perhaps in the next turn, or is part of the prompt.
        recent = (one.text for turn in turns[-2:] for one in turn.messages)
        if entry.kind != "plan" or not any(text[:1000] in one for one in recent):
            messages.append(Message(text, entry.kind in BY_USER, place))
        # The question of a dialog is in no answer, but tells what the reply is about.
        is_question = entry.about.endswith(("?", "？")) and entry.about != PLAN_QUESTION
        if entry.kind == "reply" and is_question:
            messages.append(Message(entry.about[:LONGEST_ENTRY], False, place))
    return turns


def _entries(session: SessionToIndex) -> Iterator[tuple[Entry, bool]]:
    """The entries that were not rewound, each with whether it is the session's own."""
    source = AGENTS[session.agent].source
    for path, kept, is_own in source.files(session.path, session.inherits):
        found = read_ranges(source, path, session.ranges if path == session.path else None)
        if kept is not None:
            found = _before(kept, found)
        reader = source.reader(path, SAID)
        entries = list(reader.entries(found))
        yield from ((entry, is_own) for entry in entries if reader.stands(entry))


def _before(offset: int, records: Iterator[ParsedRecord]) -> Iterator[ParsedRecord]:
    return itertools.takewhile(lambda record: record[1][1] < offset, records)
