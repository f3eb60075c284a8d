"""Runs an approved team as a job. Import its modules directly: an idle daemon loads few."""
