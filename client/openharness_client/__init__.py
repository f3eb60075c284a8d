"""The OpenHarness client."""
