"""From a file, or any kind of data frame, to a table."""
