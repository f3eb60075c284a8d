"""Pi's hooks for notes are an extension, `notes.js`, which uses the common format."""

from openharness_agents.contract.launching.notes import Notes

NOTES = Notes()
