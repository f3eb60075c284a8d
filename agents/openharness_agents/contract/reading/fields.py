"""Turns the fields of a record, which may hold anything, into values that are safe to keep."""

import os
import re
import zlib
from datetime import UTC, datetime
from typing import Any

from openharness_agents.parsing.records import Record, clean

LONGEST_TITLE = 200
LONGEST_NAME = 200
LONGEST_PATH = 4096
MOST_TOKENS = 1 << 32
# These times lie within the years 2 to 9999, so they can be shown in any time zone.
EARLIEST_SECONDS, LATEST_SECONDS = -62e9, 250e9
# A record of an unexpected shape raises one of these. A reader counts it as `misread`.
WRONG_SHAPE = (AttributeError, KeyError, IndexError, TypeError, ValueError)

Content = str | list[Record]
"""A message's text, or its blocks, each with a `type`."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_parse_iso = datetime.fromisoformat
_COMMITS = re.compile(r"\b(?:commit|cherry-pick|revert|rebase|merge)\b")
_TEMPORARY = re.compile(r"\bmktemp\b|\bcd\W{1,4}(?:(?:private/|var/)?tmp|TMPDIR)\b")


def texts_of(content: Content) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content if block["type"] == "text"]


def without_elements(text: str, tags: str) -> str:
    """The stripped text, without the XML elements at either end whose tag matches the pattern."""
    text = text.strip()
    if not (text.startswith("<") or text.endswith(">")):
        return text
    opening, closing = re.compile(rf"\s*<({tags})(?: [^<>]*)?>"), re.compile(rf"</({tags})>\s*\Z")
    start, end = 0, len(text)
    while (tag := opening.match(text, start)) and (at := text.find(f"</{tag[1]}>", start)) > 0:
        start = at + len(f"</{tag[1]}>")
    # An element at the end must begin a line, since otherwise the user may be asking about it.
    while (tag := closing.search(text, max(start, end - 100), end)) and (
        at := text.rfind(f"\n<{tag[1]}", start, end)
    ) >= 0:
        end = at
    return text[start:end].strip()


def may_commit(command: str) -> bool:
    """Whether the command may make a commit. Even the index needs such a command's output.

    A command that creates its repository in a temporary folder is an experiment, and is left out.
    """
    if not ("git" in command and _COMMITS.search(command)):
        return False
    before, creates, _ = command.partition("git init")
    return not (creates and _TEMPORARY.search(before))


def checksum(text: str) -> int:
    return zlib.crc32(text.strip().encode(errors="replace"))


def edited_paths(directory: str | None, *names: object) -> list[str]:
    """The names that can be paths, made absolute where the directory is known."""
    paths = []
    for value in names:
        if (name := clean(value, LONGEST_PATH)) and "\0" not in name:
            path = f"{directory}/{name}" if directory and name[0] != "/" else name
            if "./" in path or "//" in path or path[-1] in "./":
                path = os.path.normpath(path).replace("//", "/", 1)
            paths.append(path)
    return paths


def count(value: object) -> int:
    """A number of tokens. A missing or impossible one is 0."""
    return value if type(value) is int and 0 <= value < MOST_TOKENS else 0


def parse_time(timestamp: Any) -> float | None:
    try:
        moment = _parse_iso(timestamp)
    except (TypeError, ValueError):
        return None
    # This runs for every message, and subtracting is faster than `timestamp`.
    seconds = ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH).total_seconds()
    return seconds if EARLIEST_SECONDS < seconds < LATEST_SECONDS else None


def epoch_or_none(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 < value < LATEST_SECONDS else None


def absolute_or_none(value: object) -> str | None:
    path = clean(value, LONGEST_PATH)
    return path if path and path.startswith("/") and "\0" not in path else None
