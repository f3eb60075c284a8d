"""A team's files, and what the user approved of them. The Builder and the Runner share this."""
