"""Logistic regression, of two classes or many: what each linear method is for classes."""
