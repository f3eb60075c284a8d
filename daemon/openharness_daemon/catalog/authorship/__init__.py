"""Which sessions are behind a commit, or behind the lines of a file."""
