"""What Copilot CLI's tools take and give. The hook imports this, so it stays light."""

import re
from typing import Any, NamedTuple

from openharness_agents.contract.launching.hook import possibly_patched_files

SHELLS = ("bash", "powershell")
EDITING = ("create", "edit", "apply_patch")

_ENDED = re.compile(r"<(?:shellId: (\S+) completed|exited) with exit code (-?\d{1,9})>\s*\Z")
_RUNNING = re.compile(r"<command [^<>]{0,60}shellId: ([^\s>]{1,100})[^<>]*>\s*\Z")
_STOPPED = re.compile(r"<command with id: (\S{1,100}) stopped>")
MOST_RUNNING = 256


class Status(NamedTuple):
    started_by: str
    """The id of the call."""
    exit_code: int | None = None
    is_running: bool = False
    is_stopped: bool = False


class Shells:
    """A command that is slow goes on in the background, and a later call learns of its end."""

    def __init__(self) -> None:
        self._running: dict[str, str] = {}

    def status(self, call_id: str, output: str) -> Status:
        """What a call's output tells of its own command, or of the command that it polled."""
        if ended := _ENDED.search(output[-200:]):
            return Status(self._running.pop(ended[1], call_id), int(ended[2]))
        if stopped := _STOPPED.match(output):
            return Status(self._running.pop(stopped[1], call_id), is_stopped=True)
        running = _RUNNING.search(output[-1000:])
        if running and (running[1] in self._running or len(self._running) < MOST_RUNNING):
            return Status(self._running.setdefault(running[1], call_id), is_running=True)
        return Status(call_id)


def patch_in(arguments: Any) -> str:
    """Depending on the model's API, a patch is the whole argument or a field of it."""
    values = arguments.values() if isinstance(arguments, dict) else [arguments]
    return "\n".join(value for value in values if isinstance(value, str))


def files_of(tool: str, arguments: Any) -> list[str]:
    """The files that the call would change."""
    if tool == "apply_patch":
        return possibly_patched_files(patch_in(arguments))
    return [arguments["path"]] if tool in EDITING and "path" in arguments else []


def command_of(tool: str, arguments: Any) -> str:
    return str(arguments.get("command", "")) if tool in SHELLS else ""
