"""The catalog's answers. Each one first passes the index's barrier, so none is stale."""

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

from openharness_agents.sources.records import Stretches
from openharness_client import results
from openharness_client.results import Session
from openharness_client.times import timestamp
from openharness_daemon.catalog.changes.upkeep import Upkeep
from openharness_daemon.catalog.content import outline
from openharness_daemon.catalog.index.health import Health, file_problems, format_warnings, health
from openharness_daemon.catalog.index.index import Index, RootNames
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.projects.history import History
from openharness_daemon.catalog.query import project_list as projects
from openharness_daemon.catalog.query.present import Presenter
from openharness_daemon.catalog.query.selection import Query, Selection, select
from openharness_daemon.catalog.query.subscription import Subscription
from openharness_daemon.catalog.usage.report import report
from openharness_daemon.catalog.usage.tally import Tally, tally
from openharness_daemon.errors import Ambiguous, NotFound
from openharness_daemon.process.userdata import UserData

if TYPE_CHECKING:
    from openharness_daemon.catalog.content.grep import Occurrence, Wanted

CANDIDATES_SHOWN = 5

Answer = TypeVar("Answer")
Cancel = Callable[[], bool]


class Catalog:
    """Safe to use from any thread."""

    def __init__(self, state_dir: Path, userdata: UserData) -> None:
        self.history = History(userdata)
        self._index = Index(state_dir, self.history)
        self._upkeep = Upkeep(self._index)

    def start(self) -> None:
        self._upkeep.start()

    def close(self) -> None:
        self._index.close()
        self._upkeep.close()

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

        return [_shown(row, session) for row, session in self.ask(query, cancelled, pick)]

    def presented(self, present: Callable[[], list[tuple[Row, Session]]]) -> list[Session]:
        """For rows of an earlier `ask`, which were chosen further without the lock."""
        return [_shown(row, session) for row, session in self._index.locked(present)]

    def locked(self, work: Callable[[], Answer]) -> Answer:
        """For going on with the selection of an earlier `ask`."""
        return self._index.locked(work)

    def give_memory_back(self) -> None:
        """Soon, after work that held a row for every session."""
        self._index.has_work.set()

    def latest(self, query: Query, cancelled: Cancel) -> Session | None:
        """The newest session; an archived one or a teammate's only if there is no other."""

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
        """The session whose id is or starts with this, and its subagents."""

        def pick(selection: Selection) -> tuple[Session, list[results.Subagent]]:
            row = _only(prefix, selection)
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
            row = _only(prefix, selection)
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
        self, wanted: "Wanted", query: Query, page: slice, display: bool, cancelled: Cancel
    ) -> list[results.SearchHit]:
        from openharness_daemon.catalog.content.grep import Target
        from openharness_daemon.catalog.content.search import Search

        def stretches_of(numbers: list[int]) -> list[Stretches | None]:
            ids = [rows[number].id for number in numbers]
            return list(map(self.locked(lambda: self._index.store.stretches(ids)).get, ids))

        one_more = wanted._replace(most=wanted.most + 1, sessions=page.stop or 0)
        search = Search(one_more, stretches_of, cancelled)

        def pick(selection: Selection) -> tuple[Presenter, list[Row], list[Target]]:
            presenter = selection.presenter
            presenter.running.under_way()  # now, or an agent may finish and go meanwhile
            rows = list(selection.rows())
            return presenter, rows, [target(presenter, *one) for one in enumerate(rows)]

        def target(presenter: Presenter, number: int, row: Row) -> Target:
            in_title = search.words_in(presenter.title_of(row))
            agent = presenter.agent_of(row)
            return Target(agent, row.path, row.session_id, row.size, in_title, number)

        with contextlib.closing(search):
            if query == Query(query.roots):
                search.prepare(*self.locked(self._index.store.files_and_bytes))
            presenter, rows, targets = self.ask(query, cancelled, pick)
            found = search.run(targets)[page]
        best = [rows[number] for number, _ in found]
        sessions = self.presented(lambda: [(row, presenter.session(row, display)) for row in best])
        return [
            {
                **session,
                "matches": [_match(session, match) for match in hit.matches[: wanted.most]],
                "moreMatches": len(hit.matches) > wanted.most,
            }
            for session, (_, hit) in zip(sessions, found, strict=True)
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
        def count(selection: Selection) -> Tally:
            homes = projects.homes(self._index, selection) if by == "project" else {}
            paths = {place.id: home for place, home in homes.items()}
            return tally(selection, by, zone, paths, session_id)

        # A call may count for a session of another project, which a fork here only copied.
        counted = self.ask(dataclasses.replace(query, everything=True), cancelled, count)
        return report(counted, by, cancelled)

    def spent(
        self, session_id: str, roots: RootNames, cancelled: Cancel = bool
    ) -> results.Spending:
        """One session's share of all usage, with its subagents'."""
        usage = self.usage(Query(roots), cancelled, "agent", None, session_id)
        if not usage["rows"]:  # its agent may have made calls and recorded none
            usage["total"]["costUsd"] = None
        return usage["total"]

    def find(self, session_id: str, roots: RootNames) -> Session | None:
        """The session with exactly this id."""

        def pick(selection: Selection) -> Session | None:
            row = selection.presenter.row_with_id(session_id)
            return selection.presenter.session(row) if row else None

        return self.ask(Query(roots), bool, pick)

    def files_written(self, session_id: str, roots: RootNames) -> list[str]:
        """The real paths that a session and its subagents edited."""

        def pick(selection: Selection) -> list[str]:
            row = selection.presenter.row_with_id(session_id)
            return sorted(selection.edits_with_subagents(row)) if row else []

        return self.ask(Query(roots), bool, pick)

    def edit_counts(self, project: str, roots: RootNames) -> dict[str, int]:
        """How many of the project's sessions edited each file, by its path in the project."""

        def count(selection: Selection) -> dict[str, int]:
            here, counts = selection.project, collections.Counter[str]()
            assert here
            for row in list(selection.rows()):
                paths = map(here.counterpart, selection.edits_with_subagents(row))
                counts.update({os.path.relpath(path, here.path) for path in paths if path})
            return {path: number for path, number in counts.items() if not path.startswith("../")}

        return self.ask(Query(roots, project), bool, count)

    def health(self, roots: RootNames) -> Health:
        """Waits for nothing, so that it can show the progress of the first index."""
        return self._index.locked(lambda: health(self._index, self._upkeep, roots))

    def warnings(self, roots: RootNames, search_path: str, wait: bool) -> list[str]:
        return format_warnings(self._index, roots, search_path, wait)

    def diagnose(self, roots: RootNames, cancelled: Cancel) -> list[results.FileProblem]:
        return self.ask(
            Query(roots),
            cancelled,
            lambda chosen: file_problems(self._index, chosen.presenter.roots),
        )

    def ask(self, query: Query, cancelled: Cancel, pick: Callable[[Selection], Answer]) -> Answer:
        return self._index.locked(lambda: pick(select(self._index, query, cancelled)))


def _only(prefix: str, selection: Selection) -> Row:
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


def _shown(row: Row, session: Session) -> Session:
    """For a table, add the place of the first prompt. It reads the file, so hold no lock."""
    if "shortId" in session and not session["title"] and row.first_prompt:
        session["firstPrompt"] = outline.first_prompt(session, row.first_prompt)
    return session
