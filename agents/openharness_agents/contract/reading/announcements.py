"""Tells whether a model's text announces a call, as "Let me check:" does."""

import re

END_CHARACTERS = 300
LONGEST_REMARK = 300

_COLONS = (":", "\uff1a")
_LAST_SENTENCE = re.compile(r"\b[Ll]et me (?!know)(?:[^.!?\n]|\.(?! ))*\Z")
_INTENTION = re.compile(r"\b(?:[Ll]et me (?!know)|[Ll]et's |I'll |I will |I need to )")


def announces_call(text: str) -> bool:
    """This decides a turn's state, so it is strict: a final answer may well say "I'll"."""
    end = text[-END_CHARACTERS:].rstrip()
    return not end or end.endswith(_COLONS) or bool(_LAST_SENTENCE.search(end))


def is_remark(text: str) -> bool:
    """This only decides where a brief shows a short text, so any stated intention counts."""
    if len(text) >= LONGEST_REMARK:
        return False
    end = text.rstrip()[-1:]
    return end in _COLONS or (end != "?" and bool(_INTENTION.search(text)))
