"""Private copies of the user's tree: how one is made, recorded and reset."""
