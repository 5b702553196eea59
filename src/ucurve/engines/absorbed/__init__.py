"""Designs that are mostly one category's dummies, worked from its codes instead."""
