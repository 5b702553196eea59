"""Figures, each drawn from records onto axes."""
