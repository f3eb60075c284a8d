"""Finds, by its content, the edit that wrote a line of a file."""

import bisect
import collections
import itertools
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.catalog.authorship.evidence import Clue
from openharness_daemon.catalog.authorship.writes import Write, key
from openharness_daemon.errors import OpenHarnessError

LARGEST_FILE = 64 * 1024**2  # far above any that people or agents write line by line
# With fewer letters and digits, two people may well have typed the same. `git blame -M` agrees.
FEWEST_DISTINCTIVE = 20
# These bound the work for each line that no edit has as it is.
MOST_PIECES_PER_WORD, MOST_LINES_PER_PIECE = 4, 40

WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"""\w+|[^\w\s'"`,;]""")

Context = tuple[str | None, str, str | None]
"""A line's key, with or without the keys of the lines before and after it."""


class Written(NamedTuple):
    clue: Clue
    write: Write
    path: str


class Lines:
    """The file as it is now."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.keys = [key(text) for text in texts]
        self.present = set(self.keys)


def lines_of(file: Path) -> list[str]:
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise OpenHarnessError(f"{file} is larger than {LARGEST_FILE >> 20} MiB")
        text = file.read_bytes().decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise OpenHarnessError(f"cannot read {file}: {error.strerror}") from None
    return text.removesuffix("\n").split("\n") if text else []


class Recent:
    """The edits of the file since it was last committed, oldest first. Any likeness counts."""

    def __init__(self, file: Lines, written: Iterable[Written]) -> None:
        self._file = file
        self._clues: dict[Context, Clue] = {}
        self._pieces: dict[str, list[tuple[str, Clue]]] = collections.defaultdict(list)
        seen: set[str] = set()
        for clue, write, _ in written:
            lines = write.text.split("\n")
            keys = key(write.text).split("\n")
            is_new = [not (write.is_whole_file and one in seen) for one in keys]
            for index in itertools.compress(range(len(keys)), is_new):
                if keys[index] in file.present:
                    self._clues |= dict.fromkeys(_contexts(keys, index), clue)
            self._keep_pieces(itertools.compress(zip(lines, keys, strict=True), is_new), clue)
            seen.update(keys)

    def writer_of(self, index: int) -> Clue | None:
        found = map(self._clues.get, _contexts(self._file.keys, index))
        return next(filter(None, found), None) or self._writer_of_piece(self._file.texts[index])

    def _keep_pieces(self, lines: Iterable[tuple[str, str]], clue: Clue) -> None:
        """What is no line of the file may be a part of one, or have been wrapped anew."""
        for is_there, run in itertools.groupby(lines, lambda line: line[1] in self._file.present):
            texts = [] if is_there else [text for text, _ in run]
            for start in range(0, len(texts), MOST_LINES_PER_PIECE):
                piece = _spaced(" ".join(texts[start : start + MOST_LINES_PER_PIECE]))
                for word in set(WORD.findall(piece)):
                    self._pieces[word].append((piece, clue))

    def _writer_of_piece(self, text: str) -> Clue | None:
        line = _spaced(text)
        found = (
            clue
            for word in set(WORD.findall(line))
            for piece, clue in self._pieces.get(word, [])[-MOST_PIECES_PER_WORD:]
            if line in piece or piece in line
        )
        return max(found, key=lambda clue: clue.at, default=None)


def distant_writers(
    file: Lines,
    wanted: Mapping[int, float],
    written: Iterable[Written],
    keys_in: Callable[[str], Container[str]],
) -> dict[int, list[Clue]]:
    """For each wanted line, the last edit up to its time that had it, if that is no chance.

    A line that `keys_in` still finds in the edited file was not moved from there.
    """
    sought = {file.keys[index] for index in wanted}
    anywhere: dict[Context, list[Clue]] = collections.defaultdict(list)
    in_whole_edits: dict[Context, list[Clue]] = collections.defaultdict(list)
    for clue, write, path in sorted(written, key=lambda each: each.clue.at):
        if sought.isdisjoint(keys := key(write.text).split("\n")):
            continue
        is_all_there = len(keys) > 1 and file.present.issuperset(keys)
        for index, one in enumerate(keys):
            if one in sought and one not in keys_in(path):
                for context in _contexts(keys, index):
                    anywhere[context].append(clue)
                    if is_all_there and any(context[::2]):
                        in_whole_edits[context].append(clue)
    found = {}
    for index, until in wanted.items():
        for context in _contexts(file.keys, index):
            clues = (anywhere if _is_distinctive(context) else in_whole_edits).get(context, [])
            if before := bisect.bisect_right(clues, until, key=lambda clue: clue.at):
                found[index] = [clues[before - 1]]
                break
    return found


def _contexts(keys: Sequence[str], index: int) -> Iterator[Context]:
    """The widest comes first, so that a common line goes with the edit that had its neighbours."""
    before = keys[index - 1] if index else None
    after = keys[index + 1] if index + 1 < len(keys) else None
    for pair in ((before, after), (before, None), (None, after)):
        if any(pair):
            yield pair[0] or None, keys[index], pair[1] or None
    yield None, keys[index], None


def _is_distinctive(context: Context) -> bool:
    return sum(map(len, WORD.findall("".join(filter(None, context))))) >= FEWEST_DISTINCTIVE


def _spaced(text: str) -> str:
    """With a space around each token, one text is found in another only as whole tokens."""
    return f" {' '.join(_TOKEN.findall(text))} "
