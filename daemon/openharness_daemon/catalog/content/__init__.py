"""Answers that read a session on demand: outline and search."""
