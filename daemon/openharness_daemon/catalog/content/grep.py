"""Looks for words in one session after another. Runs in the daemon or in a worker."""

import bisect
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.entry import SEARCHED, Entry, EntryKind
from openharness_agents.contract.source import Source, batch_of
from openharness_agents.sources import dialogue
from openharness_agents.sources.records import (
    Found,
    Span,
    Stretches,
    Unreadable,
    pieces_of,
    text_lines,
)
from openharness_daemon.catalog.content.literal import OVERLAP_BYTES, Literal
from openharness_daemon.errors import Cancelled

# Small enough to stay in the processor's cache between the read and the search.
CHUNK_BYTES = 256 << 10
GONE = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError, Unreadable)

TITLE, PROMPT, ANSWER, TOOLS = range(4)
"""Where a word stands, best first."""
RANKS: dict[EntryKind, int] = {
    "prompt": PROMPT,
    "reply": PROMPT,
    "answer": ANSWER,
    "compaction": ANSWER,
}
KINDS: dict[str, frozenset[EntryKind]] = {
    "prompts": frozenset(["prompt", "reply"]),
    "answers": frozenset(["answer"]),
    "tools": frozenset(["tool", "result"]),
}

Location = tuple[str, Span]
Standing = tuple[int, int]
"""A score and a target's number. The lower one wins, so of equal scores the newer."""


class Target(NamedTuple):
    agent: str
    path: str
    session_id: str = ""
    size: int = 0
    in_title: tuple[int, ...] = ()
    """The numbers of the words that its title holds."""
    number: int = 0
    stretches: Stretches | None = None


class Wanted(NamedTuple):
    words: tuple[str, ...]
    """Literals, all of which a session must hold."""
    most: int
    """Matches for each session."""
    ranked: bool = False
    within: str | None = None
    """One of `KINDS`."""
    sessions: int = 0
    """How many are asked for; 0 for all."""

    def best_score(self, target: Target) -> int:
        return PROMPT * (len(self.words) - len(target.in_title)) if self.ranked else 0


class Occurrence(NamedTuple):
    rank: int
    place: Location
    long_result: Location | None = None
    """Where the word is, if `place` only names the file that holds the whole result."""


class Hit(NamedTuple):
    score: int
    """The sum of each word's best rank; 0 in a search that does not rank."""
    matches: list[Occurrence]


def search_sessions(
    wanted: Wanted,
    targets: list[Target],
    leaders: Sequence[Standing] = (),
    cancelled: Callable[[], bool] = bool,
) -> dict[int, Hit]:
    """The targets that hold every word, by number, but for those that enough `leaders` beat."""
    standings = list(leaders)
    sources = {name: AGENTS[name].source for name in {target.agent for target in targets}}
    buffer = memoryview(bytearray(CHUNK_BYTES))
    greps = {name: _Grep(source, wanted, buffer, cancelled) for name, source in sources.items()}
    hits = {}
    with batch_of(sources.values()):
        for target in targets:
            grep, is_full = greps[target.agent], 0 < wanted.sessions <= len(standings)
            try:
                if is_full and not grep.may_beat(target, standings[wanted.sessions - 1]):
                    continue
                if hit := grep.hit(target):
                    hits[target.number] = hit
                    bisect.insort(standings, (hit.score, target.number))
            except GONE:
                continue
    return hits


_literal = functools.lru_cache(maxsize=64)(Literal)


class _Grep:
    def __init__(
        self, source: Source, wanted: Wanted, buffer: memoryview, cancelled: Callable[[], bool]
    ) -> None:
        self._source, self._wanted, self._cancelled = source, wanted, cancelled
        self._literals = [_literal(word, source.boilerplate) for word in wanted.words]
        self._kinds = KINDS.get(wanted.within or "", SEARCHED)
        self._buffer = buffer
        self._order = list(range(len(wanted.words)))
        """The word that last ruled a session out comes first."""

    def may_beat(self, target: Target, rival: Standing) -> bool:
        """Reads only the dialogue, and takes each word that it lacks to be in the tool traffic."""
        score = self._wanted.best_score(target)
        for number in self._order if self._wanted.ranked else ():
            if number not in target.in_title and (score, target.number) < rival:
                score += self._best_rank(target, self._literals[number]) - PROMPT
                if (score, target.number) > rival:
                    self._order.sort(key=lambda one: one != number)
                    return False
        return (score, target.number) < rival

    def _best_rank(self, target: Target, literal: Literal) -> int:
        best = TOOLS
        for part in self._source.parts(target.path, inherited=False):
            reader = None
            for record, span, _ in self._dialogue(target, part.path, literal):
                reader = reader or self._source.reader(part.path, RANKS)
                for entry in reader.entries_of(record, span):
                    if RANKS[entry.kind] < best and _holding(literal, entry):
                        best = RANKS[entry.kind]
                if best == PROMPT:
                    return best
        return best

    def _dialogue(self, target: Target, path: str, literal: Literal) -> Iterator[Found]:
        if self._cancelled():
            raise Cancelled
        stretches = target.stretches if path == target.path else None
        return dialogue.records(self._source, path, stretches, literal.may_be_in)

    def hit(self, target: Target) -> Hit | None:
        """Bytes are scanned for every word before any record is parsed."""
        source, results = self._source, self._long_results(target)
        parts = source.parts(target.path, inherited=False)
        searches = []
        for number, literal in enumerate(self._literals):
            own = [one for one in parts if self._may_hold(source.pieces, one.path, literal)]
            beside = [path for path in results if self._may_hold(pieces_of, path, literal)]
            if not (own or beside or number in target.in_title):
                return None
            anywhere = itertools.chain(
                *(self._in_part(one.path, one.kept, literal) for one in own),
                *(self._in_long_result(target, path, literal) for path in beside),
            )
            said = itertools.chain(*(self._in_part(*one[:2], literal, target) for one in own))
            searches.append((anywhere, said))
        score, found = 0, []
        for number, matches in enumerate(searches):
            found.append(best := self._best(*matches))
            if number not in target.in_title:
                if not best:
                    return None
                score += best[0].rank * self._wanted.ranked
        in_turn = itertools.chain.from_iterable(itertools.zip_longest(*found))
        return Hit(score, [match for match in in_turn if match][: self._wanted.most])

    def _best(self, anywhere: Iterator[Occurrence], said: Iterator[Occurrence]) -> list[Occurrence]:
        """Once there are enough, only a match in what was said can take another's place."""
        most = self._wanted.most
        first = list(itertools.islice(anywhere, most))
        if not self._wanted.ranked:
            return first
        best, seen = sorted(first, key=lambda one: one.rank), set(first)
        while len(best) == most and best[0].rank != PROMPT and (match := next(said, None)):
            if match not in seen:
                best = sorted([*best, match], key=lambda one: one.rank)[:most]
        return best

    def _may_hold(
        self, pieces: Callable[..., Iterator[memoryview]], path: str, literal: Literal
    ) -> bool:
        for number, piece in enumerate(pieces(path, self._buffer, OVERLAP_BYTES)):
            if literal.may_be_in(piece):
                return True
            if number and self._cancelled():
                raise Cancelled
        return False

    def _in_part(
        self, path: str, kept: int | None, literal: Literal, said_in: Target | None = None
    ) -> Iterator[Occurrence]:
        """With `said_in`, records of nothing but tool traffic are left out."""
        if said_in:
            records = self._dialogue(said_in, path, literal)
        else:
            records = self._source.records(path, literal.may_be_in)
        reader = self._source.reader(path, self._kinds)
        tentative: dict[str, Iterator[Occurrence]] = {}
        for record, span, raw in records:
            if kept is not None and span[1] >= kept:
                break
            if self._cancelled():
                raise Cancelled
            entries = reader.entries_of(record, span)
            is_passed = said_in and not any(entry.kind in RANKS for entry in entries)
            found = _occurrences(literal, [] if is_passed else entries, raw)
            for entry in entries if tentative else ():
                tentative.pop(entry.text, None)
            if entries and entries[0].tentative:
                tentative[entries[0].text] = found
            else:
                yield from found
        yield from itertools.chain.from_iterable(tentative.values())

    def _long_results(self, target: Target) -> list[str]:
        folder = self._source.long_results(target.path, target.session_id)
        if not (folder and "result" in self._kinds and os.access(folder, os.R_OK)):
            return []
        with os.scandir(folder) as entries:
            return sorted(one.path for one in entries if one.is_file(follow_symlinks=False))

    def _in_long_result(self, target: Target, path: str, literal: Literal) -> Iterator[Occurrence]:
        """It counts for the session whose record names it, and a match points at that name."""
        naming = next(self._in_part(target.path, None, Literal(os.path.basename(path))), None)
        for raw, line, offset in text_lines(path) if naming else ():
            for start, end in literal.find_in_text(raw):
                assert naming
                yield Occurrence(TOOLS, naming.place, (path, (line, offset + start, end - start)))


def _occurrences(literal: Literal, entries: list[Entry], raw: bytes) -> Iterator[Occurrence]:
    """Where the literal stands in the entries of one record."""
    holders = [(entry, texts) for entry in entries if (texts := _holding(literal, entry))]
    if not holders:
        return
    rank = min(RANKS.get(entry.kind, TOOLS) for entry, _ in holders)
    path, (line, offset, _) = entries[0].path, entries[0].span
    for start, end in literal.find(raw, [text for _, texts in holders for text in texts]):
        place = (line + raw.count(b"\n", 0, start), offset + start, end - start)
        yield Occurrence(rank, (path, place))


def _holding(literal: Literal, entry: Entry) -> list[str]:
    """An agent may wrap a reply in words of its own, which are not the user's."""
    if entry.kind != "reply":
        return literal.matching([entry.values])
    words = literal.matching([entry.text])
    return words and (literal.matching([entry.values]) or words)
