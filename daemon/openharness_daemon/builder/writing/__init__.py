"""GENERATE: the text of a team's files, and writing them all or not at all."""
