"""What a brief needs of a session, gathered in one pass and in bounded memory."""

import collections
from collections.abc import Iterator
from typing import TypeVar

from openharness_agents.contract.entry import Entry, EntryKind
from openharness_agents.contract.reader import MOST_FILES_WRITTEN, MOST_OPEN_CALLS

Key = TypeVar("Key")
Value = TypeVar("Value")

KINDS: frozenset[EntryKind] = frozenset(
    ("prompt", "answer", "tool", "result", "edit", "commit", "plan", "compaction", "error")
)
MOST_PROMPTS = 200
MOST_COMMITS = 200
MOST_COMMANDS = 12
# Enough for a line of the brief, and for a credential that begins in that line.
KEPT_CHARACTERS = 4000


class Digest:
    def __init__(self, entries: Iterator[Entry]) -> None:
        self.turns = 0
        self.first_prompt: Entry | None = None
        self.prompts: collections.deque[str] = collections.deque(maxlen=MOST_PROMPTS)
        """The beginnings of the latest ones."""
        self.last: dict[EntryKind, Entry] = {}
        """The last entry of each kind."""
        self.answered_turn = self.planned_turn = self.called_turn = 0
        self.open_calls: dict[str, Entry] = {}
        """Those of the last turn that have no result."""
        self.files: dict[str, None] = {}
        """The one that was edited last comes last."""
        self.commits: collections.deque[Entry] = collections.deque(maxlen=MOST_COMMITS)
        self.commit_count = self.command_count = 0
        self.commands: dict[str, tuple[int, Entry]] = {}
        """The latest run of each of the last commands, with its number."""
        self.failed_calls: dict[tuple[str, str], Entry] = {}
        """The last turn's other calls that failed and did not succeed later, with the result."""
        for entry in entries:
            self._take(entry)

    def _take(self, entry: Entry) -> None:
        kind = entry.kind
        if kind == "result":
            call = self.open_calls.pop(entry.id, None)
            if entry.command:
                self.command_count += 1
                _keep_latest(self.commands, entry.command, (self.command_count, entry))
            elif call and entry.failed:
                _keep_latest(self.failed_calls, (call.tool, call.text), entry)
            elif call and self.failed_calls:
                self.failed_calls.pop((call.tool, call.text), None)
        elif kind == "tool":
            self.called_turn = self.turns
            if len(self.open_calls) < MOST_OPEN_CALLS:
                self.open_calls[entry.id] = entry
        elif kind == "answer":
            self.answered_turn = self.turns
        elif kind == "prompt":
            self.turns += 1
            self.first_prompt = self.first_prompt or entry
            self.prompts.append(entry.text[:KEPT_CHARACTERS])
            self.open_calls.clear()
            self.failed_calls.clear()
        elif kind == "edit":
            self.files.pop(entry.text, None)
            if len(self.files) < MOST_FILES_WRITTEN:
                self.files[entry.text] = None
        elif kind == "commit":
            self.commit_count += 1
            self.commits.append(entry)
        elif kind == "plan":
            self.planned_turn = self.turns
        self.last[kind] = entry


def _keep_latest(kept: dict[Key, Value], key: Key, value: Value) -> None:
    kept.pop(key, None)
    kept[key] = value
    if len(kept) > MOST_COMMANDS:
        del kept[next(iter(kept))]
