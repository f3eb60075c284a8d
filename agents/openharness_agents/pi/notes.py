"""Pi's hooks for notes are an extension, `notes.js`, which speaks the usual form."""

from openharness_agents.contract.notes import Notes

NOTES = Notes()
