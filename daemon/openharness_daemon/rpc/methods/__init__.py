"""One module per namespace, found by its name and imported on first use."""
