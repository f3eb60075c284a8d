"""Scores the rows of an FTS5 table: BM25, and as much again for each two words close together."""

import collections
import math
from collections.abc import Iterator
from typing import Any

import apsw

COLUMNS = {"title": 4.0, "user": 3.0, "rest": 1.0}
"""What a word counts for in each."""
# The greatest distance, in words, at which two words count as close.
NEAR = 7
# BM25's k1 and b.
SATURATION, LENGTH_SHARE = 1.5, 0.6

_WEIGHTS = list(COLUMNS.values())


def likeliest(db: apsw.Connection, phrases: list[str]) -> Iterator[int]:
    """The rows that hold any phrase, in the order of SQLite's own BM25, which is quick."""
    order = f"bm25(texts, {', '.join(map(str, _WEIGHTS))})"
    rows = db.execute(f"SELECT rowid FROM texts(?) ORDER BY {order}", (" OR ".join(phrases),))
    return (row for (row,) in rows)


def scores(db: apsw.Connection, phrases: list[str], rows: list[int]) -> dict[int, float]:
    """Looks at the position of each word, so it is for a few rows only."""
    holders = [db.execute("SELECT count(*) FROM texts(?)", (one,)).get for one in phrases]
    scored = db.execute(
        f"SELECT rowid, score(texts{', ?' * len(holders)}) FROM texts(?)"
        " WHERE +rowid IN (SELECT value FROM json_each(?))",
        (*holders, " OR ".join(phrases), str(rows)),
    )
    return dict(scored)


def prepare(db: apsw.Connection) -> None:
    db.register_fts5_function("score", _score)


def _score(row: apsw.FTS5ExtensionApi, *holders: Any) -> float:
    """`holders` tells how many rows hold each phrase."""
    # Unlike SQLite's, this stays above zero, which matters in a project of a few turns.
    rarity = [math.log((row.row_count + 1) / (count + 0.5)) for count in holders]
    counts: dict[frozenset[int], float] = collections.defaultdict(float)
    """How often each phrase stands in the row, and each two stand close."""
    places = sorted(
        (column, offset, phrase)
        for phrase in range(row.phrase_count)
        for column, offsets in enumerate(row.phrase_locations(phrase))
        for offset in offsets
    )
    window: list[tuple[int, int, int]] = []
    for place in places:
        column, offset, phrase = place
        window = [*(one for one in window if one >= (column, offset - NEAR)), place]
        for other in {one[2] for one in window}:
            counts[frozenset((phrase, other))] += _WEIGHTS[column]
    length = row.column_size() * row.row_count / row.column_total_size()
    half = SATURATION * (1 - LENGTH_SHARE + LENGTH_SHARE * length)
    return sum(
        rarity[phrase] * count / (count + half)
        for phrases, count in counts.items()
        for phrase in phrases
    )
