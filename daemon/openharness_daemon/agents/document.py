"""Reads a session that is one JSON object as if it were JSON Lines, one element at a time."""

import codecs
import io
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from openharness_daemon.agents.records import (
    BUFFER_BYTES,
    LONGEST_RECORD,
    MOST_DAMAGED_LINES,
    Found,
    Span,
    Unreadable,
    has_too_many_values,
)

MOST_MEMBERS = 1000
SHORTEST_AVERAGE_ELEMENT = 24
UNSUSPICIOUS_ELEMENTS = 1 << 16

_FILLER = re.compile(r"[\s,:\ufeff\0]*")
# How the agents indent an element of a top-level array; no string holds a raw newline.
_NEXT_ELEMENT = re.compile(r"\n {4}\{")
_decode = json.JSONDecoder().raw_decode


class _Damaged(Exception):
    pass


class Document:
    """Yields each object in a top-level array, and each other member as `{key: value}`."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._text = ""
        self._at = 0
        self._offset = 0
        self._newlines = 0
        self._line_is_open = False
        self.damaged = 0

    @property
    def lines(self) -> int:
        return self._newlines + self._line_is_open

    def read(self, wanted: Callable[[bytes], bool] | None = None) -> Iterator[Found]:
        try:
            for found in self._members():
                if not wanted or wanted(found[2]):
                    yield found
        except _Damaged:
            self.damaged += 1
        while self._at < len(self._text) or self._fill():
            self._take(len(self._text))

    def _members(self) -> Iterator[Found]:
        if self._peek() != "{":
            if self._peek():
                raise _Damaged
            return
        self._take(self._at + 1)
        for _ in range(MOST_MEMBERS):
            if self._peek() != '"':
                return
            key = self._value()[0]
            if self._peek() == "[":
                self._take(self._at + 1)
                yield from self._elements()
            else:
                value, span, raw = self._value()
                yield {key: value}, span, raw

    def _elements(self) -> Iterator[Found]:
        count = 0
        while (opening := self._peek()) and opening != "]":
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
        while not (following := _NEXT_ELEMENT.search(self._text, self._at)):
            self._take(max(self._at, len(self._text) - 8))
            if not self._fill():
                raise _Damaged
        self._take(following.end() - 1)
        self.damaged += 1
        if self.damaged > MOST_DAMAGED_LINES:
            raise Unreadable(f"more than {MOST_DAMAGED_LINES} elements are not JSON")

    def _peek(self) -> str:
        """Pass white space and punctuation, and return the next character; empty at the end."""
        while True:
            filler = _FILLER.match(self._text, self._at)
            assert filler
            self._take(filler.end())
            if self._at < len(self._text):
                return self._text[self._at]
            if not self._fill():
                return ""

    def _value(self) -> tuple[Any, Span, bytes]:
        while True:
            try:
                value, end = _decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # An error that a newline follows was not caused by the end of the buffer.
                if self._text.find("\n", error.pos) >= 0 or not self._fill():
                    raise _Damaged from None
            except (ValueError, RecursionError):
                raise _Damaged from None
            else:
                if end < len(self._text) or not self._fill():
                    line, offset = self._newlines + 1, self._offset
                    raw = self._take(end)
                    return value, (line, offset, len(raw)), raw

    def _take(self, end: int) -> bytes:
        raw = self._text[self._at : end].encode(errors="surrogateescape")
        self._at = end
        if raw:
            self._offset += len(raw)
            self._newlines += raw.count(b"\n")
            self._line_is_open = raw[-1] != 10
        return raw

    def _fill(self) -> bool:
        """Read as much again as is held, so that a long value is parsed only a few times."""
        held = len(self._text) - self._at
        if held >= LONGEST_RECORD:
            return False
        data = self._stream.read(max(BUFFER_BYTES, held))
        if has_too_many_values(data):
            raise Unreadable("a message holds too many values")
        self._text = self._text[self._at :] + self._decoder.decode(data, final=not data)
        self._at = 0
        return bool(data)
