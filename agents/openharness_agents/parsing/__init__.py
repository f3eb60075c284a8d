"""Turns the bytes of a session file into JSON records. It knows of no agent."""
