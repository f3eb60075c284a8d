"""The interview, and the manifest and prompts that follow from it."""
