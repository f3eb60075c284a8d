"""The lines that a session's edit tools added, read from its transcript on demand."""

import collections
import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from openharness_agents import AGENTS
from openharness_agents.contract.reading.entry import Entry
from openharness_agents.parsing.records import Unreadable
from openharness_agents.patches import PATCH_OPENING
from openharness_daemon.catalog.content.literal import strings_in

# The agents' edit tools differ only in how they spell these arguments, as in `oldText`.
_OLD_TEXT, _NEW_TEXT = re.compile("old.*"), re.compile("new.*|content|file_text")
# A formatter changes these characters, and the line stays the same line.
_IGNORED = dict.fromkeys(map(ord, " \t\r\ufeff'\"`,;"))


class Write(NamedTuple):
    """What one tool call added to a file."""

    at: float
    name: str
    """The file's name, without its folder."""
    text: str
    is_whole_file: bool
    """Whether the call wrote the whole file, and so repeats the lines that were there."""


def key(line: str) -> str:
    return line.translate(_IGNORED)


@functools.lru_cache(maxsize=256)
def writes_of(agent: str, session: str, version: object, names: frozenset[str]) -> list[Write]:
    """Return the calls that name one of these files, oldest first. `version` keys the cache."""
    source, writes = AGENTS[agent].source, []
    # JSON may escape a name with other characters, so such a name makes every record be parsed.
    marks = [name.encode() if re.fullmatch(r"[\w .-]+", name, re.ASCII) else b"" for name in names]
    with contextlib.suppress(OSError, Unreadable):
        for part in source.files(session, False):
            reader = source.reader(part.path, {"tool"})
            records = source.records(part.path, lambda raw: any(mark in raw for mark in marks))
            for call in reader.entries(records):
                named = [name for name in names if name in call.text]
                if named and call.at and not reader.copied_from and (added := _added(call)):
                    writes += [Write(call.at, name, *added) for name in named]
    return writes


def _added(call: Entry) -> tuple[str, bool] | None:
    """Return the added text and whether it is a whole file, or None if the call does not tell."""
    if call.command and not call.diff:
        return None
    patches = (text for text in strings_in(call.values) if text.startswith(PATCH_OPENING))
    if patch := call.diff or next(patches, ""):
        lines = patch.split("\n")
        old, new = ([line[1:] for line in lines if line[:1] == sign] for sign in "-+")
        return _without(new, old), not old and "*** Update File" not in patch
    old, new = (list(_lines_under(names, call.values)) for names in (_OLD_TEXT, _NEW_TEXT))
    return (_without(new, old), not old) if new else None


def _lines_under(names: re.Pattern[str], value: object) -> Iterator[str]:
    """Yield the lines of each string, at any depth, whose key matches the pattern."""
    if isinstance(value, list):
        for item in value:
            yield from _lines_under(names, item)
    elif isinstance(value, dict):
        for name, item in value.items():
            if isinstance(item, str) and names.fullmatch(name):
                yield from item.removesuffix("\n").split("\n")
            else:
                yield from _lines_under(names, item)


def _without(new: Sequence[str], old: Sequence[str]) -> str:
    """Return the new lines less the old ones, which a replacement quotes but did not write."""
    quoted, added = collections.Counter(old), []
    for line in new:
        quoted[line] -= 1
        if quoted[line] < 0:
            added.append(line)
    return "\n".join(added)
