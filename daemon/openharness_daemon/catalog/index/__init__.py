"""Reading what changed into the catalog's database."""
