"""Choosing and presenting the sessions of an answer."""
