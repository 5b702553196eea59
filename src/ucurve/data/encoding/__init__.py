"""A table as numbers: features, the design, and the target."""
