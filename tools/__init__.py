"""Writes the files that are generated from the code: `python -m tools.generate`."""
