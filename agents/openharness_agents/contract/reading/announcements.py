"""Tells whether a turn goes on after a text, for older files that do not record a turn's end."""

import re

END_CHARACTERS = 300

# A final answer may well say "I'll", so that does not count.
_LAST_SENTENCE = re.compile(r"\b[Ll]et me (?!know)(?:[^.!?\n]|\.(?! ))*\Z")


def announces_call(text: str) -> bool:
    end = text[-END_CHARACTERS:].rstrip()
    return not end or end.endswith((":", "\uff1a")) or bool(_LAST_SENTENCE.search(end))
