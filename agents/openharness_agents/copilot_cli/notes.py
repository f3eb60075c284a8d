"""Copilot CLI's hooks for notes."""

import json
from typing import Any

from openharness_agents.contract.launching.notes import Notes
from openharness_agents.copilot_cli import calls


class CopilotNotes(Notes):
    start_event = "sessionStart"
    edit_event = "postToolUse"
    edit_tools = calls.EDITING

    def session_of(self, call: Any) -> str:
        return str(call["sessionId"])

    def files_of(self, call: Any) -> list[str]:
        return calls.files_of(call["toolName"], arguments_of(call))

    def reply(self, moment: str, note: str) -> object:
        return {"additionalContext": note}

    def entry(self, command: str) -> dict[str, Any]:
        return {"type": "command", "bash": command, "timeoutSec": self.timeout}


def arguments_of(call: Any) -> Any:
    """A call's arguments. Some versions of Copilot CLI encode them as JSON a second time."""
    given = call["toolArgs"]
    if isinstance(given, str) and given.lstrip().startswith(("{", '"')):
        return json.loads(given)
    return given


NOTES = CopilotNotes()
