"""The daemon as a process: start, stop, lock, log, workers and the user's database."""
