"""Finds a literal in raw JSON, ignoring case, however the JSON escapes it."""

import collections
import itertools
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator

import stringzilla

from openharness_agents.contract.reading.entry import Encoded
from openharness_agents.parsing.records import parse_object

# An *anchor* is the literal's longest piece that JSON rarely escapes. Raw bytes are scanned for it.
LONGEST_ANCHOR = 48
# An anchor may straddle two reads. A character takes up to 12 bytes, as an escaped surrogate pair.
OVERLAP_BYTES = 12 * LONGEST_ANCHOR

Range = tuple[int, int]
Finder = Callable[[str], Iterable[Range]]

_OFTEN_ESCAPED = re.compile(r'["\\/\x00-\x1f]+')
# An unclosed string matches to the end. Otherwise each later quote would start a scan that far.
_STRING = re.compile(r'"((?>[^"\\]++|\\.)*+)"?(\s*:)?', re.DOTALL)
_ESCAPE = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.", re.DOTALL)


class Literal:
    def __init__(self, text: str, boilerplate: re.Pattern[str] | None = None) -> None:
        forms = sorted({text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))})
        self._pattern = re.compile("|".join(map(re.escape, forms)), re.IGNORECASE)
        self._boilerplate = boilerplate
        anchors = {max(_OFTEN_ESCAPED.split(form), key=len)[:LONGEST_ANCHOR] for form in forms}
        self._anchors = [anchor.encode() for anchor in anchors]
        # Any one of an anchor's characters may be written as \uXXXX, in either letter case.
        cased = "".join(one + one.lower() + one.upper() + one.casefold() for one in anchors)
        units = sorted({character.encode("utf-16-be")[:2].hex() for character in cased})
        self._escaped = re.compile(rb"\\u(?i:%s)" % "|".join(units).encode())
        self._escape_opening = rb"\u00" if cased.isascii() else rb"\u"

    def may_be_in(self, raw: bytes | memoryview) -> bool:
        """A quick test of raw JSON. It may wrongly say yes, but never wrongly says no."""
        for anchor in self._anchors:
            if not anchor or stringzilla.utf8_uncased_search(raw, anchor) >= 0:
                return True
        first = stringzilla.find(raw, self._escape_opening)
        return first >= 0 and self._escaped.search(raw, first) is not None

    def matching(self, searchable: Iterable[object]) -> list[str]:
        """The strings in these JSON values that hold the literal."""
        return [text for text in strings_in(searchable) if any(self._in_value(text))]

    def find(self, raw: bytes, matching: list[str]) -> Iterator[Range]:
        """The byte ranges in a record at which the literal occurs inside one of these strings."""
        return locate(raw, matching, self._in_value)

    def is_in(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def find_in_text(self, raw: bytes) -> Iterator[Range]:
        """The byte ranges at which the literal occurs in plain text."""
        text = raw.decode(errors="surrogateescape") if self.may_be_in(raw) else ""
        return _in_bytes(text, (match.span() for match in self._pattern.finditer(text)))

    def _in_value(self, text: str) -> Iterator[Range]:
        if not isinstance(text, Encoded):
            return self._in_text(text)
        inner = _in_strings(text, self._in_text)
        if parse_object(text.encode(errors="replace")) is not None:
            return inner
        direct = self._in_text(text)
        first = next(direct, None)
        return itertools.chain([first], direct) if first else inner

    def _in_text(self, text: str) -> Iterator[Range]:
        if self._boilerplate and self._pattern.search(text):
            text = self._boilerplate.sub(lambda passage: "\0" * len(passage[0]), text)
        return (match.span() for match in self._pattern.finditer(text))


def locate(raw: bytes, values: list[str], find: Finder) -> Iterator[Range]:
    """The byte ranges in `raw` of what `find` finds in these string values, each taken once."""
    if not values:
        return
    remaining = collections.Counter(values)
    as_given = {value: value for value in values}

    def find_if_wanted(value: str) -> Iterable[Range]:
        # The parser replaced invalid bytes, but here they are kept so that offsets stay exact.
        key = value if value in remaining else _as_parsed(value)
        if not remaining[key]:
            return ()
        remaining[key] -= 1
        return find(type(as_given[key])(value))

    text = raw.decode(errors="surrogateescape")
    yield from _in_bytes(text, _in_strings(text, find_if_wanted))


def _in_bytes(text: str, ranges: Iterable[Range]) -> Iterator[Range]:
    """Turn rising ranges of characters into ranges of bytes."""
    characters = size = 0
    for start, end in ranges:
        size += _size(text[characters:start])
        characters = start
        yield size, size + _size(text[start:end])


def strings_in(value: object) -> Iterator[str]:
    """Every string in a JSON value, but no key."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list | Iterator):
            pending += item


def _in_strings(source: str, find: Finder) -> Iterator[Range]:
    """Run `find` on each string literal that is no key, and give its ranges in the source."""
    for literal in _STRING.finditer(source):
        if literal[2]:
            continue
        escaped = literal[1]
        try:
            value = json.loads(f'"{escaped}"', strict=False) if "\\" in escaped else escaped
        except ValueError:
            continue
        positions = _Positions(escaped, literal.start(1))
        for start, end in find(value):
            yield positions.of(start), positions.of(end)


class _Positions:
    """Maps rising positions in a decoded string to positions in its escaped form."""

    def __init__(self, escaped: str, base: int) -> None:
        self._escapes = _ESCAPE.finditer(escaped)
        self._next = next(self._escapes, None)
        self._base = base
        self._extra = 0

    def of(self, position: int) -> int:
        while self._next and self._next.start() - self._extra < position:
            self._extra += len(self._next[0]) - 1
            self._next = next(self._escapes, None)
        return self._base + position + self._extra


def _as_parsed(value: str) -> str:
    try:
        return value.encode(errors="surrogateescape").decode(errors="replace")
    except UnicodeEncodeError:
        return value


def _size(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))
