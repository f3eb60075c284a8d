"""Reads the verdict with which a teammate ends its report."""

import re

LONGEST_ENDING = 2000  # Only this many characters at the end of a report are searched.
LONGEST_CLOSING = 300  # A `done` that more characters follow was only a quotation.
KNOWN = ("done", "blocked", "changes")

_LABEL = r"(?:(?:final|overall|my) )?verdict"
_KNOWN = r"[\W_]{1,20}(?:(?:needs?|requests?)[ _])?(done|blocked|changes)(?![^\W_])"
_UNKNOWN = r"[*_ ]{0,4}[:|\n–—-][\W_]{0,20}([^\W_]{1,40})"
_START = r"(?:^(?:[^\w\n]|[\d_]){0,20}|[.!?] +[*_]{0,3})"
_AT_A_START = re.compile(rf"{_START}{_LABEL}(?:{_KNOWN}|{_UNKNOWN})", re.IGNORECASE | re.MULTILINE)
_AT_THE_END = re.compile(rf"\s[*_]{{0,3}}{_LABEL}{_KNOWN}[*_.\s]*\Z", re.IGNORECASE)
_ONLY_SPOKEN_OF = re.compile(r"\b(say|give|write|be|is|not|no|a|as|to|with)\W*\Z", re.IGNORECASE)
_CONDITION = re.compile(r"[^\w\n.]*(with|but|if|once|unless|except|pending|after)\b", re.IGNORECASE)


def read(report: str) -> str | None:
    """Return the word of the report's last verdict, in lower case. It may be an unknown one."""
    ending = report[-LONGEST_ENDING:]
    own = [found for found in _AT_A_START.finditer(ending) if not _is_quoted(found)]
    if not (found := own[-1] if own else _AT_THE_END.search(ending)):
        return None
    word, rest = next(filter(None, found.groups())).lower(), ending[found.end() :]
    if word != "done":
        return word
    if condition := _CONDITION.match(rest):
        return f"done {condition[1].lower()}"
    is_mentioned = not own and _ONLY_SPOKEN_OF.search(ending[: found.start()])
    return None if is_mentioned or len(rest.strip()) > LONGEST_CLOSING else word


def _is_quoted(found: re.Match[str]) -> bool:
    """Whether the verdict stands in a quotation, and the report goes on below that.

    A code block is the usual way to write an objection, so there only `done` can be a quotation.
    """
    before, rest = found.string[: found.start()], found.string[found.end() :]
    if (before + found[0]).count("```") % 2 and (found[1] or "").lower() == "done":
        return bool(re.search(r"\b(not|false|wrong|but)\b|n't", rest.partition("```")[2], re.I))
    return found[0].startswith(">") and bool(re.search(r"\n[^>\n]*\w", rest))


def excerpt(report: str) -> str:
    """The end of a report on one line, for an error message."""
    text = re.sub(rf"(?i){_LABEL}{_KNOWN}", "", report[-LONGEST_ENDING:])
    text = " ".join(text.split()).rstrip("*_`#> ")
    return f"…{text[-400:]}" if len(text) > 400 else text or "it gives no reason"
