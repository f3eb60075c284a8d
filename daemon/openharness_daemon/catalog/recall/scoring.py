"""Scores the rows of an FTS5 table by BM25, with a bonus for each two words close together."""

import collections
import math
from collections.abc import Iterator
from typing import Any

import apsw

COLUMNS = {"title": 4.0, "user": 3.0, "rest": 1.0}
"""A word's weight in each column. A title and the user's words tell best what a turn is about."""
# Two words count as close up to this distance, in words.
NEAR = 7
# These are BM25's k1 and b.
SATURATION, LENGTH_SHARE = 1.5, 0.6

_WEIGHTS = list(COLUMNS.values())


def by_bm25(db: apsw.Connection, phrases: list[str]) -> Iterator[int]:
    """The rows that hold any phrase, in the order of SQLite's own BM25, which is quick."""
    order = f"bm25(texts, {', '.join(map(str, _WEIGHTS))})"
    rows = db.execute(f"SELECT rowid FROM texts(?) ORDER BY {order}", (" OR ".join(phrases),))
    return (row for (row,) in rows)


def scores(db: apsw.Connection, phrases: list[str], rows: list[int]) -> dict[int, float]:
    """The full scores. They need each word's position, which is too slow for many rows."""
    row_counts = [db.execute("SELECT count(*) FROM texts(?)", (one,)).get for one in phrases]
    # The plus sign keeps SQLite from running the full-text query once for each row.
    scored = db.execute(
        f"SELECT rowid, score(texts{', ?' * len(row_counts)}) FROM texts(?)"
        " WHERE +rowid IN (SELECT value FROM json_each(?))",
        (*row_counts, " OR ".join(phrases), str(rows)),
    )
    return dict(scored)


def prepare(db: apsw.Connection) -> None:
    db.register_fts5_function("score", _score)


def _score(row: apsw.FTS5ExtensionApi, *row_counts: Any) -> float:
    """`row_counts` tells how many rows hold each phrase."""
    # Unlike SQLite's IDF, this one stays above zero, which matters in a project of a few turns.
    idf = [math.log((row.row_count + 1) / (count + 0.5)) for count in row_counts]
    counts: dict[frozenset[int], float] = collections.defaultdict(float)
    """How often each phrase occurs in the row, and how often each pair occurs close together."""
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
        # The window holds the phrase itself too, and that set of one counts its occurrences.
        for other in {one[2] for one in window}:
            counts[frozenset((phrase, other))] += _WEIGHTS[column]
    length = row.column_size() * row.row_count / row.column_total_size()
    saturation = SATURATION * (1 - LENGTH_SHARE + LENGTH_SHARE * length)
    return sum(
        idf[phrase] * count / (count + saturation)
        for phrases, count in counts.items()
        for phrase in phrases
    )
