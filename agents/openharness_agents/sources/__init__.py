"""The ways in which agents keep sessions."""
