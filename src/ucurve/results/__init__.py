"""The results that the public functions return."""
