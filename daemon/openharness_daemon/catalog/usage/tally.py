"""Adds up the tokens of a query's sessions. A call counts once, whichever files repeat it."""

import collections
import functools
import marshal
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta, tzinfo

from openharness_agents.contract.calls import KEY_BYTES, Sum, Tokens, slot_of, sums_of
from openharness_client.results import Grouping
from openharness_daemon.catalog.index.store import Spender
from openharness_daemon.catalog.query.selection import Selection

DAY_SECONDS = 86400
PERIODS = ("day", "week", "month")

Tally = dict[tuple[str, str, int, int], list[Tokens]]
"""By the row's key and what sets the price: the model, the day in UTC and the context's size."""


def tally(
    selection: Selection,
    by: Grouping,
    zone: tzinfo | None,
    projects: Mapping[int, str],
    session_id: str | None,
) -> Tally:
    """`projects` is by place. With `session_id`, only that session and its subagents count."""
    query, presenter = selection.query, selection.presenter
    spenders = selection.store.spenders(presenter.roots)
    repeats = _repeats(spenders)
    agents = {root.id: root.agent.name for root in presenter.roots}
    by_id = {spender.session_id: spender for spender in spenders}
    period_of = _periods(by, zone) if by in PERIODS else None
    found: Tally = collections.defaultdict(list)
    for spender in spenders:
        main, ids = _lineage(spender, by_id)
        match = presenter.matches.get(main.place)
        if (
            (query.agent and agents[main.root] != query.agent)
            or (query.project and not (match and match.covers(main.started or 0)))
            or (session_id and session_id not in ids)
        ):
            continue
        if by == "project":
            owner = projects.get(main.place, "(unknown)")
        else:
            owner = agents[main.root] if by == "agent" else ids[-1]
        for slot, model, size, tokens in _sums(selection, spender, repeats.get(spender.id)):
            key = period_of(slot) if period_of else model if by == "model" else owner
            found[key, model, slot - slot % DAY_SECONDS, size].append(tokens)
    return found


def _lineage(spender: Spender, by_id: Mapping[str, Spender]) -> tuple[Spender, list[str]]:
    """The main session that it counts toward, and the ids from its own up to that one's."""
    ids = [spender.session_id]
    while (parent := spender.parent_id) and parent not in ids:
        ids.append(parent)
        spender = by_id.get(parent, spender)
    return spender, ids


def _sums(selection: Selection, spender: Spender, repeated: set[int] | None) -> Sequence[Sum]:
    """The stored sums, unless only some of the calls in one of them count."""
    since, until = selection.query.since, selection.query.until
    sums: Sequence[Sum] = marshal.loads(spender.sums)
    if not repeated:
        if since == -math.inf and until == math.inf:
            return sums
        cut = [
            slot_of(edge)
            for edge in (since, until)
            if abs(edge) < math.inf and edge != slot_of(edge)
        ]
        if not any(one[0] in cut for one in sums):
            return [one for one in sums if since <= one[0] < until]
    calls = zip(_keys(spender), selection.store.calls_of(spender), strict=True)
    own = (call for key, call in calls if not repeated or key not in repeated)
    return sums_of(call for call in own if since <= (call[0] or 0) < until)


def _repeats(spenders: list[Spender]) -> dict[int, set[int]]:
    """For each file that repeats calls of an older one, their keys."""
    seen: set[int] = set()
    repeats = {}
    for spender in sorted(_sharers(spenders), key=_age):
        repeats[spender.id] = seen.intersection(_keys(spender))
        seen.update(_keys(spender))
    return repeats


def _sharers(spenders: list[Spender]) -> Iterator[Spender]:
    """A fork or a copy begins with a call of its original, so only first calls are looked for.

    A set of all calls would take ten times the memory.
    """
    keys = list(map(_keys, spenders))
    firsts = collections.Counter(one[0] for one in keys)
    shared = {key for key, count in firsts.items() if count > 1}
    sought = set(firsts)
    within = [sought.intersection(one[1:]) for one in keys]
    shared.update(*within)
    return (
        one
        for one, own, hits in zip(spenders, keys, within, strict=True)
        if hits or own[0] in shared
    )


def _age(spender: Spender) -> tuple[float, ...]:
    return spender.copied_calls, spender.started or 0, len(spender.keys) // KEY_BYTES, spender.id


def _keys(spender: Spender) -> Sequence[int]:
    return memoryview(spender.keys).cast("q")


def _periods(by: Grouping, zone: tzinfo | None) -> Callable[[int], str]:
    @functools.cache
    def period_of(moment: int) -> str:
        day = datetime.fromtimestamp(moment, zone).date()
        if by == "week":
            day -= timedelta(days=day.weekday())
        return day.isoformat()[: -3 if by == "month" else None]

    return period_of
