"""Codex CLI's hooks for notes."""

from __future__ import annotations

from openharness_agents.contract.notes import Notes, patched_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class CodexNotes(Notes):
    edit_tools = ("apply_patch",)

    def files_of(self, call: Any) -> list[str]:
        return patched_files(call["tool_input"]["command"])


NOTES = CodexNotes()
