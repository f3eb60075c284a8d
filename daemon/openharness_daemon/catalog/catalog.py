"""The catalog's queries. Each first waits for the index to catch up, so no answer is stale."""

import collections
import contextlib
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from openharness_agents.parsing.records import Ranges
from openharness_client import results
from openharness_client.results import Session
from openharness_client.times import timestamp
from openharness_daemon.catalog.content import outline
from openharness_daemon.catalog.index.health import Health, file_problems, format_warnings, health
from openharness_daemon.catalog.index.index import Index, RootNames
from openharness_daemon.catalog.index.maintenance import Maintenance
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.projects.history import History
from openharness_daemon.catalog.query import project_list as projects
from openharness_daemon.catalog.query.selection import Query, Selection, select
from openharness_daemon.catalog.query.subscription import Subscription
from openharness_daemon.catalog.usage.report import report
from openharness_daemon.catalog.usage.totals import Totals, add_up
from openharness_daemon.errors import Ambiguous, NotFound
from openharness_daemon.process.userdata import UserData
from openharness_daemon.subprocesses import never

if TYPE_CHECKING:
    from openharness_daemon.catalog.content.grep import Occurrence, SearchRequest

CANDIDATES_SHOWN = 5

Answer = TypeVar("Answer")
Cancel = Callable[[], bool]


class Catalog:
    """A catalog is safe to use from any thread."""

    def __init__(self, state_dir: Path, userdata: UserData) -> None:
        self.history = History(userdata)
        self._index = Index(state_dir, self.history)
        self._maintenance = Maintenance(self._index)

    def start(self) -> None:
        self._maintenance.start()

    def close(self) -> None:
        self._index.close()
        self._maintenance.close()

    def sessions(
        self,
        query: Query,
        page: slice,
        cancelled: Cancel,
        *,
        each_agent: bool = False,
        display: bool = False,
    ) -> list[Session]:
        def pick(selection: Selection) -> list[tuple[Row, Session]]:
            rows = list(itertools.islice(selection.rows(), page.start, page.stop))
            if each_agent and page.stop and not page.start:
                rows = selection.with_newest_of_each_agent(rows, page.stop)
            return [(row, selection.presenter.session(row, display)) for row in rows]

        return [
            _with_first_prompt(row, session) for row, session in self.ask(query, cancelled, pick)
        ]

    def presented(self, present: Callable[[], list[tuple[Row, Session]]]) -> list[Session]:
        """Run `present` under the lock, and then add the first prompts without the lock."""
        return [_with_first_prompt(row, session) for row, session in self._index.locked(present)]

    def sessions_with_ids(
        self, selection: Selection, row_ids: list[int], display: bool
    ) -> dict[int, Session]:
        """Return the sessions of these rows, in this order. One that is gone is left out."""

        def present() -> list[tuple[Row, Session]]:
            presenter = selection.presenter
            rows = {row.id: row for row in selection.store.with_ids(presenter.roots, row_ids)}
            ordered = [rows[row_id] for row_id in row_ids if row_id in rows]
            return [(row, presenter.session(row, display)) for row in ordered]

        return {row.id: _with_first_prompt(row, session) for row, session in self.locked(present)}

    def locked(self, work: Callable[[], Answer]) -> Answer:
        """Run the work under the lock, as is needed to use the selection of an earlier `ask`."""
        return self._index.locked(work)

    def give_memory_back(self) -> None:
        """Have the daemon release its freed memory as soon as it is idle."""
        self._index.has_work.set()

    def latest(self, query: Query, cancelled: Cancel) -> Session | None:
        """Return the newest session, or if all are archived or teammates, the newest of those."""

        def pick(selection: Selection) -> Session | None:
            presenter, newest = selection.presenter, None
            for row in selection.rows():
                if not (row.archived or presenter.job_of(row)):
                    return presenter.session(row)
                newest = newest or row
            return presenter.session(newest) if newest else None

        return self.ask(query, cancelled, pick)

    def get(
        self, prefix: str, query: Query, cancelled: Cancel
    ) -> tuple[Session, list[results.Subagent]]:
        """Return the session whose id starts with the prefix, and its subagents."""

        def pick(selection: Selection) -> tuple[Session, list[results.Subagent]]:
            row = _unique_row(prefix, selection)
            children = selection.store.children(selection.presenter.roots, row.session_id)
            return selection.presenter.session(row), [
                {"sessionId": one.session_id, "path": one.path, "updatedAt": timestamp(one.updated)}
                for one in children
            ]

        session, subagents = self.ask(query, cancelled, pick)
        if session["relation"] == "visited":
            session["matchedProject"] = session["relation"] = None
        return session, subagents

    def resumption(self, prefix: str, query: Query, cancelled: Cancel) -> results.Resumption:
        def pick(selection: Selection) -> results.Resumption:
            row = _unique_row(prefix, selection)
            root = selection.presenter.root_of(row)
            return {
                "sessionId": row.session_id,
                "agent": root.agent.name,
                "argv": root.agent.resume_command(row.session_id),
                "cwd": selection.presenter.present_directory_of(row),
                "root": root.path,
                "parentSessionId": row.parent_id,
            }

        return self.ask(query, cancelled, pick)

    def search(
        self, wanted: "SearchRequest", query: Query, page: slice, display: bool, cancelled: Cancel
    ) -> list[results.SearchHit]:
        from openharness_daemon.catalog.content.grep import Target
        from openharness_daemon.catalog.content.search import Search

        def ranges_of(numbers: list[int]) -> list[Ranges | None]:
            ids = [row_ids[number] for number in numbers]
            stored = self.locked(lambda: self._index.store.ranges(ids))
            return [stored.get(row_id) for row_id in ids]

        # One match more than is shown tells whether there are more.
        one_more = wanted._replace(most=wanted.most + 1, sessions=page.stop or 0)
        search = Search(one_more, ranges_of, cancelled)

        def pick(selection: Selection) -> tuple[Selection, list[int], list[Target]]:
            presenter = selection.presenter
            # The processes are looked at now, because an agent may finish during the search.
            presenter.running.under_way()
            # Only the ids are kept, since the rows of a whole catalog take much memory.
            ids, targets = [], []
            for number, row in enumerate(selection.rows()):
                agent, in_title = presenter.agent_of(row), search.words_in(presenter.title_of(row))
                ids.append(row.id)
                targets.append(Target(agent, row.path, row.session_id, row.size, in_title, number))
            return selection, ids, targets

        with contextlib.closing(search):
            if query == Query(query.roots):
                search.prepare(*self.locked(self._index.store.files_and_bytes))
            selection, row_ids, targets = self.ask(query, cancelled, pick)
            hits = {row_ids[number]: hit for number, hit in search.run(targets)[page]}
        found = self.sessions_with_ids(selection, list(hits), display)
        return [
            {
                **session,
                "matches": [_match(session, one) for one in hits[row_id].matches[: wanted.most]],
                "moreMatches": len(hits[row_id].matches) > wanted.most,
            }
            for row_id, session in found.items()
        ]

    def subscribe(self, query: Query, cancelled: Cancel) -> Subscription:
        return self.ask(query, cancelled, lambda chosen: Subscription(self._index, chosen))

    def projects(self, roots: RootNames, cancelled: Cancel) -> list[results.Project]:
        return self.ask(Query(roots), cancelled, functools.partial(projects.summarise, self._index))

    def usage(
        self,
        query: Query,
        cancelled: Cancel,
        by: results.Grouping,
        zone: tzinfo | None,
        session_id: str | None = None,
    ) -> results.UsageSummary:
        def count(selection: Selection) -> Totals:
            found = projects.project_paths(self._index, selection) if by == "project" else {}
            paths = {workdir.id: path for workdir, path in found.items()}
            return add_up(selection, by, zone, paths, session_id)

        # A fork here may have copied its calls from a session of another project, where they count.
        counted = self.ask(dataclasses.replace(query, everything=True), cancelled, count)
        return report(counted, by, cancelled)

    def spent(
        self, session_id: str, roots: RootNames, cancelled: Cancel = never
    ) -> results.Spending:
        """Return the tokens and cost of one session and its subagents."""
        usage = self.usage(Query(roots), cancelled, "agent", None, session_id)
        if not usage["rows"]:  # The agent may have made calls without recording them.
            usage["total"]["costUsd"] = None
        return usage["total"]

    def find(self, session_id: str, roots: RootNames) -> Session | None:
        """Return the session with exactly this id."""

        def pick(selection: Selection) -> Session | None:
            row = selection.presenter.row_with_id(session_id)
            return selection.presenter.session(row) if row else None

        return self.ask(Query(roots), never, pick)

    def files_written(self, session_id: str, roots: RootNames) -> list[str]:
        """Return the real paths of the files that a session and its subagents edited."""

        def pick(selection: Selection) -> list[str]:
            row = selection.presenter.row_with_id(session_id)
            return sorted(selection.edits_with_subagents(row)) if row else []

        return self.ask(Query(roots), never, pick)

    def edit_counts(self, project: str, roots: RootNames) -> dict[str, int]:
        """Count the project's sessions that edited each file, by the file's relative path."""

        def count(selection: Selection) -> dict[str, int]:
            here, counts = selection.project, collections.Counter[str]()
            assert here
            for row in list(selection.rows()):
                paths = map(here.counterpart, selection.edits_with_subagents(row))
                counts.update({os.path.relpath(path, here.path) for path in paths if path})
            return {path: number for path, number in counts.items() if not path.startswith("../")}

        return self.ask(Query(roots, project), never, count)

    def health(self, roots: RootNames) -> Health:
        """Report without waiting for the index, so that its progress can be shown."""
        return self._index.locked(lambda: health(self._index, self._maintenance, roots))

    def warnings(self, roots: RootNames, search_path: str, wait: bool) -> list[str]:
        return format_warnings(self._index, roots, search_path, wait)

    def diagnose(self, roots: RootNames, cancelled: Cancel) -> list[results.FileProblem]:
        return self.ask(
            Query(roots),
            cancelled,
            lambda chosen: file_problems(self._index, chosen.presenter.roots),
        )

    def ask(self, query: Query, cancelled: Cancel, pick: Callable[[Selection], Answer]) -> Answer:
        """Bring the index up to date for the query, and call `pick` under the lock.

        `pick` may be called more than once, so it must be safe to repeat.
        """
        return self._index.locked(lambda: pick(select(self._index, query, cancelled)))


def _unique_row(prefix: str, selection: Selection) -> Row:
    roots, most = selection.presenter.roots, CANDIDATES_SHOWN + 1
    rows = selection.store.with_id_prefix(roots, prefix, most)
    rows = rows or selection.store.with_id_prefix(roots, prefix.lower(), most)
    if not rows:
        raise NotFound(f"no session has an id that starts with {prefix!r}; see `ohctl sessions`")
    if len(rows) > 1 and rows[0].session_id != prefix:
        ids = [row.session_id for row in rows[:CANDIDATES_SHOWN]]
        more = ", …" if len(rows) > CANDIDATES_SHOWN else ""
        message = f"{prefix!r} starts several ids ({', '.join(ids)}{more}); give more of it"
        raise Ambiguous(message, {"candidates": ids})
    return rows[0]


def _match(session: Session, match: "Occurrence") -> results.TextMatch:
    found = cast(results.TextMatch, outline.pointer_into(session, *match.place))
    if match.long_result:
        found["longResult"] = outline.pointer_into(session, *match.long_result)
    return found


def _with_first_prompt(row: Row, session: Session) -> Session:
    """Add a pointer to the first prompt, for a table. This reads the file, so hold no lock."""
    if "shortId" in session and not session["title"] and row.first_prompt:
        session["firstPrompt"] = outline.first_prompt(session, row.first_prompt)
    return session
