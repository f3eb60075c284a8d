"""Finds out what a project is and which expertise it lacks, from its files alone."""
