"""What is decided before a teammate is launched."""
