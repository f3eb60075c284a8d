"""Tokens and what they would cost."""
