"""What every part of the daemon builds on: its lock, its workers and the user's database."""
