"""Adds up the tokens of a query's sessions. A call counts once, whichever files repeat it."""

import collections
import marshal
import math
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta, tzinfo

from openharness_agents.contract.reading.model_calls import (
    SLOT_SECONDS,
    ModelCall,
    Sum,
    parts_of,
    sums_of,
)
from openharness_client.results import Grouping
from openharness_daemon.catalog.index.schema import SessionUsage
from openharness_daemon.catalog.query.selection import Selection
from openharness_daemon.catalog.usage.repeats import call_keys, repeated_calls

DAY_SECONDS = 86400
UNKNOWN = "(unknown)"
PERIODS = ("day", "week", "month")

Totals = dict[tuple[str, str, int, int], list[int]]
"""Tokens, by a row's key and by what sets their price: SKU, UTC day and context size."""


def add_up(
    selection: Selection,
    by: Grouping,
    zone: tzinfo | None,
    projects: Mapping[int, str],
    session_id: str | None = None,
    groups: Mapping[str, str] | None = None,
) -> Totals:
    """Add up the selected sessions' tokens. Those of a subagent count for its main session.

    `projects` has the project of each launch directory, by id. With `session_id`, only that session
    and its subagents count. With `groups`, only the main sessions that it names count, each under
    the key that it gives.
    """
    query, roots = selection.query, selection.presenter.roots
    usages = selection.store.session_usage(roots)
    repeats = repeated_calls(selection.store, usages)
    parent_ids = {usage.parent_id for usage in usages}
    parents = {usage.session_id: usage for usage in usages if usage.session_id in parent_ids}
    agents = {root.id: root.agent.name for root in roots}
    is_timed = query.since > -math.inf or query.until < math.inf
    midnights = _Midnights(by, zone) if by in PERIODS else None
    branches = selection.store.branches() if by == "branch" else {}
    found: Totals = collections.defaultdict(lambda: [0] * 5)
    for usage in usages:
        main, ids = _ancestry(usage, parents) if usage.parent_id else (usage, [usage.session_id])
        if (
            (query.agent and agents[main.root] != query.agent)
            or (session_id and session_id not in ids)
            or (groups is not None and ids[-1] not in groups)
            or (query.project and not _is_in_project(selection, main))
        ):
            continue
        key = ids[-1] if by == "session" else agents[main.root]
        if by == "project":
            key = projects.get(main.workdir, UNKNOWN)
        elif groups:
            key = groups[ids[-1]]
        sums, repeated = marshal.loads(usage.sums), repeats.get(usage.id)
        if is_timed or repeated:
            sums = _sums_that_count(selection, usage, sums, repeated or set())
        parts = [(key, sums)]
        if by == "branch":
            branch = branches.get(usage.id) or branches.get(main.id)
            parts = _by_branch(selection, usage, sums, repeated or set(), branch)
        for key, sums in parts:
            for slot, sku, size, (given, output, read, written, for_long) in sums:
                day = slot - slot % DAY_SECONDS
                if midnights is not None:
                    midnight, before, after = midnights[day]
                    key = before if slot < midnight else after
                elif by == "model":
                    key = parts_of(sku)[0]
                tokens = found[key, sku, day, size]
                tokens[0] += given
                tokens[1] += output
                tokens[2] += read
                tokens[3] += written
                tokens[4] += for_long
    return found


def _ancestry(
    usage: SessionUsage, parents: Mapping[str, SessionUsage]
) -> tuple[SessionUsage, list[str]]:
    """Return a subagent's main session, and the ids from its own up to that session's."""
    ids = [usage.session_id]
    while (parent := usage.parent_id) and parent not in ids:
        ids.append(parent)
        usage = parents.get(parent, usage)
    return usage, ids


def _is_in_project(selection: Selection, usage: SessionUsage) -> bool:
    presenter = selection.presenter
    return usage.workdir in presenter.matches and bool(
        presenter.match_of(selection.store.row_of(usage))
    )


def _sums_that_count(
    selection: Selection, usage: SessionUsage, sums: Sequence[Sum], repeated: set[int]
) -> list[Sum]:
    """Return the sums in the query's period. If only a part of a sum counts, add the calls anew."""
    since, until = selection.query.since, selection.query.until
    cuts_a_slot = any(0 < end - slot < SLOT_SECONDS for slot, *_ in sums for end in (since, until))
    if repeated or cuts_a_slot:
        return sums_of(_calls_that_count(selection, usage, repeated))
    return [one for one in sums if since <= one[0] < until]


def _calls_that_count(
    selection: Selection, usage: SessionUsage, repeated: set[int]
) -> list[ModelCall]:
    since, until = selection.query.since, selection.query.until
    calls = zip(call_keys(usage.keys), selection.store.calls_of(usage), strict=True)
    return [call for key, call in calls if key not in repeated and since <= (call[0] or 0) < until]


def _by_branch(
    selection: Selection,
    usage: SessionUsage,
    sums: list[Sum],
    repeated: set[int],
    branches: tuple[str, bytes] | None,
) -> list[tuple[str, list[Sum]]]:
    """Split the sums by the branch that was checked out when each call was made."""
    if not branches:
        return [(UNKNOWN, sums)]
    latest, left = branches[0], marshal.loads(branches[1])
    if not left:
        return [(latest, sums)]
    calls = collections.defaultdict(list)
    for call in _calls_that_count(selection, usage, repeated):
        calls[branch_at(latest, left, call[0] or 0) or UNKNOWN].append(call)
    return [(branch, sums_of(own)) for branch, own in calls.items()]


def branch_at(latest: str | None, left: Sequence[tuple[float, str]], at: float) -> str | None:
    """Return the branch at a time. `left` has the earlier branches, with when each was left."""
    return next((branch for until, branch in left if at < until), latest)


class _Midnights(dict[int, tuple[float, str, str]]):
    """Maps the start of a UTC day to the local midnight in it, and the periods on either side."""

    def __init__(self, by: Grouping, zone: tzinfo | None) -> None:
        self._by, self._zone = by, zone

    def __missing__(self, start: int) -> tuple[float, str, str]:
        day = datetime.fromtimestamp(start + DAY_SECONDS - 1, self._zone).date()
        midnight = datetime.combine(day, time(), self._zone).timestamp()
        self[start] = (midnight, self._period(day - timedelta(days=1)), self._period(day))
        return self[start]

    def _period(self, day: date) -> str:
        if self._by == "week":
            day -= timedelta(days=day.weekday())
        return f"{day.year:04}-{day.month:02}" if self._by == "month" else day.isoformat()
