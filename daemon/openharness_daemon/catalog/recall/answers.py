"""The sessions and turns that answer a question."""

from collections.abc import Callable
from typing import cast

from openharness_agents.sources.dialogue import Stretches
from openharness_client.handoff.words import terms_of
from openharness_client.results import RecalledSession, RecalledTurn
from openharness_daemon.catalog.catalog import Catalog
from openharness_daemon.catalog.content.outline import pointer_into
from openharness_daemon.catalog.index.schema import Row
from openharness_daemon.catalog.query.selection import Query, Selection
from openharness_daemon.catalog.recall import ranking
from openharness_daemon.catalog.recall.library import Libraries, Versions
from openharness_daemon.catalog.recall.turns import Wanted
from openharness_daemon.errors import InvalidParams

_libraries = Libraries()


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

    def pick(selection: Selection) -> tuple[Selection, dict[int, Row], Versions]:
        selection.presenter.running.under_way()  # now, or an agent may finish and go meanwhile
        rows = {row.id: row for row in selection.rows()}
        signatures, title_of = selection.store.signatures(rows), selection.presenter.title_of
        return selection, rows, {key: (signatures[key], title_of(row)) for key, row in rows.items()}

    def describe(keys: list[int]) -> list[Wanted]:
        stretches = catalog.locked(lambda: selection.store.stretches(keys))
        return [wanted(rows[key], stretches.get(key)) for key in keys]

    def wanted(row: Row, stretches: Stretches | None) -> Wanted:
        agent, title = presenter.agent_of(row), presenter.title_of(row) or ""
        inherits = bool(row.history_id or row.subagent or row.link == "fork")
        return Wanted(row.id, agent, row.path, title, inherits, stretches)

    with _libraries.lend(query, cancelled) as library:
        selection, rows, versions = catalog.ask(query, cancelled, pick)
        presenter = selection.presenter
        is_whole = library.update(versions, describe, cancelled)
        found = library.worker.run(ranking.rank, terms, limit)
    keys = list(dict.fromkeys(one.session for one in found))
    shown = catalog.presented(
        lambda: [(rows[k], presenter.session(rows[k], display)) for k in keys]
    )
    sessions = cast(dict[int, RecalledSession], dict(zip(keys, shown, strict=True)))
    for one in found:
        session = sessions[one.session]
        session.setdefault("turns", []).append(_turn(session, one, display))
        if not is_whole:
            session["olderLeftOut"] = True
    return list(sessions.values())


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
