"""What is asked of a table before a fit."""
