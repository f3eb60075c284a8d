"""The first prompt of a hand-off. It is written here, and recognised here in any agent's file."""

import re
import shlex
from typing import NamedTuple

_OPENING = "Take over from "
_CLOSING = "Then go on with that work from where it stopped."
_PROMPT = re.compile(
    rf"{_OPENING}[^\n]{{1,300}}\n\n(.{{1,9000}}?)\n\n{re.escape(_CLOSING)}[^\n]*", re.DOTALL
)
_QUOTING = re.compile(r"<takeover>\nSession: ([^\n]+)\n.*?\n</takeover>", re.DOTALL)


class Takeover(NamedTuple):
    address: str
    """What `brief` takes for the earlier session: its path, or `HOST:ID`."""
    message: str
    """The user's own words, if they added any."""


def prompt(agent: str, command: str, caution: str = "", message: str | None = None) -> str:
    """`agent` is a label with its article, `command` prints the brief, `caution` is one line."""
    text = (
        f"{_OPENING}{agent} session in this project. First run this command, which prints what "
        f"the user asked, what is done, what is open and what failed:\n\n{command}\n\n"
        f"{_CLOSING}{caution}"
    )
    return f"{text}\n\n{message}" if message else text


def quoting(address: str, brief: str) -> str:
    """The start of a prompt that holds the brief itself, for a teammate of a job."""
    return f"<takeover>\nSession: {address}\n{brief.strip()}\n</takeover>\n\n"


def parse(text: str) -> Takeover | None:
    if quoted := _QUOTING.match(text):
        return Takeover(quoted[1], text[quoted.end() :].strip())
    if not (found := _PROMPT.match(text)):
        return None
    try:
        *_, verb, address = shlex.split(found[1])
    except ValueError:
        return None
    return Takeover(address, text[found.end() :].strip()) if verb == "brief" else None
