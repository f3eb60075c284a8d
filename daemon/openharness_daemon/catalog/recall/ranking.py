"""The index of turns, and their ranking for a question. It lives in a worker's memory."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.reading.source import batch_of
from openharness_agents.parsing.records import Locked
from openharness_client.handoff import words
from openharness_daemon.catalog.recall import scoring
from openharness_daemon.catalog.recall.turns import Location, SessionToIndex, Turn, turns_of

# Only this much of a prompt counts as the user's own words, since the rest was probably pasted.
USER_CHARACTERS = 600
TURNS_PER_SESSION = 2
# BM25 picks this many candidates beyond the limit, and only those get the slower, full score.
CANDIDATES, CANDIDATES_PER_SESSION = 80, 10

Sizes = dict[int, int | None]
"""The characters that each session took, or None if it could not be read for now."""


class Recalled(NamedTuple):
    session: int
    turn: int
    score: float
    passage: Location
    prompt: Location | None
    ending: Location


class _Index:
    def __init__(self) -> None:
        self._words = words.Index(*scoring.COLUMNS)
        self._db = self._words.db
        scoring.prepare(self._db)
        self._turns: dict[int, tuple[int, Turn]] = {}
        """The session and the turn in each row of the table."""
        self._rows: dict[int, range] = {}
        self._inheriting: set[int] = set()
        """The sessions that may begin with another session's turns."""
        self._next_row = 0

    def add(self, sessions: list[SessionToIndex], room: int) -> Sizes:
        sizes: Sizes = {}
        with self._db, batch_of(AGENTS[name].source for name in {one.agent for one in sessions}):
            for session in sessions:
                try:
                    turns = turns_of(session)
                except (OSError, Locked):
                    sizes[session.id] = None
                    continue
                except Exception:  # One odd file must not fail every question.
                    turns = []
                self._rows[session.id] = rows = range(self._next_row, self._next_row + len(turns))
                self._next_row = rows.stop
                self._turns |= zip(rows, ((session.id, turn) for turn in turns), strict=True)
                self._write(None, rows)
                if session.inherits:
                    self._inheriting.add(session.id)
                sizes[session.id] = size = sum(
                    len(one.text) for turn in turns for one in turn.messages
                )
                if (room := room - size) <= 0:
                    break
        return sizes

    def remove(self, sessions: Iterable[int]) -> None:
        with self._db:
            for rows in map(self._rows.pop, sessions):
                self._write("delete", rows)
                for row in rows:
                    del self._turns[row]

    def _write(self, command: str | None, rows: range) -> None:
        self._db.executemany(
            "INSERT INTO texts (texts, rowid, title, user, rest) VALUES (?, ?, ?, ?, ?)",
            ((command, row, *_columns(self._turns[row][1])) for row in rows),
        )

    def rank(self, terms: list[str], limit: int) -> list[Recalled]:
        phrases = self._words.phrases_for(terms)
        if not phrases:
            return []
        likely = self._limited(scoring.by_bm25(self._db, phrases), CANDIDATES_PER_SESSION)
        scores = scoring.scores(
            self._db, phrases, list(itertools.islice(likely, CANDIDATES + limit))
        )
        # A turn that a fork copied is given once, from the original. The newer turn wins a tie.
        unique: dict[object, int] = {}
        for row in sorted(scores, key=lambda row: self._turns[row][0] in self._inheriting):
            turn = self._turns[row][1]
            unique.setdefault((turn.at, *(one.text for one in turn.messages)), row)
        best = sorted(unique.values(), key=lambda row: (-scores[row], -self._turns[row][1].at))
        rows = itertools.islice(self._limited(best, TURNS_PER_SESSION), limit)
        return [self._recalled(row, scores[row], terms) for row in rows]

    def _limited(self, rows: Iterable[int], per_session: int) -> Iterator[int]:
        taken = collections.Counter[int]()
        for row in rows:
            taken[session := self._turns[row][0]] += 1
            if taken[session] <= per_session:
                yield row

    def _recalled(self, row: int, score: float, terms: list[str]) -> Recalled:
        session, (number, _, _, messages) = self._turns[row]
        # The prompt is shown in any case, and what was decided comes after it.
        best = messages[words.best_of([one.text for one in messages], terms, last_choice=0)]
        prompt = next((one.place for one in messages if one.by_user), None)
        return Recalled(session, number, score, best.place, prompt, messages[-1].place)


def _columns(turn: Turn) -> Iterator[str]:
    user = (one.text[:USER_CHARACTERS] for one in turn.messages if one.by_user)
    rest = (one.text[USER_CHARACTERS:] if one.by_user else one.text for one in turn.messages)
    return map(words.indexable, (turn.title, "\n".join(user), "\n".join(rest)))


_index = functools.cache(_Index)


def add(sessions: list[SessionToIndex], room: int) -> Sizes:
    """Index the sessions in order, until they have taken `room` characters."""
    return _index().add(sessions, room)


def remove(sessions: list[int]) -> None:
    _index().remove(sessions)


def rank(terms: list[str], limit: int) -> list[Recalled]:
    return _index().rank(terms, limit)
