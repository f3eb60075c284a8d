"""Reads a few words of a session file for a person. The daemon hands out only their place."""

import contextlib
import io
import json
import os
import re

from openharness_agents.sources.zstd import zstd
from openharness_client.results import Pointer

CONTEXT_BYTES = 160
CONTEXT_CHARACTERS = 60

_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["/\\bfnrt]')
# What is left of a string that was inside another; a lone backslash may be meant as it is.
_INNER_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\"')
_STRING_EDGE = re.compile(rb'(?<!\\)"')


def text_at(path: str, place: Pointer) -> str:
    return _unescaped(_read(path, place["offset"], place["length"])).strip()


def match_in_context(path: str, place: Pointer) -> tuple[str, str, str]:
    """The text before a match, the match, and the text after it, within the same string."""
    lead = min(place["offset"], CONTEXT_BYTES)
    end = lead + place["length"]
    raw = _read(path, place["offset"] - lead, end + CONTEXT_BYTES)
    before = _unescaped(_STRING_EDGE.split(raw[:lead])[-1])
    after = _unescaped(_STRING_EDGE.split(raw[end:])[0])
    if len(before) > CONTEXT_CHARACTERS:
        before = "…" + before[-CONTEXT_CHARACTERS:]
    if len(after) > CONTEXT_CHARACTERS:
        after = after[:CONTEXT_CHARACTERS] + "…"
    return before, _unescaped(raw[lead:end]), after


def _read(path: str, offset: int, length: int) -> bytes:
    """Nothing, if the file has gone or changed beyond reading since the daemon saw it."""
    with (
        contextlib.suppress(OSError, EOFError, zstd.ZstdError),
        io.FileIO(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as file,
    ):
        stream = zstd.ZstdFile(file) if path.endswith(".zst") else file
        stream.seek(offset)
        return stream.read(length)
    return b""


def _unescaped(raw: bytes) -> str:
    def decode(escape: re.Match[str]) -> str:
        return str(json.loads(f'"{escape[0]}"'))

    text = _INNER_ESCAPE.sub(decode, _ESCAPE.sub(decode, raw.decode(errors="ignore")))
    return re.sub(r"\s+", " ", text)
