"""Changing files that belong to someone else, so that the change can be taken back."""
