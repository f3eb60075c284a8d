"""Picks the rows that a query asks for."""

import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from openharness_agents.contract.reading.state import State
from openharness_client.results import Scope
from openharness_daemon.catalog.changes.nodes import Root, Workdir
from openharness_daemon.catalog.index.index import Index, RootNames
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.index.store import Store
from openharness_daemon.catalog.projects.canonical import Canonical, is_within
from openharness_daemon.catalog.projects.matching import Match, ProjectMatcher
from openharness_daemon.catalog.query.present import Presenter
from openharness_daemon.errors import OpenHarnessError


@dataclass(frozen=True)
class Query:
    roots: RootNames = ()
    project: str | None = None
    scope: Scope = "repo"
    agent: str | None = None
    since: float = -math.inf
    until: float = math.inf
    branch: str | None = None
    state: State | None = None
    subagents: bool = False
    file: str | None = None
    visited: bool = False
    running: bool = False
    exclude: frozenset[str] = frozenset()
    confine_to: str | None = None
    everything: bool = False
    """Whether the answer depends on the sessions of other projects too."""
    is_hint: bool = False
    """Whether the project serves only to explain hashes, and so need not be accessible."""


@dataclass
class Selection:
    """A query over a store that is up to date. Use it under the catalog's lock."""

    query: Query
    store: Store
    presenter: Presenter
    project: ProjectMatcher | None
    file_project: ProjectMatcher | None = None
    """The repository around `query.file`."""
    _canonical: Canonical = field(default_factory=Canonical)

    def rows(self) -> Iterator[Row]:
        """Return the matching rows, newest first."""
        query, running = self.query, self.presenter.running
        rows: Iterator[Row] = filter(self.admits, self._candidates())
        if query.running:
            running.examine_all()
            rows = filter(running.holds, rows)
        state_of = self.presenter.state_of
        return (row for row in rows if not query.state or state_of(row) == query.state)

    def admits(self, row: Row) -> bool:
        query = self.query
        return (
            query.since <= row.updated < query.until
            and (query.subagents or not row.subagent)
            and (not query.agent or self.presenter.agent_of(row) == query.agent)
            and (not query.branch or query.branch == row.git_branch or query.branch in row.branches)
            and row.session_id not in query.exclude
            and row.parent_id not in query.exclude
        )

    def with_newest_of_each_agent(self, rows: list[Row], limit: int) -> list[Row]:
        """Replace the oldest rows by the newest session of each agent that has none among them."""
        agent_of = self.presenter.agent_of
        agents = {root.agent.name for root in self.presenter.roots if root.workdirs}
        if len(rows) < limit or agents <= set(map(agent_of, rows)):
            return rows
        newest: dict[str, Row] = {}
        for row in self.rows():
            newest.setdefault(agent_of(row), row)
            if len(newest) == len(agents):
                break
        if len(newest) > limit:
            return rows
        return _newest_first([*dict.fromkeys([*newest.values(), *rows])][:limit])

    def edits_with_subagents(self, row: Row) -> set[str]:
        family, paths = [row], set[str]()
        for member in family:
            paths |= self._own_edits(member, self.store.edits_of(member))
            children = self.store.children(self.presenter.roots, member.session_id)
            family += [child for child in children if child not in family]
        return paths

    def _candidates(self) -> Iterator[Row]:
        query, around = self.query, self.file_project
        if query.file and around:
            same = around.same_file(around.canonical(query.file))
            rows = self._editors_of({query.file, *same}.union(*map(around.spellings, same)))
        elif query.visited and self.project:
            rows = {*self._launched_here(), *self._editors_of(set(self.project.areas))}
        else:
            return self._launched_here()
        return iter(_newest_first(rows))

    def _launched_here(self) -> Iterator[Row]:
        query, presenter = self.query, self.presenter
        workdirs = presenter.matches if self.project else None
        rows = self.store.newest(presenter.roots, workdirs, query.subagents, query.since)
        return filter(presenter.match_of, rows) if self.project else rows

    def _editors_of(self, targets: set[str]) -> set[Row]:
        """Return the sessions that edited one of these files, or a file in such a directory."""

        def counts(row: Row, path: str) -> bool:
            if not any(is_within(path, target) for target in targets):
                return False
            # A session from elsewhere is a visitor only through an edit inside the project.
            project = self.project
            return (
                not project
                or bool(self.presenter.match_of(row))
                or project.holds(self._canonical(path))
            )

        editors = {
            row
            for row, paths in self.store.edits_under(self.presenter.roots, targets)
            if any(counts(row, path) for path in self._own_edits(row, paths))
        }
        return self.with_ancestors(editors)

    def _own_edits(self, row: Row, paths: list[str]) -> set[str]:
        """Return the absolute paths that the session itself edited.

        An edit that a fork only copied counts for the original, as long as the original exists.
        """
        cwd = self.presenter.cwd_of(row) or self._revealed.get(row.workdir)
        edits = {path for path in paths if path.startswith("/")}
        if cwd and len(edits) < len(paths):
            edits |= {self._canonical(f"{cwd}/{path}") for path in paths if path not in edits}
        authors = set(filter(self.presenter.row_with_id, set(row.inherited.values())))
        return edits - {
            self._canonical(path) for path, by in row.inherited.items() if by in authors
        }

    @functools.cached_property
    def _revealed(self) -> dict[int, str]:
        """The launch directories that only the repository around `query.file` explains."""
        matches = self.file_project.matches() if self.file_project else {}
        return {workdir.id: match.cwd for workdir, match in matches.items()}

    def with_ancestors(self, rows: set[Row]) -> set[Row]:
        """Add the rows' parents, because a subagent's edits count for its parent too."""
        pending = [row for row in rows if row.parent_id]
        while pending:
            parent = self.presenter.row_with_id(pending.pop().parent_id or "")
            if parent and parent not in rows:
                rows.add(parent)
                pending.append(parent)
        return rows


def select(index: Index, query: Query, cancelled: Callable[[], bool]) -> Selection:
    """Wait until the index has all that the query needs. Call it under the index's lock."""
    roots = index.roots(query.roots)
    if query.project and not (query.file or query.visited or query.everything):
        matched = index.settle_project(
            roots, query.project, query.scope, query.subagents, cancelled
        )
        selection = selection_of(index, query, roots, matched)
    else:
        index.settle_all(roots, cancelled)
        selection = selection_of(index, query, roots)
    if selection.project and not query.is_hint:
        selection.project.check_access()
    if query.file:
        around = query.file if os.path.isdir(query.file) else os.path.dirname(query.file)
        selection.file_project = index.matcher(roots, around)
    if query.confine_to:
        _confine(selection, index.matcher(roots, query.confine_to))
    return selection


def selection_of(
    index: Index,
    query: Query,
    roots: Sequence[Root],
    matched: tuple[ProjectMatcher, dict[Workdir, Match]] | None = None,
) -> Selection:
    project, matches = matched or (None, {})
    if query.project and not project:
        project = index.matcher(roots, query.project, query.scope)
        matches = project.matches()
    return Selection(query, index.store, Presenter(index, roots, query.project, matches), project)


def _confine(selection: Selection, bounds: ProjectMatcher) -> None:
    if not (selection.project and bounds.relation(selection.project.path)):
        raise OpenHarnessError(
            f"only the repository around {bounds.asked} may be searched from there; "
            "the user can allow others with `openharness init --allow-read`"
        )
    matches = selection.presenter.matches
    for workdir in matches.keys() - {workdir.id for workdir in bounds.matches()}:
        del matches[workdir]


def _newest_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.updated, row.id), reverse=True)
