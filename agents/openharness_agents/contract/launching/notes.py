"""How an agent's own hooks call `ohctl hook`, and how they take the note that it prints.

That command runs after every edit, so this module and each agent's `notes.py` stay light.
"""

from typing import Any

START, EDIT = "start", "edit"
# `ohctl hook` gives up within a second by itself. This limit ends a run that hangs while it starts.
TIMEOUT_SECONDS = 10


class Notes:
    """The format of hooks that most agents share, and that our own plugins use too."""

    start_event = "SessionStart"
    edit_event = "PostToolUse"
    edit_tools: tuple[str, ...] = ()
    timeout = TIMEOUT_SECONDS
    """The hook's time limit, in the agent's own unit."""

    def session_of(self, call: Any) -> str:
        return str(call["session_id"])

    def files_of(self, call: Any) -> list[str]:
        """The files that an edit has changed, as absolute paths or relative to the call's `cwd`."""
        given = call["tool_input"]
        return [given.get("file_path") or given["notebook_path"]]

    def reply(self, moment: str, note: str) -> object:
        event = self.start_event if moment == START else self.edit_event
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": note}}

    def entries(self, hook: str) -> dict[str, dict[str, Any]]:
        """Our item in each event's list of hooks. `hook` is the start of the shell command."""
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
    """The hook's shell command, which succeeds in silence even after OpenHarness was deleted.

    `cat` then reads the input, since agents report a hook that leaves its input unread.
    """
    return f"{hook} {moment} 2>/dev/null || cat >/dev/null"
