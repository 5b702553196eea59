"""The engine for squared error. It needs only the rows' moments, which folds share."""
