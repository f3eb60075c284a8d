"""Gemini CLI's hooks for notes."""

from openharness_agents.contract.notes import BACKSTOP_SECONDS, Notes


class GeminiNotes(Notes):
    edit_event = "AfterTool"
    edit_tools = ("write_file", "replace")
    timeout = BACKSTOP_SECONDS * 1000


NOTES = GeminiNotes()
