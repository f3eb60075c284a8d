"""The commands that open a session, or go on with it."""
