"""What an agent provides."""
