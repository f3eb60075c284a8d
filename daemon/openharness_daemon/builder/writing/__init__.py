"""Produces the text of a team's files, and writes all of them or none."""
