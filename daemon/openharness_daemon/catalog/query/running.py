"""Joins what the files tell of a session with the agent processes that run now."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from openharness_agents.contract.state import UNDER_WAY, State
from openharness_daemon.catalog.changes.nodes import Root
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.projects.canonical import Canonical

if TYPE_CHECKING:
    import psutil

    from openharness_agents.running import Launch, Processes

# An agent has begun its first session this soon after its process.
START_UP_SECONDS = 30


class Rows(Protocol):
    """The sessions that one query knows."""

    roots: Sequence[Root]

    def agent_of(self, row: Row) -> str: ...
    def launched_in(self, directory: str, since: float) -> Iterator[Row]: ...
    def with_subagents(self, session_id: str) -> list[Row]: ...


@functools.cache
def _processes() -> "Processes":
    from openharness_agents.running import Processes  # many daemons never need psutil

    return Processes()


class Running:
    """One query's look at the processes, taken only once a session needs it."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._found: dict[str, list[psutil.Process]] | None = None
        self._in_use: dict[str, dict[str, State | None]] = {}
        self._has_examined_all = False

    def state_of(self, row: Row) -> State | None:
        if row.state not in UNDER_WAY:
            return row.state
        if not self.holds(row):
            return "interrupted"
        return self.sessions_of(self._rows.agent_of(row)).get(row.session_id) or row.state

    def under_way(self) -> dict[int, State | None]:
        """The state of each session with an open turn and a running agent, by identity."""
        states = {row.identity: self.state_of(row) for row in self._open_rows()}
        return {identity: state for identity, state in states.items() if state in UNDER_WAY}

    def open_sessions(self, newest: Iterable[Row]) -> list[Row]:
        """The main sessions that agents have open. One of `newest` may call for a closer look."""
        for row in newest:
            if self._has_examined_all or row.updated <= _processes().all_examined_at:
                break
            self.holds(row)
        return [row for row in self._open_rows() if not row.subagent]

    def _open_rows(self) -> list[Row]:
        agents = {root.agent.name for root in self._rows.roots}
        ids = [session_id for agent in agents for session_id in self.sessions_of(agent)]
        return [row for session_id in ids for row in self._rows.with_subagents(session_id)]

    def holds(self, row: Row) -> bool:
        """Whether an agent process has the session open."""
        own = {row.session_id, row.parent_id if row.state in UNDER_WAY else None}
        if not own.isdisjoint(self.sessions_of(self._rows.agent_of(row))):
            return True
        # Its writer may be an old process, such as a shell, that has since become an agent.
        if not self._has_examined_all and row.updated > _processes().all_examined_at:
            self.examine_all()
            return self.holds(row)
        return False

    def examine_all(self) -> None:
        self._found, self._in_use, self._has_examined_all = _processes().by_agent(True), {}, True

    def sessions_of(self, agent: str) -> dict[str, State | None]:
        """The ids of those that are open, each with the state that its process tells, if any."""
        if agent not in self._in_use:
            from openharness_agents.running import at_work

            if self._found is None:
                self._found = _processes().by_agent()
            roots = [root.path for root in self._rows.roots if root.agent.name == agent]
            named, unnamed = at_work(agent, self._found.get(agent, ()), roots)
            for launch in sorted(unnamed, key=lambda launch: -launch.began):
                self._claim(agent, launch, named)
            self._in_use[agent] = named
        return self._in_use[agent]

    def _claim(self, agent: str, launch: "Launch", taken: dict[str, State | None]) -> None:
        """A process has its first session while a turn is open there, and else the newest."""
        rows = self._rows.launched_in(Canonical()(launch.cwd), launch.began)
        free = [r for r in rows if self._rows.agent_of(r) == agent and r.session_id not in taken]
        at_launch = [r for r in free if 0 <= (r.started or 0) - launch.began < START_UP_SECONDS]
        first = min(at_launch, key=lambda row: row.started or 0, default=None)
        if free:
            taken[(first if first and first.state in UNDER_WAY else free[0]).session_id] = None
