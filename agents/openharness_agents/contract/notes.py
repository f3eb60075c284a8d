"""How an agent's own hooks call `ohctl hook`, and how they take the note that it prints.

That command runs after every edit, so this module and each agent's `notes.py` stay light.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

START, EDIT = "start", "edit"
# The command gives up within a second by itself. This ends one that never got that far.
BACKSTOP_SECONDS = 10

_PATCH_HEADS = tuple(
    f"*** {head}:" for head in ("Add File", "Update File", "Delete File", "Move to")
)


class Notes:
    """The form that most agents share, and that our own plugins speak too."""

    start_event = "SessionStart"
    edit_event = "PostToolUse"
    edit_tools: tuple[str, ...] = ()
    timeout = BACKSTOP_SECONDS
    """In the agent's own unit."""

    def session_of(self, call: Any) -> str:
        return str(call["session_id"])

    def files_of(self, call: Any) -> list[str]:
        """What an edit has changed, absolute or from the call's `cwd`."""
        given = call["tool_input"]
        return [given.get("file_path") or given["notebook_path"]]

    def reply(self, moment: str, note: str) -> object:
        event = self.start_event if moment == START else self.edit_event
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": note}}

    def entries(self, hook: str) -> dict[str, dict[str, Any]]:
        """For each event, our item in its list under `hooks`. `hook` is from the `Offer`."""
        if not hook:
            return {}
        matcher = f"^({'|'.join(self.edit_tools)})$"
        return {
            self.start_event: self.entry(command_line(hook, START)),
            self.edit_event: {"matcher": matcher, **self.entry(command_line(hook, EDIT))},
        }

    def entry(self, command: str) -> dict[str, Any]:
        return {"hooks": [{"type": "command", "command": command, "timeout": self.timeout}]}


def command_line(hook: str, moment: str) -> str:
    """It succeeds in silence even after OpenHarness was deleted.

    `cat` then takes the input, since agents report a hook that leaves theirs unread.
    """
    return f"{hook} {moment} 2>/dev/null || cat >/dev/null"


def patched_files(patch: str) -> list[str]:
    lines = (line.strip() for line in patch.split("\n"))
    return [line.partition(":")[2].strip() for line in lines if line.startswith(_PATCH_HEADS)]
