"""Turns the fields of a record, which may hold anything, into values that are safe to keep."""

import os
import re
import zlib
from datetime import UTC, datetime
from typing import Any

from openharness_agents.sources.records import Record, clean

LONGEST_TITLE = 200
LONGEST_NAME = 200
LONGEST_PATH = 4096
MOST_TOKENS = 1 << 32
LATEST_SECONDS = 250e9  # shortly before the year 10000
WRONG_SHAPE = (AttributeError, KeyError, IndexError, TypeError, ValueError)

Content = str | list[Record]
"""A message's text, or its blocks, each with a `type`."""

_COMMITS = re.compile(r"\b(?:commit|cherry-pick|revert|rebase|merge)\b")
_TEMPORARY = re.compile(r"\bmktemp\b|\bcd\W{1,4}(?:(?:private/|var/)?tmp|TMPDIR)\b")


def texts_of(content: Content) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content if block["type"] == "text"]


def without_elements(text: str, tags: str) -> str:
    """Takes the elements whose tag matches that pattern off both ends of a text, and strips it."""
    text = text.strip()
    if not (text.startswith("<") or text.endswith(">")):
        return text
    opening, closing = re.compile(rf"\s*<({tags})(?: [^<>]*)?>"), re.compile(rf"</({tags})>\s*\Z")
    start, end = 0, len(text)
    while (tag := opening.match(text, start)) and (at := text.find(f"</{tag[1]}>", start)) > 0:
        start = at + len(f"</{tag[1]}>")
    # At the end it must begin a line, or it may be something that the user is asking about.
    while (tag := closing.search(text, max(start, end - 100), end)) and (
        at := text.rfind(f"\n<{tag[1]}", start, end)
    ) >= 0:
        end = at
    return text[start:end].strip()


def may_commit(command: str) -> bool:
    """A reader that keeps no entries must still report such a command and its output.

    One that creates its repository in a temporary folder is a trial, and no work on the project.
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
    return value if type(value) is int and 0 <= value < MOST_TOKENS else 0


def parse_time(timestamp: Any) -> float | None:
    try:
        moment = datetime.fromisoformat(timestamp)
    except (TypeError, ValueError):
        return None
    # In the first and last year, a time zone can push a time out of range.
    if not 1 < moment.year < 9999:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def epoch_or_none(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 < value < LATEST_SECONDS else None


def absolute_or_none(value: object) -> str | None:
    path = clean(value, LONGEST_PATH)
    return path if path and path.startswith("/") and "\0" not in path else None
