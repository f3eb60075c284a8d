"""What a reader has learnt of a session, for the catalog and for an outline."""

import os
from typing import NamedTuple

from openharness_agents.contract.reading.links import Link
from openharness_agents.contract.reading.model_calls import ModelCall, PackedCalls
from openharness_agents.contract.reading.state import State
from openharness_agents.parsing.records import Span


class Origin(NamedTuple):
    """What a file says about where its agent was launched."""

    cwd: str | None = None
    digest: str | None = None
    """The SHA-256 of that directory, for an agent that records only this."""
    folder: str | None = None
    """The agent's folder for the project, where that tells more than `cwd` does."""
    relocated: str | None = None
    """The directory to which the user moved the session later."""
    head: str | None = None
    remote: str | None = None
    """`head` and `remote` identify the repository. The catalog keeps them only if `cwd` is gone."""

    def needed(self) -> "Origin":
        """A copy without `head` and `remote`, if the directory exists and so tells them itself."""
        is_there = self.head and os.path.isdir(self.cwd or "")
        return self._replace(head=None, remote=None) if is_there else self


class MadeCommit(NamedTuple):
    """A commit that a session made. Of its subject the index keeps only a checksum."""

    id: str
    subject_checksum: int
    at: int


class Summary(NamedTuple):
    session_id: str
    origin: Origin
    started: float | None
    updated: float
    title: str | None
    git_branch: str | None
    """The latest branch."""
    branches: tuple[str, ...]
    """Each branch that the session worked on."""
    branches_left: tuple[tuple[float, str], ...]
    """Each change of branch: its time, and the branch before."""
    model: str | None
    messages: int
    subagent: bool
    parent_id: str | None
    history_id: str | None
    """The session whose file holds this fork's earlier history."""
    continues: str | None
    """The earlier session of the thread: its id, its path, `HOST:ID`, or its `open_plan`."""
    link: Link | None
    open_plan: str | None
    """The key of its last written plan, unless that was approved here."""
    misread: int
    """How many records had a shape that the reader did not expect."""
    archived: bool
    preference: int
    """Of equally complete copies, the one with the higher preference is listed."""
    first_prompt: Span | None
    files_written: dict[str, Span]
    edit_times: dict[str, set[int]]
    """The seconds in which the session itself edited each of those files."""
    commits: dict[str, MadeCommit]
    inherited: dict[str, str]
    """The files that are edited only in a fork's copied history, with the session that did so."""
    state: State | None
    resets_at: float | None
    question: Span | None
    """The last answer of a finished session, if it ends by asking the user something."""
    copied_calls: int
    """How many records of model calls were only copied. This tells a fork from its original."""
    earlier_calls: PackedCalls
    """The model calls of a long session that are no longer in `calls`."""
    calls: dict[str, ModelCall]
    """Each model call once, by an id that is the same in every copy of it."""


class Landmarks(NamedTuple):
    """The records to which a session's outline points."""

    turns: list[tuple[Span, float | None]]
    last_answer: Span | None
    last_compaction: Span | None
    files_written: dict[str, Span]
