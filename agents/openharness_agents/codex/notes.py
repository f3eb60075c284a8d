"""Codex CLI's hooks for notes."""

from typing import Any

from openharness_agents.contract.launching.notes import Notes
from openharness_agents.patches import patched_files


class CodexNotes(Notes):
    edit_tools = ("apply_patch",)

    def files_of(self, call: Any) -> list[str]:
        return patched_files(call["tool_input"]["command"])


NOTES = CodexNotes()
