"""Joins the catalog's rows with the agent processes that run now.

The rule is in `openharness_agents.running`. That module is imported late, because it loads psutil,
which a daemon with no unfinished session never needs.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from openharness_agents.contract.reading.state import UNDER_WAY, State
from openharness_daemon.catalog.changes.nodes import Root
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.projects.canonical import Canonical

if TYPE_CHECKING:
    import psutil

    from openharness_agents.running import Launch, OpenSessions, Processes


class Rows(Protocol):
    """The sessions that one query knows."""

    roots: Sequence[Root]

    def agent_of(self, row: Row) -> str: ...
    def launched_in(self, directory: str, since: float) -> Iterator[Row]: ...
    def with_subagents(self, session_id: str) -> list[Row]: ...


@functools.cache
def _processes() -> "Processes":
    from openharness_agents.running import Processes

    return Processes()


class Running:
    """The running sessions as one query sees them. Processes are listed when first needed."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._processes_by_agent: dict[str, list[psutil.Process]] | None = None
        self._sessions_by_agent: dict[str, OpenSessions] = {}
        self._has_examined_all = False

    def state_of(self, row: Row) -> State | None:
        if row.state not in UNDER_WAY:
            return row.state
        from openharness_agents.running import state_of_unfinished

        self._examine_all_if_needed(row)
        return state_of_unfinished(row, self.sessions_of(self._rows.agent_of(row)))

    def holds(self, row: Row) -> bool:
        """Whether an agent process has the session open."""
        self._examine_all_if_needed(row)
        return self._is_open(row)

    def under_way(self) -> dict[int, State | None]:
        """The state of each session with an unfinished turn and a running agent, by identity."""
        states = {row.identity: self.state_of(row) for row in self._open_rows()}
        return {identity: state for identity, state in states.items() if state in UNDER_WAY}

    def open_sessions(self, newest: Iterable[Row]) -> list[Row]:
        """The main sessions that agents have open. `newest` are the rows that may reveal one."""
        for row in newest:
            if not self._may_have_unseen_writer(row):
                break
            self._examine_all_if_needed(row)
        return [row for row in self._open_rows() if not row.subagent]

    def examine_all(self) -> None:
        """List the processes anew, also those that were no agents when they were last examined."""
        self._processes_by_agent = _processes().by_agent(examine_all=True)
        self._sessions_by_agent = {}
        self._has_examined_all = True

    def sessions_of(self, agent: str) -> "OpenSessions":
        def candidates_for(launch: "Launch") -> Iterator[Row]:
            rows = self._rows.launched_in(Canonical()(launch.cwd), launch.began)
            return (row for row in rows if self._rows.agent_of(row) == agent)

        if agent not in self._sessions_by_agent:
            from openharness_agents.running import open_sessions

            if self._processes_by_agent is None:
                self._processes_by_agent = _processes().by_agent()
            processes = self._processes_by_agent.get(agent, ())
            roots = [root.path for root in self._rows.roots if root.agent.name == agent]
            self._sessions_by_agent[agent] = open_sessions(agent, processes, roots, candidates_for)
        return self._sessions_by_agent[agent]

    def _open_rows(self) -> list[Row]:
        agents = {root.agent.name for root in self._rows.roots}
        ids = [session_id for agent in agents for session_id in self.sessions_of(agent)]
        return [row for session_id in ids for row in self._rows.with_subagents(session_id)]

    def _is_open(self, row: Row) -> bool:
        from openharness_agents.running import is_open

        return is_open(row, self.sessions_of(self._rows.agent_of(row)))

    def _may_have_unseen_writer(self, row: Row) -> bool:
        """A process that we remember as no agent, such as a shell, may have become one since."""
        return not self._has_examined_all and row.updated > _processes().all_examined_at

    def _examine_all_if_needed(self, row: Row) -> None:
        if self._may_have_unseen_writer(row) and not self._is_open(row):
            self.examine_all()
