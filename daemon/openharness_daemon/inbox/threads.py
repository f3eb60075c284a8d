"""Gathers a project's sessions into threads. `ohctl recap` reads their text itself."""

import collections
import dataclasses
import math
from collections.abc import Callable, Iterable

from openharness_client.results import InboxRow, Thread
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.projects import repos
from openharness_daemon.catalog.projects.canonical import Canonical
from openharness_daemon.catalog.query.present import Presenter
from openharness_daemon.catalog.query.selection import Query, Selection
from openharness_daemon.catalog.usage.report import report
from openharness_daemon.catalog.usage.totals import Totals, add_up, branch_at
from openharness_daemon.daemon import Daemon
from openharness_daemon.inbox import dismissals
from openharness_daemon.inbox.jobs import job_rows, summary
from openharness_daemon.inbox.neighbours import lineage
from openharness_daemon.inbox.sessions import add_first_prompts, session_rows
from openharness_daemon.runner.job.store import JobStore

SHORTEST_HASH = 7


def threads(daemon: Daemon, query: Query, cancelled: Callable[[], bool]) -> list[Thread]:
    """Return the threads that were active in the period, newest first, each from its beginning."""
    dismissed = dismissals.dismissed(daemon.userdata)

    def pick(selection: Selection) -> tuple[Presenter, dict[str, Thread], Totals]:
        presenter = selection.presenter
        members: dict[str, set[Row]] = collections.defaultdict(set)
        for row in list(selection.rows()):
            name, rows = lineage(presenter, row.session_id)
            members[name].update(rows)
        jobs = {job["id"]: job for job in JobStore(daemon.userdata).with_ids(members)}
        open_rows = [
            *session_rows(selection, math.inf, False),
            *job_rows(jobs.values(), -math.inf, math.inf),
        ]
        inbox = {
            dismissals.id_of(one): one
            for one in open_rows
            if dismissals.key_of(one) not in dismissed
        }
        found = {name: _thread(selection, name, rows, inbox) for name, rows in members.items()}
        for name, job in jobs.items():
            found[name]["job"] = summary(job)
        return presenter, found, _totals(selection, members)

    presenter, found, counted = daemon.catalog.ask(query, cancelled, pick)
    add_first_prompts(daemon.catalog, presenter, [one["sessions"][0] for one in found.values()])
    for spent in report(counted, "session", cancelled)["rows"]:
        found[spent["key"]]["costUsd"] = spent["costUsd"]
    _drop_foreign_commits(found.values())
    return list(found.values())


def _drop_foreign_commits(threads: Iterable[Thread]) -> None:
    """Remove the commits that were made in other repositories. This runs git, so hold no lock."""
    canonical, by_repository = Canonical(), collections.defaultdict(list)
    for thread in (one for one in threads if one["commits"]):
        directory = canonical(thread["sessions"][-1]["cwd"] or "/")
        if checkout := repos.checkout_around(directory, canonical):
            by_repository[checkout.repository].append(thread)
    for repository, some in by_repository.items():
        held = repos.commits_among(
            repository, [one for thread in some for one in thread["commits"]]
        )
        if held is not None:
            starts = {whole[:SHORTEST_HASH] for whole in held}
            for thread in some:
                thread["commits"] = [c for c in thread["commits"] if c[:SHORTEST_HASH] in starts]


def _thread(selection: Selection, name: str, rows: set[Row], inbox: dict[str, InboxRow]) -> Thread:
    ordered = sorted(rows, key=lambda row: (row.updated, row.id))
    commits = [(row, one) for row in ordered for one in selection.store.commits_of(row)]
    # Work often ends back on the main branch, so its last commit or edit tells where it was done.
    changes = [(commit.at, row) for row, commit in commits] or [
        (times[-1], row) for row in ordered for _, times in selection.store.edit_times(row) if times
    ]
    at, last = max(changes, key=lambda change: change[0], default=(math.inf, ordered[-1]))
    branch = branch_at(last.git_branch, last.branches_left, at + 1)
    names = (name, *(row.session_id for row in ordered))
    open_rows = [inbox[one] for one in names if one in inbox]
    return {
        "sessions": [selection.presenter.session(row, True) for row in ordered],
        "job": None,
        "branch": branch or next(filter(None, (row.git_branch for row in ordered[::-1])), None),
        "reason": open_rows[-1]["reason"] if open_rows else None,
        "filesEdited": len(set[str]().union(*map(selection.edits_with_subagents, ordered))),
        "commits": list(dict.fromkeys(commit.id for _, commit in commits)),
        "costUsd": None,
    }


def _totals(selection: Selection, members: dict[str, set[Row]]) -> Totals:
    """Add up all that each thread has spent, also before the period."""
    all_time = dataclasses.replace(selection, query=Query(selection.query.roots))
    threads = {row.session_id: name for name, rows in members.items() for row in rows}
    return add_up(all_time, "session", None, {}, groups=threads)
