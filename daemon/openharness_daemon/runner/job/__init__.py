"""What is stored about a job, and the states that it goes through."""
