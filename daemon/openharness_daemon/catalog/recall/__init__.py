"""Ranks the turns of sessions for a question, in an index that only a worker's memory holds."""
