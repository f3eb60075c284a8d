"""What `init` and `uninstall` ask a person at a terminal."""

import sys


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str, *, default: bool) -> bool:
    while True:
        sys.stdout.flush()
        print(question, "[Y/n] " if default else "[y/N] ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        answer = line.strip().lower()
        if not answer:
            return default and bool(line)  # the end of input is no consent
        if answer in ("y", "yes", "n", "no"):
            return answer.startswith("y")
