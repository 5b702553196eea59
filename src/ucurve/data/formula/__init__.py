"""Formulas in R's notation, parsed into data. Nothing is ever evaluated as Python."""
