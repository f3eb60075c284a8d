"""Runs the right reader over a session file."""

from typing import get_args

from openharness_agents import find_agent
from openharness_agents.contract.reading.entry import EntryKind


def _start(path, keep):
    """The agent is recognised by its folder's name, such as `.codex`."""
    agent = find_agent(next(part[1:] for part in reversed(path.parts) if part[0] == "."))
    return agent.source.reader(str(path), keep), agent.source.records(str(path))


def reader_after(path, keep=()):
    reader, records = _start(path, keep)
    reader.feed(records)
    reader.finish()
    return reader


def read_entries(path):
    """The entries that no rewind took back."""
    reader, records = _start(path, get_args(EntryKind))
    return list(filter(reader.stands, list(reader.entries(records))))
