"""Noticing which sessions appeared, changed or went."""
