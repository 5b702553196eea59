"""New rows: their predictions, ranges, decisions and scores."""
