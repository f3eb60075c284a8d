"""Claude Code's hooks for notes."""

from openharness_agents.contract.launching.notes import Notes


class ClaudeNotes(Notes):
    edit_tools = ("Write", "Edit", "MultiEdit", "NotebookEdit")


NOTES = ClaudeNotes()
