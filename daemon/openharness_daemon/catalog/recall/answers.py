"""The sessions and turns that answer a question."""

import functools
from collections.abc import Callable
from typing import cast

from openharness_agents.parsing.records import Ranges
from openharness_client.handoff.words import terms_of
from openharness_client.results import RecalledSession, RecalledTurn
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.content.outline import pointer_into
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.query.selection import Query, Selection
from openharness_daemon.catalog.recall import ranking
from openharness_daemon.catalog.recall.pool import IndexWorker, Versions, WorkerPool
from openharness_daemon.catalog.recall.turns import SessionToIndex
from openharness_daemon.errors import InvalidParams


@functools.cache
def _pool(catalog: Catalog) -> WorkerPool:
    return WorkerPool(catalog.give_memory_back)


def recall(
    catalog: Catalog,
    question: str,
    query: Query,
    limit: int,
    display: bool,
    cancelled: Callable[[], bool],
) -> list[RecalledSession]:
    if not (terms := terms_of(question)):
        raise InvalidParams("question: it holds no word; `ohctl search` finds punctuation")

    with _pool(catalog).borrow(query, cancelled) as indexer:
        selection = _update_index(indexer, catalog, query, cancelled)
        found = indexer.worker.run(ranking.rank, terms, limit)
        is_whole = indexer.is_whole

    row_ids = list(dict.fromkeys(one.session for one in found))
    listed = catalog.sessions_with_ids(selection, row_ids, display)
    sessions = cast(dict[int, RecalledSession], listed)
    found = [one for one in found if one.session in sessions]  # A file may have gone meanwhile.
    for one in found:
        session = sessions[one.session]
        session.setdefault("turns", []).append(_turn(session, one, display))
        if not is_whole:
            session["olderLeftOut"] = True
    return list(sessions.values())


def _update_index(
    indexer: IndexWorker, catalog: Catalog, query: Query, cancelled: Callable[[], bool]
) -> Selection:
    def pick(selection: Selection) -> tuple[Selection, object, Versions | None]:
        presenter, store = selection.presenter, selection.store
        # The processes are listed before the slow indexing. An agent that exits meanwhile would
        # otherwise make its session seem interrupted.
        presenter.running.under_way()
        titles = [dict(root.titles) for root in presenter.roots]
        basis = (query, store.version, presenter.matches, titles)
        # A filter by state also depends on the processes, which are no part of the basis.
        if basis == indexer.basis and not query.state:
            return selection, basis, None
        rows.clear()  # The catalog may call this function again.
        rows.update((row.id, row) for row in selection.rows())
        signatures = store.signatures(rows)
        versions = {key: (signatures[key], presenter.title_of(row)) for key, row in rows.items()}
        return selection, basis, versions

    def describe(keys: list[int]) -> list[SessionToIndex]:
        ranges = catalog.locked(lambda: selection.store.ranges(keys))
        return [to_index(rows[key], ranges.get(key)) for key in keys]

    def to_index(row: Row, ranges: Ranges | None) -> SessionToIndex:
        agent, title = selection.presenter.agent_of(row), selection.presenter.title_of(row) or ""
        inherits = bool(row.history_id or row.subagent or row.link == "fork")
        return SessionToIndex(row.id, agent, row.path, title, inherits, ranges)

    rows: dict[int, Row] = {}
    selection, basis, versions = catalog.ask(query, cancelled, pick)
    if versions is not None:
        indexer.update(versions, basis, describe, cancelled)
    return selection


def _turn(session: RecalledSession, found: ranking.Recalled, display: bool) -> RecalledTurn:
    passage = pointer_into(session, *found.passage)
    turn: RecalledTurn = {
        "turn": found.turn,
        "line": passage["line"],
        "score": round(found.score, 2),
    }
    if "inFile" in passage:
        turn["inFile"] = passage["inFile"]
    if display:
        turn["passage"], turn["ending"] = passage, pointer_into(session, *found.ending)
        if found.prompt:
            turn["prompt"] = pointer_into(session, *found.prompt)
    return turn
