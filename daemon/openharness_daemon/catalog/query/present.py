"""Turns the store's rows into the sessions of an answer."""

from collections.abc import Iterator, Sequence

from openharness_agents.contract.reading.links import PLAN_KEY, key_of, keys_of
from openharness_agents.contract.reading.state import State
from openharness_client.results import Session
from openharness_client.times import timestamp
from openharness_daemon.catalog.changes.nodes import Root, Workdir
from openharness_daemon.catalog.index.index import Index
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.catalog.projects.matching import Match
from openharness_daemon.catalog.projects.naming import project_around
from openharness_daemon.catalog.query.running import Running

SHORTEST_ID = 8


class Presenter:
    """Describes rows for one query. Use it under the catalog's lock."""

    def __init__(
        self,
        index: Index,
        roots: Sequence[Root],
        project: str | None,
        matches: dict[Workdir, Match],
    ) -> None:
        self.roots = roots
        self.matches = {workdir.id: match for workdir, match in matches.items()}
        self._store = index.store
        self._root_of = {root.id: root for root in roots}
        self._directory_map = index.directory_map(roots)
        self._jobs = index.history.memory.jobs
        self._checkouts = index.history.memory.checkouts
        self._project = project
        self._projects: dict[str, str] = {}
        self._canonical = Canonical()
        self.running = Running(self)

    def root_of(self, row: Row) -> Root:
        return self._root_of[row.root]

    def agent_of(self, row: Row) -> str:
        return self._root_of[row.root].agent.name

    def match_of(self, row: Row) -> Match | None:
        match = self.matches.get(row.workdir)
        return match if match and match.covers(row.started or row.updated) else None

    def cwd_of(self, row: Row) -> str | None:
        match = self.matches.get(row.workdir)
        return match.cwd if match else self._directory_map.cwd_of.get(row.workdir)

    def present_directory_of(self, row: Row) -> str | None:
        """Return the directory to which the session was moved, or else its launch directory."""
        return self._directory_map.workdirs[row.workdir].origin.relocated or self.cwd_of(row)

    def title_of(self, row: Row) -> str | None:
        if row.subagent:
            return None
        return row.title or self.root_of(row).titles.get(row.session_id) or None

    def job_of(self, row: Row) -> str | None:
        return self._jobs.get((self.agent_of(row), row.parent_id or row.session_id))

    def state_of(self, row: Row) -> State | None:
        state = self.running.state_of(row)
        # When a plan is accepted into a new session, the agent interrupts the turn that made it.
        if state == "interrupted" and row.open_plan:
            accepted = (one for one in self.successors(row) if one.link == "plan")
            if any(row.updated <= (one.started or one.updated) for one in accepted):
                return "finished"
        return state

    def predecessor_of(self, row: Row) -> str | None:
        """Return the id of the session that this one continues, even if that one is deleted."""
        if not row.continues:
            return None
        key = key_of(row.continues)
        if key.startswith(PLAN_KEY):
            earlier = self._store.with_open_plan(self.roots, key, row.started or row.updated)
        elif key.startswith("/"):
            earlier = self._store.with_path(self.roots, key)
        else:
            return key if key != row.session_id else None
        return earlier.session_id if earlier and earlier != row else None

    def session(self, row: Row, with_short_id: bool = False) -> Session:
        root, match = self.root_of(row), self.match_of(row)
        successors = self.successors(row)
        session: Session = {
            "agent": root.agent.name,
            "path": row.path,
            "format": root.source.format_of(row.path),
            "updatedAt": timestamp(row.updated),
            "matchedProject": self._project,
            "matchedBy": root.agent.matched_by,
            "relation": match.relation if match else "visited" if self._project else None,
            "sessionId": row.session_id,
            "cwd": self.cwd_of(row),
            "startedAt": None if row.started is None else timestamp(row.started),
            "title": self.title_of(row),
            "gitBranch": row.git_branch,
            "model": row.model,
            "messages": row.messages,
            "sizeBytes": row.size,
            "subagent": bool(row.subagent),
            "parentSessionId": row.parent_id,
            "continues": self.predecessor_of(row),
            "continuedBy": successors[0].session_id if successors else None,
            "archived": bool(row.archived),
            "jobId": self.job_of(row),
            "state": self.state_of(row),
            "resetsAt": timestamp(row.resets_at) if row.resets_at else None,
        }
        if hint := root.source.read_hint(row.path):
            session["readHint"] = hint
        if row.history_id and (base := self.row_with_id(row.history_id)):
            session["forkedFromPath"] = base.path
        if with_short_id:
            session["shortId"] = self._short_id(row)
            session["project"] = self._project_of(cwd) if (cwd := session["cwd"]) else None
        return session

    def differs_from(self, other: "Presenter") -> bool:
        """Tell whether a directory that both know has joined or left the project, as by a link."""
        moved = self.matches.keys() ^ other.matches.keys()
        return any(
            workdir in self._directory_map.workdirs and workdir in other._directory_map.workdirs
            for workdir in moved
        )

    def launched_in(self, directory: str, since: float) -> Iterator[Row]:
        """The main sessions of a canonical directory, newest first."""
        known = self._directory_map.by_directory(Canonical(), fresh=False)
        workdirs = [workdir.id for workdir in known.get(directory, ())]
        workdirs += [workdir for workdir, match in self.matches.items() if match.cwd == directory]
        return self._store.newest(self.roots, workdirs, False, since)

    def with_subagents(self, session_id: str) -> list[Row]:
        row = self.row_with_id(session_id)
        return [row, *self._store.children(self.roots, session_id)] if row else []

    def row_with_id(self, session_id: str) -> Row | None:
        rows = self._store.with_id_prefix(self.roots, session_id, 1)
        return rows[0] if rows and rows[0].session_id == session_id else None

    def successors(self, row: Row) -> list[Row]:
        found = self._store.successors(self.roots, keys_of(row.session_id, row.path, row.open_plan))
        return [one for one in found if self.predecessor_of(one) == row.session_id]

    def _project_of(self, cwd: str) -> str:
        if cwd not in self._projects:
            self._projects[cwd] = project_around(cwd, self._checkouts, self._canonical)
        return self._projects[cwd]

    def _short_id(self, row: Row) -> str:
        neighbours = self._store.neighbouring_ids(row.session_id)
        prefixes = (row.session_id[:end] for end in range(SHORTEST_ID, len(row.session_id)))
        unique = (one for one in prefixes if not any(other.startswith(one) for other in neighbours))
        return next(unique, row.session_id)
