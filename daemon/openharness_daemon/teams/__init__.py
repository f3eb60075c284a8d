"""What a team is on disk and what the user approved of it: shared by the Builder and the Runner."""
