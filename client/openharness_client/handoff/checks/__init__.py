"""Recognises the tests, linters and builds that a session ran, and how they ended."""
