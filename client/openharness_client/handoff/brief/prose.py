"""Shortens a plan and a compaction summary by their structure."""

import re
from collections.abc import Iterator

from openharness_client.handoff.brief import fitting

# Only this many characters of a plan or a summary are read.
LONGEST_TEXT = 100_000
STEP_CHARACTERS = 160
# These are the ranks of a plan's lines. The highest rank is left out first.
HEADING, STEP, POINT, DETAIL, CODE = range(5)

_STEP = r" ?(?:\d+[.)] |[-*] \[.\] |\*\*(?:Step|Phase|Task|\d))"
_TITLE = r"(?m)^(?:\d+\. \**([^\n:*]{3,40})\**:\**|#{1,3} (.{3,60})|[ \t]*<(\w{3,40})>) *$"
_PENDING = r"(?i)pending|next.step|current.(?:work|plan)|task.state|in.progress|remaining|to.?do"
_ASKED = r"(?i)request|intent|goal|objective|constraint|instruction|preference|overview"
# Agents wrap a summary in orders to their model, which the next agent must not obey.
_TO_THE_MODEL = (
    r"(?m)^[ \t]*(?:This session is being continued|If you need specific details from before"
    r"|(?:Please c|C)ontinue (?:the conversation|with the last task)|Resume (?:directly|the prior)"
    r"|Another language model started|</\w+>).*"
)


class Plan:
    """A plan that is shortened keeps all its headings and steps before any detail."""

    def __init__(self, heading: str, text: str, flags: str) -> None:
        self._opening, self._flags = f"\n## {heading}\n", flags
        self._lines = list(_ranked(fitting.start_of(text, LONGEST_TEXT)))
        self._is_whole = len(text) <= LONGEST_TEXT
        self._by_rank = sorted(range(len(self._lines)), key=lambda index: self._lines[index][0])
        self._steps = sum(rank <= STEP for rank, _ in self._lines)

    def outline_size(self) -> int:
        return fitting.size(self._text(self._steps))

    def render(self, room: int) -> str:
        return fitting.largest(self._text, range(min(len(self._lines), room) + 1), room)

    def _text(self, count: int) -> str:
        lines = [self._lines[index][1] for index in sorted(self._by_rank[:count])]
        if count <= self._steps < len(self._lines):
            lines = [fitting.line(line, STEP_CHARACTERS) for line in lines]
        text = self._opening + "".join(map(fitting.quoted, lines))
        if count == len(self._lines) and self._is_whole:
            return text
        what = f"{len(self._lines) - count:,} lines" if self._is_whole else "the rest"
        return text + fitting.left_out(what, self._flags)


def _ranked(plan: str) -> Iterator[tuple[int, str]]:
    in_code, under_steps = False, False
    for line in filter(str.strip, plan.split("\n")):
        is_fence = line.lstrip().startswith("```")
        in_code ^= is_fence
        if in_code or is_fence:
            yield CODE, line
        elif line.startswith("#"):
            under_steps = bool(re.search(r"(?i)\b(?:steps|tasks)\b", line))
            yield HEADING, line
        elif line.startswith(("- ", "* ")) and not re.match(_STEP, line):
            yield STEP if under_steps else POINT, line
        else:
            yield STEP if re.match(_STEP, line) else DETAIL, line


def pending_and_asked(summary: str) -> str:
    """The parts of a summary that tell what is pending and what was asked, or else all of it."""
    text = re.sub(_TO_THE_MODEL, "", summary[-LONGEST_TEXT:])
    titles = list(re.finditer(_TITLE, text))
    ends = [*(title.start() for title in titles[1:]), len(text)]
    # A model's notes to itself may come first, with the same titles.
    parts = {
        title[title.lastindex or 0]: text[title.start() : end].strip()
        for title, end in zip(titles, ends, strict=False)
    }
    pending = [part for name, part in parts.items() if re.search(_PENDING, name)]
    asked = [part for name, part in parts.items() if re.search(_ASKED, name)]
    return "\n".join(dict.fromkeys(pending + asked)) or text.strip()
