"""Searches among subsets of terms, for any engine."""
