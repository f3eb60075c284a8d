"""What a job must show before it has succeeded: checks that pass, and nobody who objects."""
