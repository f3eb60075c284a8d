"""Adds up the tokens of a query's sessions. A call counts once, whichever files repeat it."""

import collections
import marshal
import math
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta, tzinfo

from openharness_agents.contract.calls import (
    KEY_BYTES,
    SLOT_SECONDS,
    Call,
    Sum,
    parts_of,
    sums_of,
)
from openharness_client.results import Grouping
from openharness_daemon.catalog.index.schema import Spender
from openharness_daemon.catalog.index.store import Store
from openharness_daemon.catalog.query.selection import Selection

DAY_SECONDS = 86400
UNKNOWN = "(unknown)"
PERIODS = ("day", "week", "month")

Tally = dict[tuple[str, str, int, int], list[int]]
"""Tokens by a row's key and by what sets their price: SKU, day in UTC, context size."""


def tally(
    selection: Selection,
    by: Grouping,
    zone: tzinfo | None,
    projects: Mapping[int, str],
    session_id: str | None,
    groups: Mapping[str, str] | None = None,
) -> Tally:
    """`projects` is by place. With `session_id`, only that session and its subagents count.

    With `groups`, only the main sessions that it names count, each under the key that it gives.
    """
    query, roots = selection.query, selection.presenter.roots
    spenders = selection.store.spenders(roots)
    repeats = _repeats(selection.store, spenders)
    by_id = {spender.session_id: spender for spender in spenders}
    agents = {root.id: root.agent.name for root in roots}
    is_timed = query.since > -math.inf or query.until < math.inf
    midnights = _Midnights(by, zone) if by in PERIODS else None
    branches = selection.store.branches() if by == "branch" else {}
    found: Tally = collections.defaultdict(lambda: [0] * 5)
    for spender in spenders:
        main, ids = (
            _lineage(spender, by_id) if spender.parent_id else (spender, [spender.session_id])
        )
        if (
            (query.agent and agents[main.root] != query.agent)
            or (session_id and session_id not in ids)
            or (groups is not None and ids[-1] not in groups)
            or (query.project and not _is_in_project(selection, main))
        ):
            continue
        key = ids[-1] if by == "session" else agents[main.root]
        if by == "project":
            key = projects.get(main.place, UNKNOWN)
        elif groups:
            key = groups[ids[-1]]
        sums, repeated = marshal.loads(spender.sums), repeats.get(spender.id)
        if is_timed or repeated:
            sums = _counted(selection, spender, sums, repeated or set())
        parts = [(key, sums)]
        if by == "branch":
            branch = branches.get(spender.id) or branches.get(main.id)
            parts = _by_branch(selection, spender, sums, repeated or set(), branch)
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


def _lineage(spender: Spender, by_id: Mapping[str, Spender]) -> tuple[Spender, list[str]]:
    """The main session that it counts toward, and the ids from its own up to that one's."""
    ids = [spender.session_id]
    while (parent := spender.parent_id) and parent not in ids:
        ids.append(parent)
        spender = by_id.get(parent, spender)
    return spender, ids


def _is_in_project(selection: Selection, spender: Spender) -> bool:
    presenter = selection.presenter
    return spender.place in presenter.matches and bool(
        presenter.match_of(selection.store.row_of(spender))
    )


def _counted(
    selection: Selection, spender: Spender, sums: Sequence[Sum], repeated: set[int]
) -> list[Sum]:
    """The sums in the query's period. Where only a part of one counts, the calls are added anew."""
    since, until = selection.query.since, selection.query.until
    slots = [one[0] for one in sums]
    if not (repeated or any(0 < end - at < SLOT_SECONDS for at in slots for end in (since, until))):
        return [one for one in sums if since <= one[0] < until]
    return sums_of(_calls(selection, spender, repeated))


def _calls(selection: Selection, spender: Spender, repeated: set[int]) -> list[Call]:
    since, until = selection.query.since, selection.query.until
    calls = zip(_keys(spender.keys), selection.store.calls_of(spender), strict=True)
    return [call for key, call in calls if key not in repeated and since <= (call[0] or 0) < until]


def _by_branch(
    selection: Selection,
    spender: Spender,
    sums: list[Sum],
    repeated: set[int],
    branches: tuple[str, bytes] | None,
) -> list[tuple[str, list[Sum]]]:
    """A call counts for the branch that was checked out when it was made."""
    if not branches or not (left := marshal.loads(branches[1])):
        return [(branches[0] if branches else UNKNOWN, sums)]
    calls = collections.defaultdict(list)
    for call in _calls(selection, spender, repeated):
        calls[branch_at(branches[0], left, call[0] or 0) or UNKNOWN].append(call)
    return [(branch, sums_of(own)) for branch, own in calls.items()]


def branch_at(latest: str | None, left: Sequence[tuple[float, str]], at: float) -> str | None:
    return next((branch for until, branch in left if at < until), latest)


def _repeats(store: Store, spenders: list[Spender]) -> dict[int, set[int]]:
    """For each file that repeats calls of an older one, their keys."""

    def age(spender: Spender) -> tuple[float, ...]:
        row = store.row_of(spender)
        return row.copied_calls, row.started or 0, len(spender.keys), spender.id

    seen: set[int] = set()
    repeats = {}
    for spender in sorted(_sharers(spenders), key=age):
        repeats[spender.id] = seen.intersection(_keys(spender.keys))
        seen.update(_keys(spender.keys))
    return repeats


def _sharers(spenders: list[Spender]) -> list[Spender]:
    """A fork or a copy begins with a call of its original, so only first calls are looked for.

    A set of all calls would take ten times the memory.
    """
    firsts = collections.Counter(_keys(b"".join([one.keys[:KEY_BYTES] for one in spenders])))
    shared = set(firsts).intersection(_keys(b"".join([one.keys[KEY_BYTES:] for one in spenders])))
    shared.update(key for key, count in firsts.items() if count > 1)
    return [one for one in spenders if shared and not shared.isdisjoint(_keys(one.keys))]


def _keys(packed: bytes) -> Sequence[int]:
    return memoryview(packed).cast("q")


class _Midnights(dict[int, tuple[float, str, str]]):
    """For the start of a day in UTC: the local midnight in it, with the periods on either side."""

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
        return day.isoformat()[: -3 if self._by == "month" else None]
