"""Reads a few words of a session file for a person. The daemon hands out only their place."""

import contextlib
import json
import re

from openharness_agents import AGENTS
from openharness_agents.contract.reading.source import Source
from openharness_agents.dialogs import PLAN_QUESTION
from openharness_agents.parsing.records import Unreadable, parse_object
from openharness_client.handoff.masking import MASK, masked
from openharness_client.handoff.text import one_line
from openharness_client.results import Pointer, Session, TextMatch

PROMPT_CHARACTERS = 200
ANSWER_CHARACTERS = 4000
# More is read around a match than is shown, since masking does not notice half a key.
CONTEXT_BYTES = 1000
CONTEXT_CHARACTERS = 60

_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\["/\\bfnrt]')
# A JSON string inside another is escaped twice. A lone backslash may be meant literally, so fewer
# escapes are decoded the second time.
_INNER_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})+|\\"')
_LINE_END = re.compile(rb"\r?\n")
_STRING_EDGE = re.compile(rb'(?<!\\)"')


def text_at(session: Session, place: Pointer) -> str:
    """The first words of a prompt, from a pointer to its text or to its whole record.

    They are masked, since an agent that lists sessions sends them to its vendor.
    """
    if session.get("host"):  # Its file is on another machine.
        return ""
    raw = _read(session, place)
    if record := parse_object(raw):
        reader = AGENTS[session["agent"]].source.reader(session["path"], {"prompt"})
        text = next((prompt.text for prompt in reader.entries_of(record, (1, 0, 0))), None)
        if text is not None:
            return one_line(masked(text[: 10 * PROMPT_CHARACTERS]), PROMPT_CHARACTERS)
    return _single_spaced(masked(_unescaped(raw[: 10 * PROMPT_CHARACTERS]))).strip()


def answer_at(session: Session, place: Pointer) -> str:
    """Return the end of a record's last answer, unmasked. A proposed plan counts as a question."""
    if session.get("host") or not (record := parse_object(_read(session, place))):
        return ""
    reader = AGENTS[session["agent"]].source.reader(session["path"], {"answer", "plan"})
    entries = reader.entries_of(record, (1, 0, 0))
    if entries and entries[-1].verdict == "proposed":
        return PLAN_QUESTION
    answers = [entry for entry in entries if entry.kind == "answer"]
    return answers[-1].text[-ANSWER_CHARACTERS:] if answers else ""


def match_in_context(session: Session, match: TextMatch) -> tuple[str, str, str]:
    """The text before a match, the match, and the text after it, within one string or line."""
    is_text = "longResult" in match
    place, edge = match.get("longResult", match), _LINE_END if is_text else _STRING_EDGE
    lead = min(place["offset"], CONTEXT_BYTES)
    end = lead + place["length"]
    raw = _read(session, place, lead, CONTEXT_BYTES)
    pieces = (edge.split(raw[:lead])[-1], raw[lead:end], edge.split(raw[end:])[0])
    texts = (one.decode(errors="ignore") if is_text else _unescaped(one) for one in pieces)
    before, found, after = (
        one if is_text else _single_spaced(one) for one in _masked_match(*texts)
    )
    if len(before) > CONTEXT_CHARACTERS:
        before = "…" + before[-CONTEXT_CHARACTERS:]
    if len(after) > CONTEXT_CHARACTERS:
        after = after[:CONTEXT_CHARACTERS] + "…"
    return before, found, after


def _masked_match(before: str, found: str, after: str) -> tuple[str, str, str]:
    """Mask the three as one text. If the match is inside a credential, the mask stands for it."""
    text = masked(before + found + after)
    if MASK not in text:
        return before, found, after
    expected = len(masked(before))
    places = re.finditer(f"{re.escape(MASK)}|{re.escape(found)}", text)
    nearest = min(places, key=lambda place: abs(place.start() - expected))
    return text[: nearest.start()], nearest[0], text[nearest.end() :]


def _read(session: Session, place: Pointer, before: int = 0, after: int = 0) -> bytes:
    """Return no bytes if the session has gone or become unreadable since it was indexed."""
    path, length = place.get("inFile", session["path"]), before + place["length"] + after
    with contextlib.suppress(OSError, Unreadable, KeyError):
        source = Source() if "inFile" in place else AGENTS[session["agent"]].source
        return source.fetch(path, place["offset"] - before, length)
    return b""


def _unescaped(raw: bytes) -> str:
    def decode(escape: re.Match[str]) -> str:
        return str(json.loads(f'"{escape[0]}"'))

    return _INNER_ESCAPE.sub(decode, _ESCAPE.sub(decode, raw.decode(errors="ignore")))


def _single_spaced(text: str) -> str:
    return re.sub(r"\s+", " ", text)
