"""Result records as text and JSON."""
