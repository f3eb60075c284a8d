"""What a tool call's arguments say. Sessions keep the names of the version that made the call."""

import os

from openharness_agents.parsing.records import Record
from openharness_agents.patches import patched_files

SHELLS = ("shell", "bash")
SUBAGENTS = ("subagent", "task")


def path_of(given: Record) -> str:
    return str(given.get("path") or given.get("filePath") or "")


def files_edited(tool: str, given: Record) -> list[str]:
    """What a call changes if it succeeds, absolute or from the session's directory."""
    if tool in ("write", "edit", "multiedit"):
        names = [path_of(given)]
    elif tool in ("patch", "apply_patch"):
        names = patched_files(given.get("patchText", ""))
    else:
        return []
    return [os.path.expanduser(name) if name[:2] == "~/" else name for name in names if name]
