"""Qwen Code's hooks for notes."""

from openharness_agents.contract.launching.notes import Notes


class QwenNotes(Notes):
    edit_tools = ("write_file", "edit", "notebook_edit")


NOTES = QwenNotes()
