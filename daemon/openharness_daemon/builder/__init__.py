"""The Builder: from a project to an approved team of agents."""
