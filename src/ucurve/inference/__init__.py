"""Tests, contrasts and diagnostics of a model whose standard errors are valid."""
