"""Writes a team's files into the project, all of them or none."""
