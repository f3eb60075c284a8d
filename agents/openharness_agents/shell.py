"""Command lines that a person can paste, whatever the paths in them hold."""

import os
import shlex
from collections.abc import Iterable


def quote(word: str) -> str:
    """As `shlex.quote`, but what a terminal would obey or hide is spelled out in `$'…'`."""
    return shlex.quote(word) if word.isprintable() else f"$'{''.join(map(_escaped, word))}'"


def join(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def _escaped(character: str) -> str:
    if character in "\\'\t\n":
        return "\\" + {"\t": "t", "\n": "n"}.get(character, character)
    if character.isprintable():
        return character
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(character))
