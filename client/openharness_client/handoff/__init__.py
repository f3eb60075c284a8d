"""Reads a session for a person or for the next agent. Nothing here needs the daemon."""
