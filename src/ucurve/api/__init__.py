"""The public functions, and how their arguments become rows and folds."""
