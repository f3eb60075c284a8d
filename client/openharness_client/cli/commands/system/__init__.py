"""The commands that look after OpenHarness itself."""
