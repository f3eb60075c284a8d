"""The line that a teammate ends its report with."""

import re
from typing import cast

from openharness_daemon.runner.job.states import Verdict

LONGEST_ENDING = 2000  # characters of a report that are searched, or quoted
_VERDICT = r"verdict[\W_]{1,20}(?:(?:needs?|requests?)[ _])?(done|blocked|changes)(?![^\W_])"
_OWN_LINE = re.compile(rf"[\W\d_]*(?:(?:final|overall|my) )?{_VERDICT}", re.IGNORECASE)
_AFTER_TEXT = re.compile(rf"\s[*_]{{0,3}}{_VERDICT}[*_.\s]*$", re.IGNORECASE)
_LABEL = r"verdict[*_]{0,3}:[\s*_`]{0,20}"
_OBJECTION = re.compile(rf"{_LABEL}(blocked|changes)", re.IGNORECASE)
_NOT_DONE = re.compile(rf"{_LABEL}(?!done)([^\W_]{{1,40}})", re.IGNORECASE)


def read(report: str) -> Verdict | None:
    """Markdown may surround it, and a heading "Verdict" may stand above the word."""
    lines = [line for line in report[-LONGEST_ENDING:].splitlines() if any(map(str.isalnum, line))]
    last, pair = "".join(lines[-1:]), " ".join(lines[-2:])
    found = _OWN_LINE.match(last) or _AFTER_TEXT.search(last)
    if not found and re.fullmatch(r"[\W_]*verdict[\W_]*", "".join(lines[-2:-1]), re.IGNORECASE):
        found = _OWN_LINE.match(pair)
    return cast(Verdict, found[1].lower()) if found else None


def passed_over(report: str) -> str | None:
    """What may have been meant as an objection, in a report that ends with no verdict."""
    found = _OBJECTION.search(report) or _NOT_DONE.search(report)
    return found and f"VERDICT: {found[1]}"


def gist(report: str) -> str:
    """The end of a report on one line, for an error message."""
    text = " ".join(_OBJECTION.sub("", report[-LONGEST_ENDING:]).split()).rstrip("*_`#> ")
    return f"…{text[-400:]}" if len(text) > 400 else text or "it gives no reason"
