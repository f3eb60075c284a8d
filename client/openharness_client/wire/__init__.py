"""Reaching the daemon: paths, the connection, and starting it."""
