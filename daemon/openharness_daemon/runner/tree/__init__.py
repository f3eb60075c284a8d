"""The user's files: snapshots, worktrees, landing a result and taking it out again."""
