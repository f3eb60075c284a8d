"""What Copilot CLI's tools take and give. The hook imports this, so it stays light."""

import re
from typing import Any

SHELLS = ("bash", "powershell")
EDITING = ("create", "edit", "apply_patch")

_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)", re.MULTILINE)
_ENDED = re.compile(r"<(?:shellId: (\S+) completed|exited) with exit code (-?\d{1,9})>\s*\Z")
_RUNNING = re.compile(r"<command [^<>]{0,60}shellId: ([^\s>]{1,100})[^<>]*>\s*\Z")
MOST_RUNNING = 256


class Shells:
    """A command that is slow goes on in the background, and a later call learns of its end."""

    def __init__(self) -> None:
        self._running: dict[str, str] = {}

    def outcome(self, call_id: str, output: str) -> tuple[str, int | None] | None:
        """The call that started the command and any exit code; None while it still runs."""
        if ended := _ENDED.search(output[-200:]):
            return self._running.pop(ended[1], call_id), int(ended[2])
        running = _RUNNING.search(output[-1000:])
        if running and running[1] not in self._running and len(self._running) < MOST_RUNNING:
            self._running[running[1]] = call_id
            return None
        return call_id, None


def patch_in(arguments: Any) -> str:
    """Depending on the model's API, a patch is the whole argument or a field of it."""
    values = arguments.values() if isinstance(arguments, dict) else [arguments]
    return "\n".join(value for value in values if isinstance(value, str))


def files_of(tool: str, arguments: Any) -> list[str]:
    """Those that the call would change."""
    if tool == "apply_patch":
        return [path.strip() for path in _PATCHED.findall(patch_in(arguments))]
    return [arguments["path"]] if tool in EDITING and "path" in arguments else []


def command_of(tool: str, arguments: Any) -> str:
    return str(arguments.get("command", "")) if tool in SHELLS else ""
