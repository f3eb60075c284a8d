"""Where a job works, and how its result reaches the user's files."""
