"""Reads a session that is one JSON object as if it were JSON Lines, one element at a time."""

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import orjson

from openharness_agents.parsing.records import (
    BUFFER_BYTES,
    LONGEST_RECORD,
    MOST_DAMAGED_LINES,
    ParsedRecord,
    Span,
    Unreadable,
    has_too_many_values,
)

MOST_MEMBERS = 1000
FIRST_GUESS_BYTES = 512
LONGEST_GUESS_BYTES = 1 << 18
SHORTEST_AVERAGE_ELEMENT = 24
UNSUSPICIOUS_ELEMENTS = 1 << 16

_FILLER = re.compile(rb"[\s,:\0\xef\xbb\xbf]*")
# Agents indent an element of a top-level array like this. No JSON string holds a raw newline.
_ELEMENT_OPENING, _ELEMENT_CLOSING = b"\n    {", b"\n    }"
_decode = json.JSONDecoder().raw_decode


class _Damaged(Exception):
    pass


class Document:
    """Yields each object in a top-level array, and each other member as `{key: value}`."""

    def __init__(self) -> None:
        self._held = b""
        self._at = 0
        self._offset = 0
        self._newlines = 0
        self.damaged = 0
        """How many elements were not JSON."""

    @property
    def is_empty(self) -> bool:
        return not self._held

    def read_all(
        self, stream: BinaryIO, wanted: Callable[[bytes], bool] | None = None
    ) -> Iterator[ParsedRecord]:
        import stringzilla  # Its `find` and `count` are many times faster than those of bytes.

        self._stream, self._find, self._count = stream, stringzilla.find, stringzilla.count
        with contextlib.suppress(_Damaged):  # What came before the damage still counts.
            for found in self._members():
                if not wanted or wanted(found[2]):
                    yield found

    def _members(self) -> Iterator[ParsedRecord]:
        if self._peek() != b"{":
            return
        self._take(self._at + 1)
        for _ in range(MOST_MEMBERS):
            if self._peek() != b'"':
                return
            key = self._value()[0]
            if self._peek() == b"[":
                self._take(self._at + 1)
                yield from self._elements()
            else:
                value, span, raw = self._value()
                yield {key: value}, span, raw

    def _elements(self) -> Iterator[ParsedRecord]:
        count = 0
        while (opening := self._peek()) and opening != b"]":
            count += 1
            if count > UNSUSPICIOUS_ELEMENTS and self._offset < count * SHORTEST_AVERAGE_ELEMENT:
                raise Unreadable("its elements are too short to be messages")
            try:
                value, span, raw = self._value()
            except _Damaged:
                self._skip_to_next_element()
                continue
            if isinstance(value, dict):
                yield value, span, raw
        if opening:
            self._take(self._at + 1)

    def _skip_to_next_element(self) -> None:
        while (following := self._held.find(_ELEMENT_OPENING, self._at)) < 0:
            self._take(max(self._at, len(self._held) - len(_ELEMENT_OPENING)))
            if not self._fill():
                raise _Damaged
        self._take(following + len(_ELEMENT_OPENING) - 1)
        self.damaged += 1
        if self.damaged > MOST_DAMAGED_LINES:
            raise Unreadable(f"more than {MOST_DAMAGED_LINES} elements are not JSON")

    def _peek(self) -> bytes:
        """Skip white space and punctuation, and return the next byte, or nothing at the end."""
        while True:
            filler = _FILLER.match(self._held, self._at)
            assert filler
            self._take(filler.end())
            if self._at < len(self._held):
                return self._held[self._at : self._at + 1]
            if not self._fill():
                return b""

    def _value(self) -> tuple[Any, Span, bytes]:
        value, size = self._indented_object() or self._any_value()
        line, offset = self._newlines + 1, self._offset
        return value, (line, offset, size), self._take(self._at + size)

    def _indented_object(self) -> tuple[Any, int] | None:
        """Guess the object's end from the indentation. If the result parses, the guess holds."""
        if not self._held.startswith((b"{\n     ", b"{\r\n     "), self._at):
            return None
        while (
            end := self._find(
                self._held, _ELEMENT_CLOSING, self._at, self._at + LONGEST_GUESS_BYTES
            )
        ) < 0:
            if len(self._held) - self._at >= LONGEST_GUESS_BYTES or not self._fill():
                return None
        size = end + len(_ELEMENT_CLOSING) - self._at
        try:
            return orjson.loads(memoryview(self._held)[self._at : self._at + size]), size
        except orjson.JSONDecodeError:
            return None

    def _any_value(self) -> tuple[Any, int]:
        """Parse ever longer pieces until one holds the whole value."""
        size = FIRST_GUESS_BYTES
        while True:
            while len(self._held) - self._at < size and self._fill():
                pass
            raw = self._held[self._at : self._at + size]
            if has_too_many_values(raw):
                raise _Damaged
            text, is_all = raw.decode(errors="surrogateescape"), len(raw) < size
            try:
                value, end = _decode(text)
            except json.JSONDecodeError as error:
                # An error that a newline follows was not caused by the end of the piece.
                if is_all or text.find("\n", error.pos) >= 0:
                    raise _Damaged from None
            except (ValueError, RecursionError):
                raise _Damaged from None
            else:
                if is_all or end < len(text):
                    return value, len(text[:end].encode(errors="surrogateescape"))
            if size >= LONGEST_RECORD:
                raise _Damaged
            size *= 4

    def _take(self, end: int) -> bytes:
        raw = self._held[self._at : end]
        self._at = end
        self._offset += len(raw)
        self._newlines += self._count(raw, b"\n")
        return raw

    def _fill(self) -> bool:
        """Read as much again as is held, so that a long value is copied only a few times."""
        held = len(self._held) - self._at
        data = self._stream.read(max(BUFFER_BYTES, held)) if held < LONGEST_RECORD else b""
        if data:
            self._held, self._at = self._held[self._at :] + data, 0
        return bool(data)
