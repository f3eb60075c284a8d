"""The commands that ask the catalog for sessions."""
