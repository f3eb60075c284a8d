"""ANALYZE: what a project is and which expertise it lacks, read from its files alone."""
