"""Makes a transcript's text fit to print, with no terminal escapes."""

import re

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\))")
# These are control characters, marks that reorder or break a line, and lone surrogates.
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]+")


def printable(text: str) -> str:
    """The text without anything that a terminal would obey, except for tabs and newlines."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, longest: int) -> str:
    line = " ".join(text[: longest * 4].split())
    is_whole = len(line) <= longest and len(text) <= longest * 4
    return line if is_whole else line[: longest - 1].rstrip() + "…"


def gist(text: str) -> str:
    """The text without Markdown's marks, and without an opening such as "Done!" or "The plan:"."""
    text = re.sub(r"\A[^\n#]{1,60}:\s+(?=# )|\A(?:\w+[!.]\s+){1,2}(?=\w+ \w+)", "", text.lstrip())
    return re.sub(r"(?<!\S)#{1,6} |\*\*|```\w*", "", text)
