"""From a table to numbers: features, the design, and the target."""
