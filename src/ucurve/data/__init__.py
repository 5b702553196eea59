"""Files read into tables, and tables made into samples of numbers."""
