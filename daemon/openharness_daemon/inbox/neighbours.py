"""Finds the sessions that share a working tree or a file, for the inbox and the notes."""

import collections
import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from openharness_agents.contract.reading.state import UNDER_WAY, UNFINISHED
from openharness_client.results import Session
from openharness_daemon.catalog.catalog import Cancel, Catalog
from openharness_daemon.catalog.index.index import RootNames
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.projects import repos
from openharness_daemon.catalog.projects.canonical import Canonical, is_within
from openharness_daemon.catalog.query.present import Presenter
from openharness_daemon.catalog.query.selection import Query, Selection
from openharness_daemon.git.history import last_commit_times

UNFINISHED_SECONDS = 86400


class Edit(NamedTuple):
    """The last edit of one file by a running session or by its subagents."""

    session: Session
    thread: str
    file: str
    at: int


def in_working_tree(
    catalog: Catalog, roots: RootNames, directory: str, session_id: str, cancelled: Cancel
) -> list[Session]:
    """Return the other threads' sessions that work in this tree, or lately stopped unfinished."""

    def pick(selection: Selection) -> list[Session]:
        presenter, canonical = selection.presenter, Canonical()
        tree, thread = _working_tree(directory, canonical), thread_of(presenter, session_id)
        return [
            presenter.session(row)
            for row in list(selection.rows())
            if (state := presenter.state_of(row)) in (*UNDER_WAY, *UNFINISHED)
            and not (row.archived or presenter.job_of(row))
            and _working_tree(presenter.present_directory_of(row) or "/", canonical) == tree
            and thread_of(presenter, row.session_id) != thread
            and (state in UNDER_WAY or not was_continued(presenter, row))
        ]

    query = Query(roots, directory, since=time.time() - UNFINISHED_SECONDS, is_hint=True)
    return catalog.ask(query, cancelled, pick)


def edits_by_others(
    catalog: Catalog, roots: RootNames, files: Iterable[str], session_id: str, cancelled: Cancel
) -> list[Edit]:
    """Return other running threads' edits of these files, committed or not, newest first."""
    wanted = set(map(Canonical(), files))

    def pick(selection: Selection) -> list[Edit]:
        thread = thread_of(selection.presenter, session_id)
        edits = running_edits(selection)
        return [edit for edit in edits if edit.file in wanted and edit.thread != thread]

    if not wanted:
        return []
    query = Query(roots, os.path.dirname(min(wanted)), subagents=True, is_hint=True)
    return sorted(catalog.ask(query, cancelled, pick), key=lambda edit: -edit.at)


def running_edits(selection: Selection, display: bool = False) -> list[Edit]:
    """Return the edits of the sessions that an agent has open now, in any project."""
    presenter, canonical = selection.presenter, Canonical()
    edits: list[Edit] = []
    for main in presenter.running.open_sessions(selection.rows()):
        cwd = canonical(presenter.cwd_of(main) or "/")
        latest: dict[str, int] = {}
        family = [main]
        for row in family:
            children = selection.store.children(presenter.roots, row.session_id)
            family += [child for child in children if child not in family]
            for path, times in selection.store.edit_times(row):
                file = canonical(os.path.join(cwd, path))
                latest[file] = max([latest.get(file, 0), *times])
        if latest:
            session = presenter.session(main, display)
            thread = thread_of(presenter, main.session_id)
            edits += [Edit(session, thread, file, at) for file, at in latest.items() if at]
    return edits


def shared(edits: list[Edit]) -> list[Edit]:
    """Return the edits of the files that more than one thread has edited."""
    threads = collections.Counter(file for file, _ in {(one.file, one.thread) for one in edits})
    return [edit for edit in edits if threads[edit.file] > 1]


def uncommitted(edits: list[Edit], cancelled: Cancel) -> list[Edit]:
    """Return the edits made after their file's last commit. This runs git, so hold no lock."""
    canonical, by_top, found = Canonical(), collections.defaultdict(list), []
    for edit in edits:
        cwd = canonical(edit.session["cwd"] or "/")
        if checkout := repos.checkout_around(os.path.dirname(edit.file), canonical):
            by_top[checkout.top].append(edit)
        elif is_within(edit.file, cwd) and not repos.is_home_or_root(cwd, canonical):
            found.append(edit)
    for top, some in by_top.items():
        since = min(edit.at for edit in some)
        committed = last_commit_times(top, {edit.file for edit in some}, since, cancelled)
        found += [edit for edit in some if edit.at > committed.get(edit.file, 0)]
    return found


def lineage(presenter: Presenter, session_id: str) -> tuple[str, list[Row]]:
    """Return the thread's id, and the rows from this session back to the thread's first.

    A *thread* is a session with its subagents and those that continue it, or a job's teammates.
    Its id is that of its first session, or of the job.
    """
    rows: list[Row] = []
    while (row := presenter.row_with_id(session_id)) and row not in rows:
        rows.append(row)
        earlier = presenter.job_of(row) or row.parent_id or presenter.predecessor_of(row)
        session_id = earlier or session_id
    return session_id, rows


def thread_of(presenter: Presenter, session_id: str) -> str:
    return lineage(presenter, session_id)[0]


def was_continued(presenter: Presenter, row: Row) -> bool:
    """Tell whether another session took over, and the user has not returned to this one."""
    return any(later.updated >= row.updated for later in presenter.successors(row))


def _working_tree(directory: str, canonical: Canonical) -> str:
    checkout = repos.checkout_around(canonical(directory), canonical)
    return checkout.top if checkout else canonical(directory)
