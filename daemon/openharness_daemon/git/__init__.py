"""Git work that leaves HEAD, the branches, the index and the stash as they are."""
