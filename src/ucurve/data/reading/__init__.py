"""Reading a table from a file, or from any kind of data frame."""
