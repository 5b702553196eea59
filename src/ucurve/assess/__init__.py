"""Splits, cross-validation, nesting and intervals, for any method."""
