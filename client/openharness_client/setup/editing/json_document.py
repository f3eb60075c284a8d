"""JSON edits as splices of the text. `json` parses; this module only finds the places."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from openharness_agents.contract.launching.registration import Keys
from openharness_client.setup.editing.document import SettingsText

_STRING_OR_COMMENT = re.compile(r'("(?>[^"\\]|\\.)*+"?)|//[^\r\n]*|/\*.*?(\*/|\Z)', re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'("(?>[^"\\]|\\.)*+"?)|,(?=\s*+[]}])', re.DOTALL)
_SEPARATORS = re.compile(r"[ \t\r\n,:]*")
_FIRST_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
_LINE_END = re.compile(r"[\r\n]")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    name: object
    """An object member's key, or a list item's value."""
    start: int
    value_start: int
    end: int


class _Container(NamedTuple):
    opening: int
    closing: int
    members: list[_Member]

    def find(self, name: object) -> _Member | None:
        """Find the last member of that name, since the last one counts where a key repeats."""
        return next((member for member in reversed(self.members) if member.name == name), None)


class JsonDocument(SettingsText):
    def set(self, keys: Keys, value: object) -> None:
        keys, value = self._with_missing_parents(keys, value)
        container = self._container(keys[:-1])
        if member := container.find(keys[-1]):
            indent = self._indent_at(member.start) if self._is_multiline(container) else None
            self._splice((member.value_start, member.end, self._render(value, indent)))
        else:
            self._insert(container, json.dumps(keys[-1]) + ": ", value)

    def delete(self, keys: Keys) -> None:
        self.remove(keys[:-1], keys[-1])

    def append(self, keys: Keys, item: object) -> None:
        if self.get(keys, list) is None:
            self.set(keys, [item])
        else:
            self._insert(self._container(keys), "", item)

    def remove(self, keys: Keys, name: object) -> None:
        """Take an item out of a list, or a key out of an object."""
        container = self._container(keys)
        member = container.find(name)
        if member is None:
            return
        start = self._start_of_space(member.start)
        if self._code[start - 1] != self._text[start - 1]:
            rest = self._code[member.end : container.closing + 1].removeprefix(",")
            if rest.partition("\n")[0].strip():
                start = member.start  # The line break stays, since it ends a comment.
        cuts, after = [(start, member.end, "")], self._text[member.end : container.closing]
        if len(container.members) > 1:
            is_last = member is container.members[-1]
            comma = self._code.index(",", container.members[-2].end if is_last else member.end)
            cuts.append((comma, comma + 1, ""))
        elif start == container.opening + 1 and not after.strip():
            cuts = [(start, container.closing, "")]
        self._splice(*cuts)

    def is_empty(self, keys: Keys) -> bool:
        if not keys:
            return "".join(self._text.split()) == "{}"
        container = self._container(keys)
        return not self._text[container.opening + 1 : container.closing].strip()

    def _load(self, text: str) -> None:
        if not self._without_comments(text).strip():
            gap = self._newline if text.strip() and not text.endswith("\n") else ""
            text += gap + "{}" + self._newline
        super()._load(text)

    def _parse(self, text: str) -> dict[str, Any]:
        self._code = self._without_comments(text)
        try:
            data = json.loads(self._code, parse_constant=_refuse_constant)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno}: {_cause(error)}") from None
        if not isinstance(data, dict):
            raise ValueError("it does not hold a JSON object")
        return data

    def _without_comments(self, text: str) -> str:
        return text

    def _container(self, keys: Keys) -> _Container:
        container = self._scan(self._code.index("{"))
        for key in keys:
            member = container.find(key)
            assert member, keys
            container = self._scan(member.value_start)
        return container

    def _scan(self, opening: int) -> _Container:
        members = []
        start = self._next_token(opening + 1)
        while self._code[start] not in "]}":
            name, end = _DECODER.raw_decode(self._code, start)
            value_start = start
            if self._code[opening] == "{":
                value_start = self._next_token(end)
                _, end = _DECODER.raw_decode(self._code, value_start)
            members.append(_Member(name, start, value_start, end))
            start = self._next_token(end)
        return _Container(opening, start, members)

    def _next_token(self, position: int) -> int:
        separators = _SEPARATORS.match(self._code, position)
        assert separators
        return separators.end()

    def _insert(self, container: _Container, label: str, value: object) -> None:
        """Add a last member, after any comment on the one before and in its layout."""
        place = self._start_of_space(container.closing)
        outer = self._indent_at(container.opening)
        if container.members and not self._is_multiline(container):
            addition = " " + label + self._render(value, None)
        else:
            indent = outer + self._indent_unit()
            if container.members:
                indent = self._indent_at(container.members[-1].start) or indent
            addition = self._newline + indent + label + self._render(value, indent)
            if not self._is_multiline(container):
                addition += self._newline + outer
        if container.members:
            end = container.members[-1].end
            self._splice((end, place, "," + self._text[end:place] + addition))
        else:
            self._splice((place, place, addition))

    def _is_multiline(self, container: _Container) -> bool:
        return bool(_LINE_END.search(self._text, container.opening, container.closing))

    def _start_of_space(self, position: int) -> int:
        return len(self._text[:position].rstrip(" \t\r\n"))

    def _indent_at(self, position: int) -> str:
        line = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _indent_unit(self) -> str:
        found = _FIRST_INDENT.search(self._text)
        return found[0] if found else "  "

    def _render(self, value: object, indent: str | None) -> str:
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        text = json.dumps(value, ensure_ascii=False, indent=self._indent_unit())
        return text.replace("\n", self._newline + indent)

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self._text
        for start, end, replacement in sorted(edits, reverse=True):
            text = text[:start] + replacement + text[end:]
        self._load(text)


class CommentedJsonDocument(JsonDocument):
    """JSON with `//` and `/* */` comments."""

    def has_comments(self) -> bool:
        return self._code != self._text

    def _without_comments(self, text: str) -> str:
        return _STRING_OR_COMMENT.sub(_blank_comment, text)


class TrailingCommaJsonDocument(CommentedJsonDocument):
    """JSON with comments, in which a comma may also follow the last member."""

    def remove(self, keys: Keys, name: object) -> None:
        with self._without_trailing_comma(self._container(keys)):
            super().remove(keys, name)

    def _insert(self, container: _Container, label: str, value: object) -> None:
        with self._without_trailing_comma(container):
            super()._insert(self._scan(container.opening), label, value)

    def _without_comments(self, text: str) -> str:
        code = super()._without_comments(text)
        return _STRING_OR_LAST_COMMA.sub(lambda found: found[1] or " ", code)

    @contextlib.contextmanager
    def _without_trailing_comma(self, container: _Container) -> Iterator[None]:
        """Take a trailing comma out during an edit, and put it back after the new last member."""
        after = container.members[-1].end if container.members else container.closing
        comma = super()._without_comments(self._text).find(",", after, container.closing)
        if comma >= 0:
            self._splice((comma, comma + 1, ""))
        yield
        if comma >= 0 and (members := self._scan(container.opening).members):
            self._splice((members[-1].end, members[-1].end, ","))


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is no number in JSON")


def _cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("//", "/*")):
        return "a comment, which the agent does not accept there"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "a comma before the closing bracket, which the agent does not accept"
    return f"{error.msg} (column {error.colno})"


def _blank_comment(match: re.Match[str]) -> str:
    """Spaces in a comment's place keep every offset and line number."""
    is_string, never_ends = match[1], match[2] == ""
    return match[0] if is_string or never_ends else re.sub(r"[^\r\n]", " ", match[0])
