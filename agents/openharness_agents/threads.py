"""Finds the sessions before and after one in its thread, from the agents' files alone."""

import contextlib
import io
import math
import os
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from openharness_agents import AGENTS, roots_of
from openharness_agents.contract.agent import Agent
from openharness_agents.contract.reading.links import PLAN_KEY, Link, key_of, keys_of
from openharness_agents.contract.reading.summary import Summary
from openharness_agents.parsing.records import Unreadable
from openharness_agents.sources import locate

# This limit counts CPU time, so that a busy machine finds what an idle one does.
SEARCH_SECONDS = 0.5
# A slow disk costs no CPU time, so the wall clock may show only this many times the limit.
WALL_CLOCK_FACTOR = 5
# A first prompt can come after 100 KB of instructions, and be a long plan itself.
HEAD_BYTES = 384 << 10
TAIL_BYTES = 512 << 10
# Some agents put only this many characters of a session's id into its path.
ID_IN_PATH = 8
# Some file systems keep times in steps of two seconds.
CLOCK_SLACK_SECONDS = 2


class Member(NamedTuple):
    agent: Agent
    path: str
    """A real path in that agent's own store."""
    link: Link
    """How the later of the two sessions continues the earlier one."""


def predecessor(
    agent: Agent, path: str, facts: Summary, env: Mapping[str, str] = os.environ
) -> Member | None:
    """The session that this one continues, if it is on this machine and is found in time."""
    if not (facts.continues and facts.link):
        return None
    if facts.continues.startswith("/"):
        with contextlib.suppress(ValueError):
            owner, real = locate(facts.continues, env)
            if real != path and _head(owner, real):
                return Member(owner, real, facts.link)
    key, search = key_of(facts.continues), _Search(path, env, SEARCH_SECONDS)
    if key.startswith(PLAN_KEY):
        for owner, one in search.sessions([agent], near=_start(facts)):
            earlier = _ending(owner, one)
            if earlier and earlier.open_plan == key and _start(earlier) <= _start(facts):
                return search.member(owner, one, facts.link)
    elif not key.startswith("/"):
        owners = list(AGENTS.values()) if facts.link == "handoff" else [agent]
        if found := search.with_id(owners, key):
            return search.member(*found, facts.link)
    return None


def path_of(session_id: str) -> str | None:
    """The session with exactly this id, for a command that cannot ask the daemon."""
    found = _Search("", os.environ, seconds=math.inf).with_id(list(AGENTS.values()), session_id)
    return found[1] if found else None


def successor(
    agent: Agent, path: str, facts: Summary, env: Mapping[str, str] = os.environ, known_id: str = ""
) -> Member | None:
    """The newest session that continues this one, among those that are found in time.

    Without `known_id`, the start of every later session has to be read.
    """
    keys = keys_of(facts.session_id, path, facts.open_plan)
    search = _Search(path, env, SEARCH_SECONDS)
    needles = (facts.session_id.encode(), os.fsencode(os.path.basename(path)))
    agents, named, found = list(AGENTS.values()), known_id[:ID_IN_PATH], []
    for owner, one in search.sessions(agents, since=_start(facts), near=facts.updated, named=named):
        head = _head(owner, one)
        if (facts.open_plan and owner is agent) or any(needle in head for needle in needles):
            later = _facts_in(owner, one, head)
            if later and later.link and later.session_id != facts.session_id:
                key = key_of(later.continues or "")
                if key in keys or os.path.realpath(key) == path:
                    found.append(((_start(later), later.session_id), owner, one, later.link))
    return search.member(*max(found, key=lambda one: one[0])[1:]) if found else None


class _Search:
    """One look through the stores, which ends after `seconds`. Listing may take half of that."""

    def __init__(self, own_path: str, env: Mapping[str, str], seconds: float) -> None:
        self._own_path, self._env, self._seconds = own_path, env, seconds
        self._began, self._cpu_began = time.monotonic(), time.thread_time()

    def sessions(
        self, agents: list[Agent], since: float = 0, near: float = 0, named: str = ""
    ) -> Iterator[tuple[Agent, str]]:
        """The sessions to look at. One that was last written close to `near` comes first."""
        listed = []
        for name, root in roots_of(self._env):
            if (agent := AGENTS[name]) not in agents or not os.path.exists(root):
                continue
            with contextlib.suppress(OSError, Unreadable):
                for written, path in agent.source.written_since(root, since - CLOCK_SLACK_SECONDS):
                    if named in path and path != self._own_path:
                        listed.append((abs(written - near), name, path))
                    if self._spent() > self._seconds / 2:
                        break
        for _, name, path in sorted(listed):
            if self._spent() > self._seconds:
                return
            yield AGENTS[name], path

    def with_id(self, agents: list[Agent], session_id: str) -> tuple[Agent, str] | None:
        """The session with this id. If it has several files, the latest is returned."""
        found = [
            ((owner.source.segment_of(one)[1], facts.updated), owner, one)
            for owner, one in self.sessions(agents, named=session_id[:ID_IN_PATH])
            if (facts := _facts_in(owner, one, _head(owner, one)))
            and facts.session_id == session_id
        ]
        return max(found, key=lambda one: one[0])[1:] if found else None

    def member(self, agent: Agent, path: str, link: Link) -> Member | None:
        try:
            return Member(agent, locate(path, self._env)[1], link)
        except ValueError:  # The path is a link that leads out of the store.
            return None

    def _spent(self) -> float:
        waited = time.monotonic() - self._began
        return max(time.thread_time() - self._cpu_began, waited / WALL_CLOCK_FACTOR)


def _start(facts: Summary) -> float:
    return facts.started or facts.updated


def _head(agent: Agent, path: str) -> bytes:
    try:
        return agent.source.head(path, HEAD_BYTES)
    except (OSError, Unreadable):
        return b""


def _facts_in(agent: Agent, path: str, records: bytes) -> Summary | None:
    reader = agent.source.reader(path)
    with contextlib.suppress(Unreadable):
        reader.feed(agent.source.parser(path).read_all(io.BytesIO(records)))
    reader.finish()
    return reader.summary()


def _ending(agent: Agent, path: str) -> Summary | None:
    """The summary of a plain file's end. If its first line is cut, that line is skipped."""
    with contextlib.suppress(OSError, Unreadable), agent.source.open(path) as stream:
        stream.seek(max(0, stream.seek(0, io.SEEK_END) - TAIL_BYTES))
        return _facts_in(agent, path, stream.read(TAIL_BYTES))
    return None
