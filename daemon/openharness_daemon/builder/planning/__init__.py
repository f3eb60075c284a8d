"""The interview, and the team that follows from it."""
