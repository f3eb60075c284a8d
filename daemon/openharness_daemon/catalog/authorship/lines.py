"""Tells apart the sessions that edited one file, by the lines in their edit tools' calls."""

import contextlib
import functools
import os

from openharness_agents import AGENTS
from openharness_agents.sources.records import Unreadable
from openharness_daemon.catalog.content.literal import strings_in


def key(line: str) -> int:
    """No text is kept. A patch puts a sign before each line."""
    return hash(line.strip().removeprefix("+").strip())


@functools.lru_cache(maxsize=64)
def written_by(
    agent: str, session: str, version: object, path: str
) -> list[tuple[float, set[int]]]:
    """The time and the lines of each call that names the file. `version` is for the cache."""
    source, name, calls = AGENTS[agent].source, os.path.basename(path), []
    plain = name.encode() if name.isascii() and '"' not in name and "\\" not in name else b""
    with contextlib.suppress(OSError, Unreadable):
        for part in source.parts(session, False):
            records = source.records(part.path, lambda raw: plain in raw)
            for call in source.reader(part.path, {"tool"}).entries(records):
                if call.at and name in call.text and (call.diff or not call.command):
                    texts = [call.diff] if call.diff else strings_in(call.values)
                    calls.append((call.at, {key(line) for t in texts for line in t.split("\n")}))
    return calls
