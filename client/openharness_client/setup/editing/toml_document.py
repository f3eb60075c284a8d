"""TOML edits through tomlkit, each checked against what tomli reads afterwards."""

import contextlib
import copy
import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import tomli  # agents read TOML 1.1, which `tomllib` does not before Python 3.15
import tomlkit
from tomlkit.exceptions import TOMLKitError

from openharness_agents.contract.registration import Keys
from openharness_client.setup.editing.document import SettingsText
from openharness_client.setup.findings import SetupError

_LINE_END = re.compile(r"\r?\n")


class TomlDocument(SettingsText):
    def set(self, keys: Keys, value: object) -> None:
        if isinstance(value, dict) and self.get(keys) is None and self._add_table(keys, value):
            return
        keys, value = self._below_existing(keys, value)
        expected = copy.deepcopy(self.data)
        _at(expected, keys[:-1])[keys[-1]] = value
        self._edit(keys, expected, lambda parent: operator.setitem(parent, keys[-1], _item(value)))

    def delete(self, keys: Keys) -> None:
        expected = copy.deepcopy(self.data)
        del _at(expected, keys[:-1])[keys[-1]]
        if _means(text := _without_table(self._text, keys), expected):
            self._load(text)
        else:
            self._edit(keys, expected, lambda parent: operator.delitem(parent, keys[-1]))

    def is_bare(self, keys: Keys) -> bool:
        return not self.get(keys) if keys else not self._text.strip()

    def _parse(self, text: str) -> dict[str, Any]:
        return tomli.loads(text)

    def _add_table(self, keys: Keys, values: dict[str, object]) -> bool:
        """Add a table at the end, where it parts no comment from the line that it describes."""
        if len(keys) > 2:
            return False  # a part of our own table stays with it
        table = tomlkit.dumps({name: _item(value) for name, value in values.items()})
        gap = "\n" if self._text.endswith("\n") else "\n\n" if self._text else ""
        addition = f"{gap}[{tomlkit.key(keys).as_string()}]\n{table}"
        try:
            self._load(self._text + addition.replace("\n", self._newline))
        except SetupError:
            return False  # a table above it is written inline, and so is closed to additions
        return True

    def _edit(self, keys: Keys, expected: object, change: Callable[[Any], None]) -> None:
        try:
            document = tomlkit.parse(self._text)
            change(_at(document, keys[:-1]))
            text = document.as_string()
            if self._text.count("\r\n") == self._text.count("\n") > 0:
                text = _LINE_END.sub("\r\n", text)
            faithful = _means(text, expected)
        except (TOMLKitError, ValueError, RecursionError):
            faithful = False
        if not faithful:
            raise SetupError(
                f"`{'.'.join(keys)}` cannot be changed without touching other settings",
                fix=f"write it as a [{'.'.join(keys[:2])}] table of its own, then run this again",
            )
        self._load(text)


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
        table = tomli.loads(line) if line.lstrip().startswith("[") else {}
        while isinstance(table, dict) and table:
            key, table = table.popitem()
            keys.append(key)
    return keys


def _means(text: str, expected: object) -> bool:
    try:
        return _meaning(tomli.loads(text)) == _meaning(expected)
    except ValueError:
        return False


def _meaning(value: object) -> object:
    """The data less its empty tables, which vanish with the last header that implied them."""
    if not isinstance(value, dict):
        return repr(value)  # nan equals itself this way
    inner = {name: _meaning(member) for name, member in value.items()}
    return {name: member for name, member in inner.items() if member != {}}
