"""Methods that are linear in the design matrix, and so can work from its moments."""
