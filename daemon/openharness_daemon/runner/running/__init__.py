"""Taking a job through its steps, and its teammates' processes."""
