"""Rating tables, and tariffs: the models that are such a table, banded, edited or typed."""
