"""Rows that stay in their files, and the passes that sum them up."""
