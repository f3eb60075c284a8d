"""Writes a note. Text from a file is limited to characters that mean nothing to a shell."""

import os
import re
import time

from openharness_agents import AGENTS
from openharness_agents.contract.agent import Agent
from openharness_client.setup.grants import brief_command
from openharness_daemon.inbox.notes import Fact

# A note may have 80 tokens. `_TOKEN` only estimates them, and counts up to 4 fewer than o200k_base.
MOST_TOKENS = 76
LONGEST_NAME = 40
STATES = {
    "working": "is working here",
    "waiting": "is working here, waiting for its user",
    "limited": "stopped here at a usage limit",
    "interrupted": "was interrupted here",
    "failed": "failed here",
}

_UNSAFE = re.compile(r"[^\w./@+#-]")
_TOKEN = re.compile(r"[ /]?[A-Z]?[a-z]{1,7}|\d{1,3}|.")


def note_text(facts: list[Fact], reader: Agent, directory: str, ohctl: str) -> str:
    """Describe the first fact, and count the others.

    The command in the note names the other session by its path, or by its id if the path is long.
    """
    other, subject, at = facts[0]
    who, more = f"{AGENTS[other['agent']].a_label} session", len(facts) - 1
    if os.path.isabs(subject):
        news = f'{who}, still running, also edited "{_name(subject, directory)}" {_age(at)}'
    else:
        news = f"{who} {STATES[str(other['state'])]}, {_age(at)}"
    note = f"OpenHarness: {news}{f' ({more} more)' if more else ''}."
    session_id = other["sessionId"]
    choices = [
        f"{note} See: {brief_command(reader, {'sessionId': session_id, 'path': address}, ohctl)}"
        for address in (other["path"], session_id)
        if not _UNSAFE.search(address + session_id)
    ]
    fitting = (one for one in choices if len(_TOKEN.findall(one)) <= MOST_TOKENS)
    return next(fitting, choices[-1] if choices else note)


def _name(file: str, directory: str) -> str:
    """Return a short, safe name. `?` and `*` stand for what is left out, as in a shell."""
    name = _UNSAFE.sub("?", file.removeprefix(os.path.join(os.path.realpath(directory), "")))
    room = LONGEST_NAME if name.isascii() else LONGEST_NAME // 3
    return name if len(name) <= room else f"*{name[-room:]}"


def _age(moment: int) -> str:
    minutes = int(time.time() - moment) // 60
    if minutes < 1:
        return "just now"
    return f"{minutes} min ago" if minutes < 120 else f"{minutes // 60} h ago"
