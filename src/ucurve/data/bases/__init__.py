"""Ways to turn one number into several columns."""
