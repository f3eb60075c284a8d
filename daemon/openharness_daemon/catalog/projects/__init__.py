"""Which directories belong to which project."""
