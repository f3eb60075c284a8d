"""Decides whether a job's work is verified, from its checks and its teammates' verdicts."""
