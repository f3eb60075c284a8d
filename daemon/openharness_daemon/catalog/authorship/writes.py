"""The lines that a session's edit tools added, read from its transcript on demand."""

import collections
import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.entry import Entry
from openharness_agents.sources.records import Unreadable
from openharness_daemon.catalog.content.literal import strings_in

# The agents' edit tools differ only in how they spell these arguments, as in `oldText`.
_OLD_TEXT, _NEW_TEXT = re.compile("old.*"), re.compile("new.*|content|file_text")
_PATCH_OPENING = "*** Begin Patch"
# A formatter changes these characters, and the line stays the same line.
_IGNORED = dict.fromkeys(map(ord, " \t\r\ufeff'\"`,;"))


class Write(NamedTuple):
    """What one call added."""

    at: float
    name: str
    """The file's name, without its folder."""
    text: str
    is_whole_file: bool
    """Such a call repeats the lines that were there before."""


def key(line: str) -> str:
    return line.translate(_IGNORED)


@functools.lru_cache(maxsize=256)
def writes_of(agent: str, session: str, version: object, names: frozenset[str]) -> list[Write]:
    """The calls that name one of these files, oldest first. `version` is for the cache."""
    source, writes = AGENTS[agent].source, []
    # JSON may escape any other name, so that every record has to be parsed.
    marks = [name.encode() if re.fullmatch(r"[\w .-]+", name, re.ASCII) else b"" for name in names]
    with contextlib.suppress(OSError, Unreadable):
        for part in source.parts(session, False):
            reader = source.reader(part.path, {"tool"})
            records = source.records(part.path, lambda raw: any(mark in raw for mark in marks))
            for call in reader.entries(records):
                named = [name for name in names if name in call.text]
                if named and call.at and not reader.copied_from and (added := _added(call)):
                    writes += [Write(call.at, name, *added) for name in named]
    return writes


def _added(call: Entry) -> tuple[str, bool] | None:
    """None if the call does not tell what it wrote."""
    if call.command and not call.diff:
        return None
    patches = (text for text in strings_in(call.values) if text.startswith(_PATCH_OPENING))
    if patch := call.diff or next(patches, ""):
        lines = patch.split("\n")
        old, new = ([line[1:] for line in lines if line[:1] == sign] for sign in "-+")
        return _without(new, old), not old and "*** Update File" not in patch
    old, new = (list(_lines_under(names, call.values)) for names in (_OLD_TEXT, _NEW_TEXT))
    return (_without(new, old), not old) if new else None


def _lines_under(names: re.Pattern[str], value: object) -> Iterator[str]:
    pairs = value.items() if isinstance(value, dict) else ()
    for name, item in [("", item) for item in value] if isinstance(value, list) else pairs:
        if isinstance(item, str) and names.fullmatch(name):
            yield from item.removesuffix("\n").split("\n")
        else:
            yield from _lines_under(names, item)


def _without(new: Sequence[str], old: Sequence[str]) -> str:
    """A replacement quotes the lines around it, which somebody else may have written."""
    quoted, added = collections.Counter(old), []
    for line in new:
        quoted[line] -= 1
        if quoted[line] < 0:
            added.append(line)
    return "\n".join(added)
