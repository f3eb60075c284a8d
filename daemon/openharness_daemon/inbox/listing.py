"""Puts the inbox together."""

import math

from openharness_client.results import REASONS, InboxRow
from openharness_daemon.catalog.catalog import Cancel
from openharness_daemon.catalog.query.present import Presenter
from openharness_daemon.catalog.query.selection import Query, Selection
from openharness_daemon.daemon import Daemon
from openharness_daemon.errors import Ambiguous, NotFound
from openharness_daemon.inbox import dismissals
from openharness_daemon.inbox.jobs import job_rows
from openharness_daemon.inbox.neighbours import Edit, running_edits, shared, uncommitted
from openharness_daemon.inbox.sessions import add_first_prompts, overlap_rows, session_rows
from openharness_daemon.runner.job.store import JobStore


def rows(
    daemon: Daemon, query: Query, ended_since: float, display: bool, cancelled: Cancel
) -> list[InboxRow]:
    """Return the inbox: the most urgent reason first, and for each reason the newest first."""
    dismissed = dismissals.dismissed(daemon.userdata)
    found = _all_rows(daemon, query, ended_since, display, cancelled)
    found = [row for row in found if not (dismissed and dismissals.key_of(row) in dismissed)]
    found.sort(key=lambda row: row["at"], reverse=True)
    return sorted(found, key=lambda row: REASONS.index(row["reason"]))


def dismiss(daemon: Daemon, query: Query, prefix: str, cancelled: Cancel) -> list[InboxRow]:
    by_id: dict[str, list[InboxRow]] = {}
    for row in _all_rows(daemon, query, math.inf, False, cancelled):
        if (name := dismissals.id_of(row)).lower().startswith(prefix.lower()):
            by_id.setdefault(name, []).append(row)
    if not by_id:
        raise NotFound(f"nothing in the inbox has an id that starts with {prefix!r}")
    if len(by_id) > 1 and prefix not in by_id:
        raise Ambiguous(f"{prefix!r} starts {len(by_id)} ids in the inbox; give more of it")
    chosen = by_id.get(prefix) or by_id.popitem()[1]
    dismissals.dismiss(daemon.userdata, chosen)
    return chosen


def _all_rows(
    daemon: Daemon, query: Query, ended_since: float, display: bool, cancelled: Cancel
) -> list[InboxRow]:
    jobs = JobStore(daemon.userdata).held_or_ended_since(min(query.since, ended_since))

    def pick(selection: Selection) -> tuple[Presenter, list[InboxRow], list[Edit]]:
        here = selection.project
        own = (job for job in jobs if not here or here.relation(here.canonical(job["project"])))
        found = session_rows(selection, ended_since, display)
        found += job_rows(own, query.since, ended_since)
        edits = shared(running_edits(selection, display))
        return (
            selection.presenter,
            found,
            [one for one in edits if not here or here.holds(one.file)],
        )

    presenter, found, edits = daemon.catalog.ask(query, cancelled, pick)
    found += overlap_rows(shared(uncommitted(edits, cancelled)))
    if display:
        sessions = [row["session"] for row in found if row["session"]]
        add_first_prompts(daemon.catalog, presenter, sessions)
    return found
