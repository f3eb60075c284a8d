"""`ohctl`: its parser, its output and its commands."""
