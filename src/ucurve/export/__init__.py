"""A model for use outside Python: as SQL, as a rating table, and as a workbook."""
