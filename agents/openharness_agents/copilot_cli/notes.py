"""Copilot CLI's hooks for notes."""

from __future__ import annotations

from openharness_agents.contract.notes import Notes, patched_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class CopilotNotes(Notes):
    start_event = "sessionStart"
    edit_event = "postToolUse"
    edit_tools = ("create", "edit", "apply_patch")

    def session_of(self, call: Any) -> str:
        return str(call["sessionId"])

    def files_of(self, call: Any) -> list[str]:
        given = arguments_of(call)
        if call["toolName"] != "apply_patch":
            return [given["path"]]
        texts = given.values() if isinstance(given, dict) else [given]
        return [file for text in texts for file in patched_files(str(text))]

    def reply(self, moment: str, note: str) -> object:
        return {"additionalContext": note}

    def entry(self, command: str) -> dict[str, Any]:
        return {"type": "command", "bash": command, "timeoutSec": self.timeout}


def arguments_of(call: Any) -> Any:
    """A call's arguments. Some versions of Copilot CLI encode them as JSON a second time."""
    given = call["toolArgs"]
    if isinstance(given, str) and given.lstrip().startswith(("{", '"')):
        import json

        return json.loads(given)
    return given


NOTES = CopilotNotes()
