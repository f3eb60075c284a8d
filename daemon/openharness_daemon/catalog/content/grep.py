"""Looks for words in one session after another, in the daemon or in a worker.

A search for several words is *ranked*. Each word gets the rank of the best place that holds it,
and the session with the lowest sum of ranks comes first.
"""

import bisect
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.reading.entry import SEARCHED, Entry, EntryKind
from openharness_agents.contract.reading.source import Source, batch_of
from openharness_agents.parsing.records import (
    ParsedRecord,
    Ranges,
    Span,
    Unreadable,
    pieces_of,
    text_lines,
)
from openharness_agents.sources.ranges import read_ranges
from openharness_daemon.catalog.content.literal import OVERLAP_BYTES, Literal
from openharness_daemon.errors import Cancelled

# A chunk of this size stays in the processor's cache between the read and the search.
CHUNK_BYTES = 256 << 10
UNREADABLE = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError, Unreadable)

TITLE, PROMPT, ANSWER, TOOLS = range(4)
"""The ranks of the places where a word can be, best first."""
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
SortKey = tuple[int, int]
"""A score and a target's number. The lower key wins, so the newer session wins a tie."""


class Target(NamedTuple):
    """A session to search."""

    agent: str
    path: str
    session_id: str = ""
    size: int = 0
    in_title: tuple[int, ...] = ()
    """The numbers of the words that its title holds."""
    number: int = 0
    """Its position among the targets, which are ordered newest first."""
    ranges: Ranges | None = None
    """Where its file holds prompts and answers, if the catalog knows."""


class SearchRequest(NamedTuple):
    words: tuple[str, ...]
    """A session must hold all of these literals."""
    most: int
    """The most matches to give for one session."""
    ranked: bool = False
    within: str | None = None
    """One of `KINDS`."""
    sessions: int = 0
    """How many sessions are asked for, or 0 for all."""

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
    request: SearchRequest,
    targets: list[Target],
    best_so_far: Sequence[SortKey] = (),
    cancelled: Callable[[], bool] = lambda: False,
) -> dict[int, Hit]:
    """The targets that hold every word, by number, less those that cannot be among the best."""
    best_keys = list(best_so_far)
    sources = {name: AGENTS[name].source for name in {target.agent for target in targets}}
    buffer = memoryview(bytearray(CHUNK_BYTES))
    searchers = {
        name: _SessionSearcher(source, request, buffer, cancelled)
        for name, source in sources.items()
    }
    hits = {}
    with batch_of(sources.values()):
        for target in targets:
            searcher, is_full = searchers[target.agent], 0 < request.sessions <= len(best_keys)
            try:
                if is_full and not searcher.may_beat(target, best_keys[request.sessions - 1]):
                    continue
                if hit := searcher.hit(target):
                    hits[target.number] = hit
                    bisect.insort(best_keys, (hit.score, target.number))
            except UNREADABLE:
                continue
    return hits


_literal = functools.lru_cache(maxsize=64)(Literal)


class _SessionSearcher:
    def __init__(
        self,
        source: Source,
        request: SearchRequest,
        buffer: memoryview,
        cancelled: Callable[[], bool],
    ) -> None:
        self._source, self._request, self._cancelled = source, request, cancelled
        self._literals = [_literal(word, source.boilerplate) for word in request.words]
        self._kinds = KINDS.get(request.within or "", SEARCHED)
        self._buffer = buffer
        self._order = list(range(len(request.words)))
        """The words' numbers. The word that last ruled a session out is tried first."""

    def may_beat(self, target: Target, to_beat: SortKey) -> bool:
        """Whether the target could rank above `to_beat`. Only prompts and answers are read.

        A word that they lack is assumed to be in a tool's output.
        """
        score = self._request.best_score(target)
        for number in self._order if self._request.ranked else ():
            if number not in target.in_title and (score, target.number) < to_beat:
                score += self._best_rank(target, self._literals[number]) - PROMPT
                if (score, target.number) > to_beat:
                    self._order.remove(number)
                    self._order.insert(0, number)
                    return False
        return (score, target.number) < to_beat

    def _best_rank(self, target: Target, literal: Literal) -> int:
        best = TOOLS
        for file in self._source.files(target.path, inherited=False):
            reader = None
            for record, span, _ in self._conversation(target, file.path, literal):
                reader = reader or self._source.reader(file.path, RANKS)
                for entry in reader.entries_of(record, span):
                    if RANKS[entry.kind] < best and _matching_strings(literal, entry):
                        best = RANKS[entry.kind]
                if best == PROMPT:
                    return best
        return best

    def _conversation(self, target: Target, path: str, literal: Literal) -> Iterator[ParsedRecord]:
        if self._cancelled():
            raise Cancelled
        ranges = target.ranges if path == target.path else None
        # Without ranges the whole file would be parsed, which a scan of its bytes often avoids.
        if ranges is None and not self._may_contain(self._source.pieces, path, literal):
            return iter(())
        return read_ranges(self._source, path, ranges, literal.may_be_in)

    def hit(self, target: Target) -> Hit | None:
        """Bytes are scanned for every word before any record is parsed."""
        source, results = self._source, self._long_results(target)
        files = source.files(target.path, inherited=False)
        searches = []
        for number, literal in enumerate(self._literals):
            own = [one for one in files if self._may_contain(source.pieces, one.path, literal)]
            side_files = [path for path in results if self._may_contain(pieces_of, path, literal)]
            if not (own or side_files or number in target.in_title):
                return None
            anywhere = itertools.chain(
                *(self._in_file(one.path, one.kept, literal) for one in own),
                *(self._in_long_result(target, path, literal) for path in side_files),
            )
            in_conversation = itertools.chain(
                *(self._in_file(one.path, one.kept, literal, target) for one in own)
            )
            searches.append((anywhere, in_conversation))
        score, found = 0, []
        for number, matches in enumerate(searches):
            found.append(best := self._best(*matches))
            if number not in target.in_title:
                if not best:
                    return None
                score += best[0].rank if self._request.ranked else 0
        # The words take turns, so that each is among the matches that are given.
        alternating = itertools.chain.from_iterable(itertools.zip_longest(*found))
        return Hit(score, [match for match in alternating if match][: self._request.most])

    def _best(
        self, anywhere: Iterator[Occurrence], in_conversation: Iterator[Occurrence]
    ) -> list[Occurrence]:
        """One word's best matches. Once there are enough, only the conversation has better ones."""
        most = self._request.most
        first = list(itertools.islice(anywhere, most))
        if not self._request.ranked:
            return first
        best, seen = sorted(first, key=lambda one: one.rank), set(first)
        while len(best) == most and best[0].rank != PROMPT:
            if not (match := next(in_conversation, None)):
                break
            if match not in seen:
                best = sorted([*best, match], key=lambda one: one.rank)[:most]
        return best

    def _may_contain(
        self, pieces: Callable[..., Iterator[memoryview]], path: str, literal: Literal
    ) -> bool:
        for number, piece in enumerate(pieces(path, self._buffer, OVERLAP_BYTES)):
            if literal.may_be_in(piece):
                return True
            if number and self._cancelled():
                raise Cancelled
        return False

    def _in_file(
        self, path: str, kept: int | None, literal: Literal, conversation_of: Target | None = None
    ) -> Iterator[Occurrence]:
        """The matches before byte `kept`. With `conversation_of`, tools' records are skipped."""
        if conversation_of:
            records = self._conversation(conversation_of, path, literal)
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
            is_skipped = conversation_of and not any(entry.kind in RANKS for entry in entries)
            found = _occurrences(literal, [] if is_skipped else entries, raw)
            # A tentative entry counts only if no later record repeats its text.
            if tentative:
                for entry in entries:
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
        """A match in a long result's own file points at the record that names this file."""
        mention = next(self._in_file(target.path, None, Literal(os.path.basename(path))), None)
        if not mention:
            return
        for raw, line, offset in text_lines(path):
            for start, end in literal.find_in_text(raw):
                yield Occurrence(TOOLS, mention.place, (path, (line, offset + start, end - start)))


def _occurrences(literal: Literal, entries: list[Entry], raw: bytes) -> Iterator[Occurrence]:
    """The literal's matches in the entries of one record."""
    matching = [(entry, texts) for entry in entries if (texts := _matching_strings(literal, entry))]
    if not matching:
        return
    rank = min(RANKS.get(entry.kind, TOOLS) for entry, _ in matching)
    path, (line, offset, _) = entries[0].path, entries[0].span
    for start, end in literal.find(raw, [text for _, texts in matching for text in texts]):
        place = (line + raw.count(b"\n", 0, start), offset + start, end - start)
        yield Occurrence(rank, (path, place))


def _matching_strings(literal: Literal, entry: Entry) -> list[str]:
    """An agent may wrap a reply in words of its own, which are not the user's."""
    if entry.kind != "reply":
        return literal.matching([entry.values])
    words = literal.matching([entry.text])
    return words and (literal.matching([entry.values]) or words)
