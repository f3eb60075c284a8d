"""Gemini CLI's hooks for notes."""

from openharness_agents.contract.launching.notes import TIMEOUT_SECONDS, Notes


class GeminiNotes(Notes):
    edit_event = "AfterTool"
    edit_tools = ("write_file", "replace")
    timeout = TIMEOUT_SECONDS * 1000


NOTES = GeminiNotes()
