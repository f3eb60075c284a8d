"""Reads the session files that changed into the catalog's database."""
