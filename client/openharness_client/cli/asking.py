"""Reads what a person types: a line, or a yes to a question."""

import os
import sys

from openharness_client.cli.output import note, sanitized
from openharness_client.errors import InvalidParams, OpenHarnessError


def read_line(prompt: str) -> str:
    sys.stdout.flush()
    print(sanitized(prompt), end="", file=sys.stderr, flush=True)
    try:
        line = sys.stdin.buffer.readline()
    except KeyboardInterrupt:
        note("")
        raise
    if not line:
        note("")
        raise OpenHarnessError("the input ended, so nothing was written")
    return as_text(line).strip()


def confirm(question: str, *, default: bool = False) -> bool:
    while answer := read_line(f"{question} {'[Y/n]' if default else '[y/N]'} ").lower():
        if answer in ("y", "yes", "n", "no"):
            return answer.startswith("y")
    return default


def as_text(typed: bytes | str) -> str:
    try:
        return os.fsencode(typed).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidParams("the text that you gave is not UTF-8") from None
