"""How Qwen Code tells that a command or a subagent went into the background, and how it ended."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from openharness_agents.contract.reading.entry import Outcome

_STARTED = re.compile(r"Background (?:shell started|agent launched).*\n(?:task_)?id: (\S{1,200})")
_EXIT_CODE = re.compile(r"exited with code (-?\d{1,9})")
_OUTCOMES: dict[str, Outcome] = {"completed": "ok", "failed": "failed"}


class End(NamedTuple):
    task: str
    outcome: Outcome
    text: str
    exit_code: int | None


def started_in(output: str) -> str | None:
    """The task's id."""
    found = _STARTED.match(output)
    return found[1] if found else None


def ends_in(texts: list[str]) -> Iterator[End]:
    for note in "".join(texts).split("<task-notification>")[1:]:
        result = _field(note, "result")
        code = _EXIT_CODE.fullmatch(result) if _field(note, "kind") == "shell" else None
        outcome = _OUTCOMES.get(_field(note, "status"), "stopped")
        text = _field(note, "output-tail") or result
        yield End(_field(note, "task-id"), outcome, text, int(code[1]) if code else None)


def _field(note: str, tag: str) -> str:
    """Values are escaped, so none holds a tag."""
    return html.unescape(note.partition(f"<{tag}")[2].partition(">")[2].partition(f"</{tag}>")[0])
