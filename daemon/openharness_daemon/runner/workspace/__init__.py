"""Collects what teammates change, and brings a job's result to the user's files."""
