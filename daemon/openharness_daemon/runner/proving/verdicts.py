"""The line that a teammate ends its report with."""

import re

LONGEST_ENDING = 2000  # characters of a report that are searched, or quoted
LONGEST_CLOSING = 300  # characters that may follow `done`; after more, it was only quoted
KNOWN = ("done", "blocked", "changes")

_LABEL = r"(?:(?:final|overall|my) )?verdict"
_KNOWN = r"[\W_]{1,20}(?:(?:needs?|requests?)[ _])?(done|blocked|changes)(?![^\W_])"
_UNKNOWN = r"[*_ ]{0,4}[:|\n–—-][\W_]{0,20}([^\W_]{1,40})"
_START = r"(?:^(?:[^\w\n]|[\d_]){0,20}|[.!?] +[*_]{0,3})"
# It starts a line or a sentence, or else ends the report.
_VERDICT = re.compile(
    rf"{_START}{_LABEL}(?:{_KNOWN}|{_UNKNOWN})|\s[*_]{{0,3}}{_LABEL}{_KNOWN}[*_.\s]*\Z",
    re.IGNORECASE | re.MULTILINE,
)


def read(report: str) -> str | None:
    """The word of its last verdict, in lower case. That may be none of the known ones."""
    ending = report[-LONGEST_ENDING:]
    for found in reversed([*_VERDICT.finditer(ending)]):
        word = next(filter(None, found.groups())).lower()
        rest = ending[found.end() :].strip(" \t")
        if word == "done" and len(rest.strip()) > LONGEST_CLOSING:
            return None
        is_in_quotation = found[0].startswith(">") and re.search(r"\n[^>\n]*\w", rest)
        if not is_in_quotation:
            return word
    return None


def gist(report: str) -> str:
    """The end of a report on one line, for an error message."""
    text = re.sub(rf"(?i){_LABEL}{_KNOWN}", "", report[-LONGEST_ENDING:])
    text = " ".join(text.split()).rstrip("*_`#> ")
    return f"…{text[-400:]}" if len(text) > 400 else text or "it gives no reason"
