"""Arithmetic that knows nothing of tables or methods."""
