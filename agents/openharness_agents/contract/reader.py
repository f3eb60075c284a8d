"""What is learnt from a session file, and the base of each agent's reader."""

import os
from datetime import UTC, datetime
from typing import Any, NamedTuple

from openharness_agents.sources.records import Record, Span, clean

LONGEST_TITLE = 200
LONGEST_NAME = 200
LONGEST_PATH = 4096
MOST_FILES_WRITTEN = 20_000
# Calls whose result never came must not pile up in a long session.
MOST_PENDING_EDITS = 256

Turn = tuple[Span, float | None]


class Origin(NamedTuple):
    """What a file says about where its agent was launched."""

    cwd: str | None = None
    digest: str | None = None
    """The SHA-256 of that directory, for an agent that records only this."""
    folder: str | None = None
    """The agent's folder for the project, where that tells more than `cwd` does."""


class Summary(NamedTuple):
    session_id: str
    origin: Origin
    started: float | None
    updated: float
    title: str | None
    git_branch: str | None
    model: str | None
    messages: int
    subagent: bool
    parent_id: str | None
    history_id: str | None
    """The session whose file holds this fork's earlier history."""
    archived: bool
    preference: int
    """Between equally complete copies, the higher one is listed."""
    first_prompt: Span | None
    files_written: dict[str, Span]


class Landmarks(NamedTuple):
    turns: list[Turn]
    last_answer: Span | None
    last_compaction: Span | None
    files_written: dict[str, Span]
    lines: int


class StartOver(Exception):
    """The record refers to something that the saved state no longer holds."""


class Reader:
    """Takes a file's records in order. It is pickled to go on later, so it keeps no text."""

    def __init__(self, path: str, keep_turns: bool = False) -> None:
        self.path = path
        self.recognised = False
        self.session_id: str | None = None
        self.cwd: str | None = None
        self.started: datetime | None = None
        self.updated: datetime | None = None
        self.title: str | None = None
        self.git_branch: str | None = None
        self.model: str | None = None
        self.messages = 0
        self.has_reply = False
        self.subagent = False
        self.parent_id: str | None = None
        self.history_id: str | None = None
        self.archived = False
        self.preference = 0
        self.first_prompt: Span | None = None
        self.last_answer: Span | None = None
        self.last_compaction: Span | None = None
        self.files_written: dict[str, Span] = {}
        self.turns: list[Turn] | None = [] if keep_turns else None

    def feed(self, record: Record, span: Span) -> None:
        """Take one record. A field of the wrong type may raise; that costs this record only."""
        raise NotImplementedError

    def shrink(self) -> None:
        """Forget what grows with the file. Runs on a shallow copy, which is then saved."""

    def finish(self) -> None:
        """Settle what only the end of the file decides. No record follows."""

    def origin(self) -> Origin:
        return Origin(self.cwd)

    def summary(self) -> Summary | None:
        """None for a file with no real prompt and no reply."""
        if not (self.session_id and self.updated and (self.first_prompt or self.has_reply)):
            return None
        return Summary(
            self.session_id,
            self.origin(),
            seconds(self.started) if self.started else None,
            seconds(self.updated),
            None if self.subagent else clean(self.title, LONGEST_TITLE),
            clean(self.git_branch, LONGEST_NAME),
            clean(self.model, LONGEST_NAME),
            self.messages,
            self.subagent,
            self.parent_id,
            self.history_id,
            self.archived,
            self.preference,
            self.first_prompt,
            self.files_written,
        )

    def saw_message(self, timestamp: Any) -> None:
        self.messages += 1
        if moment := parse_time(timestamp):
            self.updated = moment
            if not self.started:
                self.started = moment

    def saw_prompt(self, span: Span, moment: datetime | None) -> None:
        if not self.first_prompt:
            self.first_prompt = span
        if self.turns is not None:
            self.turns.append((span, seconds(moment) if moment else None))

    def saw_edit(self, path: object, span: Span, directory: str | None) -> None:
        name = clean(path, LONGEST_PATH)
        if not name or "\0" in name:
            return
        name = os.path.normpath(f"{directory}/{name}" if directory and name[0] != "/" else name)
        name = name.removeprefix("/") if name.startswith("//") else name
        if name in self.files_written or len(self.files_written) < MOST_FILES_WRITTEN:
            self.files_written[name] = max(span, self.files_written.get(name, span))


def parse_time(timestamp: Any) -> datetime | None:
    try:
        moment = datetime.fromisoformat(timestamp)
    except (TypeError, ValueError):
        return None
    # In the first and last year, a time zone can push a time out of range.
    return moment if 1 < moment.year < 9999 else None


def seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def absolute_or_none(value: object) -> str | None:
    path = clean(value, LONGEST_PATH)
    return path if path and path.startswith("/") and "\0" not in path else None
