"""The inbox, the threads of a recap, and the notes that agents get about each other."""
