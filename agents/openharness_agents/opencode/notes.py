"""OpenCode's hooks for notes are a plugin, `notes.js`, which passes on a tool's arguments."""

from typing import Any

from openharness_agents.contract.launching.notes import Notes
from openharness_agents.patches import patched_files


class OpenCodeNotes(Notes):
    def files_of(self, call: Any) -> list[str]:
        given = call["tool_input"]
        if "patchText" in given:
            return patched_files(given["patchText"])
        return [given.get("path") or given["filePath"]]


NOTES = OpenCodeNotes()
