"""Accuracy on real tables, against boosting."""
