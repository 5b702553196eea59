"""Several methods on the same folds, and the error of the winner."""
