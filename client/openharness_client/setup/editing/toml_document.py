"""Edits TOML with tomlkit, and reads each result again to check that nothing else changed.

tomlkit does the reading too: agents accept TOML 1.1, which `tomllib` lacks before Python 3.15.
"""

import contextlib
import copy
import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from openharness_agents.contract.launching.registration import Keys
from openharness_client.setup.editing.document import SettingsText
from openharness_client.setup.findings import SetupError

_LINE_END = re.compile(r"\r?\n")


class TomlDocument(SettingsText):
    def set(self, keys: Keys, value: object) -> None:
        if isinstance(value, dict) and self.get(keys) is None and self._add_table(keys, value):
            return
        keys, value = self._with_missing_parents(keys, value)
        expected = copy.deepcopy(self.data)
        _at(expected, keys[:-1])[keys[-1]] = value
        self._edit(keys, expected, lambda parent: operator.setitem(parent, keys[-1], _item(value)))

    def delete(self, keys: Keys) -> None:
        expected = copy.deepcopy(self.data)
        del _at(expected, keys[:-1])[keys[-1]]
        if _parses_to(text := _without_table(self._text, keys), expected):
            self._set_text(text)
        else:
            self._edit(keys, expected, lambda parent: operator.delitem(parent, keys[-1]))

    def is_empty(self, keys: Keys) -> bool:
        return not self.get(keys) if keys else not self._text.strip()

    def _parse(self, text: str) -> dict[str, Any]:
        return _parse(text)

    def _add_table(self, keys: Keys, values: dict[str, object]) -> bool:
        """Add a table at the end, where it cannot come between a comment and its line."""
        if len(keys) > 2:
            return False  # A table inside our own table is written there, and not at the end.
        table = tomlkit.dumps({name: _item(value) for name, value in values.items()})
        gap = ""
        if self._text:
            gap = "\n" if self._text.endswith("\n") else "\n\n"
        addition = f"{gap}[{tomlkit.key(keys).as_string()}]\n{table}"
        try:
            self._set_text(self._text + addition.replace("\n", self._newline))
        except SetupError:
            return False  # A parent table is written inline, so no header can add to it.
        return True

    def _edit(self, keys: Keys, expected: object, change: Callable[[Any], None]) -> None:
        try:
            document = tomlkit.parse(self._text)
            change(_at(document, keys[:-1]))
            text = document.as_string()
            if self._text.count("\r\n") == self._text.count("\n") > 0:
                text = _LINE_END.sub("\r\n", text)
            is_exact = _parses_to(text, expected)
        except (TOMLKitError, ValueError, RecursionError):
            is_exact = False
        if not is_exact:
            raise SetupError(
                f"`{'.'.join(keys)}` cannot be changed without touching other settings",
                fix=f"write it as a [{'.'.join(keys[:2])}] table of its own, then run this again",
            )
        self._set_text(text)

    def _set_text(self, text: str) -> None:
        """A file that had no final newline gets none, so that an edit can be undone exactly."""
        if self._text and not self._text.endswith("\n"):
            text = text.removesuffix("\n").removesuffix("\r")
        self._load(text)


def _parse(text: str) -> dict[str, Any]:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise ValueError(str(error)) from None


def _at(root: Any, keys: Keys) -> Any:
    return functools.reduce(operator.getitem, keys, root)


def _item(value: object) -> object:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({name: _item(inner) for name, inner in value.items()})
    return table


def _without_table(text: str, keys: Keys) -> str:
    """Cut the table's lines but no comment. tomlkit would cut those above the next table too."""
    kept: list[str] = []
    inside = False
    for line in re.split(r"(?<=\n)", text):
        if header := _header(line):
            inside = header[: len(keys)] == list(keys)
            if inside and kept and not kept[-1].strip():
                kept.pop()
        if not inside or line.strip()[:1] in ("", "#"):
            kept.append(line)
    return "".join(kept)


def _header(line: str) -> list[str]:
    keys = []
    with contextlib.suppress(ValueError):
        table = _parse(line) if line.lstrip().startswith("[") else {}
        while isinstance(table, dict) and table:
            key, table = table.popitem()
            keys.append(key)
    return keys


def _parses_to(text: str, expected: object) -> bool:
    try:
        return _comparable(_parse(text)) == _comparable(expected)
    except ValueError:
        return False


def _comparable(value: object) -> object:
    """Leave out empty tables, since one vanishes with the last header that implied it."""
    if not isinstance(value, dict):
        return repr(value)  # As text, nan equals itself.
    inner = {name: _comparable(member) for name, member in value.items()}
    return {name: member for name, member in inner.items() if member != {}}
