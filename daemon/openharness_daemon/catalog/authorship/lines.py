"""Finds, by its content, the edit that wrote a line of a file.

Lines are compared by their `key`, which leaves out the characters that a formatter changes.
"""

import bisect
import collections
import itertools
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from openharness_daemon.catalog.authorship.evidence import Attribution
from openharness_daemon.catalog.authorship.writes import Write, key
from openharness_daemon.errors import OpenHarnessError

LARGEST_FILE = 64 * 1024**2  # This is far above any file that people or agents write line by line.
# Two people may well type the same text with fewer letters and digits. `git blame -M` agrees.
FEWEST_DISTINCTIVE = 20
# These limits bound the work for a line that no edit holds exactly.
MOST_PIECES_PER_WORD = 4
MOST_LINES_PER_PIECE = 40

WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"""\w+|[^\w\s'"`,;]""")

Context = tuple[str | None, str, str | None]
"""A line's key, with or without the keys of the lines before and after it."""


class Written(NamedTuple):
    attribution: Attribution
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


class RecentEdits:
    """The edits of the file since its last commit, given oldest first.

    They are the likeliest writers, so even a short line counts, and so does a part of a line.
    """

    def __init__(self, file: Lines, written: Iterable[Written]) -> None:
        self._file = file
        self._attributions: dict[Context, Attribution] = {}
        self._pieces: dict[str, list[tuple[str, Attribution]]] = collections.defaultdict(list)
        seen: set[str] = set()
        for attribution, write, _ in written:
            lines = write.text.split("\n")
            keys = key(write.text).split("\n")
            is_new = [not (write.is_whole_file and one in seen) for one in keys]
            for index in itertools.compress(range(len(keys)), is_new):
                if keys[index] in file.present:
                    self._attributions |= dict.fromkeys(_contexts(keys, index), attribution)
            self._keep_pieces(
                itertools.compress(zip(lines, keys, strict=True), is_new), attribution
            )
            seen.update(keys)

    def writer_of(self, index: int) -> Attribution | None:
        found = map(self._attributions.get, _contexts(self._file.keys, index))
        return next(filter(None, found), None) or self._writer_of_piece(self._file.texts[index])

    def _keep_pieces(self, lines: Iterable[tuple[str, str]], attribution: Attribution) -> None:
        """Keep the text that is no line of the file: it may be part of one, or rewrapped."""
        for is_there, run in itertools.groupby(lines, lambda line: line[1] in self._file.present):
            texts = [] if is_there else [text for text, _ in run]
            for start in range(0, len(texts), MOST_LINES_PER_PIECE):
                piece = _as_tokens(" ".join(texts[start : start + MOST_LINES_PER_PIECE]))
                for word in set(WORD.findall(piece)):
                    self._pieces[word].append((piece, attribution))

    def _writer_of_piece(self, text: str) -> Attribution | None:
        line = _as_tokens(text)
        found = (
            attribution
            for word in set(WORD.findall(line))
            for piece, attribution in self._pieces.get(word, [])[-MOST_PIECES_PER_WORD:]
            if line in piece or piece in line
        )
        return max(found, key=lambda attribution: attribution.at, default=None)


def distant_writers(
    file: Lines,
    wanted: Mapping[int, float],
    written: Iterable[Written],
    keys_in: Callable[[str], Container[str]],
) -> dict[int, list[Attribution]]:
    """Find the last edit that wrote each wanted line, up to the time that `wanted` gives it.

    A match must not be chance, so the line and its neighbours must be distinctive, or the whole
    edit must be in the file. A line that `keys_in` still finds in the edited file was not moved
    from there, and does not count.
    """
    sought = {file.keys[index] for index in wanted}
    anywhere: dict[Context, list[Attribution]] = collections.defaultdict(list)
    in_whole_edits: dict[Context, list[Attribution]] = collections.defaultdict(list)
    for attribution, write, path in sorted(written, key=lambda each: each.attribution.at):
        if sought.isdisjoint(keys := key(write.text).split("\n")):
            continue
        is_all_there = len(keys) > 1 and file.present.issuperset(keys)
        for index, one in enumerate(keys):
            if one in sought and one not in keys_in(path):
                for context in _contexts(keys, index):
                    anywhere[context].append(attribution)
                    before, _, after = context
                    if is_all_there and (before or after):
                        in_whole_edits[context].append(attribution)
    found = {}
    for index, until in wanted.items():
        for context in _contexts(file.keys, index):
            attributions = (anywhere if _is_distinctive(context) else in_whole_edits).get(
                context, []
            )
            if count := bisect.bisect_right(
                attributions, until, key=lambda attribution: attribution.at
            ):
                found[index] = [attributions[count - 1]]
                break
    return found


def _contexts(keys: Sequence[str], index: int) -> Iterator[Context]:
    """Yield the line's contexts, widest first, so that its neighbours decide a common line."""
    before = keys[index - 1] if index else None
    after = keys[index + 1] if index + 1 < len(keys) else None
    for pair in ((before, after), (before, None), (None, after)):
        if any(pair):
            yield pair[0] or None, keys[index], pair[1] or None
    yield None, keys[index], None


def _is_distinctive(context: Context) -> bool:
    return sum(map(len, WORD.findall("".join(filter(None, context))))) >= FEWEST_DISTINCTIVE


def _as_tokens(text: str) -> str:
    """Put a space around each token, so that a search in the result finds only whole tokens."""
    return f" {' '.join(_TOKEN.findall(text))} "
