"""What needs a person, and what happened: views of the catalog and of the stored jobs."""
