"""PLAN: the interview, and the team that follows from it."""
