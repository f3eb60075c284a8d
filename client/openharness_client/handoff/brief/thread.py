"""Reads a session together with those that it continues."""

import functools
import time
from collections.abc import Iterator
from typing import TypeVar

from openharness_agents import threads
from openharness_agents.contract.reading.entry import Entry
from openharness_client.errors import OpenHarnessError
from openharness_client.handoff.brief.digest import KINDS, Digest
from openharness_client.handoff.conversation import Conversation

SECONDS = 3.0
MOST_SESSIONS = 100

Item = TypeVar("Item")


class LimitReached(Exception):
    pass


class Thread:
    def __init__(self, session: Conversation) -> None:
        self.digest = session.fold(KINDS, functools.partial(Digest, session))
        self.earlier: list[Conversation] = []
        """The sessions that this one continues, nearest first."""
        self.why_incomplete: str | None = None
        """What is wrong with the first session that could not be added."""
        self._deadline = float("inf")
        self._add_subagents(session)
        self._deadline = time.monotonic() + SECONDS
        try:
            self._go_back(session)
        except OpenHarnessError:
            self.why_incomplete = "cannot be read"
        except LimitReached:
            self.why_incomplete = (
                f"is beyond the limit of {MOST_SESSIONS} sessions or {SECONDS:g} s"
            )

    def _go_back(self, later: Conversation) -> None:
        seen = {later.path}
        while later.facts.continues:
            member = threads.predecessor(later.agent, later.path, later.facts, later.env)
            if not member:
                # A fork holds a copy of its history, so nothing is missing.
                self.why_incomplete = None if later.facts.link == "fork" else "was not found"
                return
            if member.path in seen:
                return
            if len(seen) >= MOST_SESSIONS:
                raise LimitReached
            seen.add(member.path)
            later = Conversation(member.path, later.env)
            digest = later.fold(KINDS, functools.partial(self._digest_in_time, later))
            if self.digest.session.is_named_by_id:
                later.name = later.facts.session_id
            self.earlier.append(later)
            if member.link == "plan":
                digest.approve_plan()
            if member.link != "fork":
                self.digest.add_earlier(digest)
                self._add_subagents(later)

    def _digest_in_time(self, session: Conversation, entries: Iterator[Entry]) -> Digest:
        return Digest(session, map(self._in_time, entries))

    def _in_time(self, item: Item) -> Item:
        if time.monotonic() > self._deadline:
            raise LimitReached
        return item

    def _add_subagents(self, session: Conversation) -> None:
        for facts in map(self._in_time, session.subagents()):
            for path in facts.files_written:
                self.digest.add_edit(path, (max(facts.edit_times.get(path, ()), default=0), 0))
