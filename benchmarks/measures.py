"""How good an answer is, whoever gave it. Smaller is better. peers.R has the same."""

import numpy as np

from benchmarks import data

# Every lasso has the same grid, but glmnet stops early, so they are judged at this place on it.
PLACE = 49


def folds(y):
    return np.arange(len(y)) % 10


def is_binary(y):
    return np.isin(y, (0, 1)).all()


def lasso_objective(X, y, penalty, intercept, slopes):
    fitted = intercept + X @ slopes
    if is_binary(y):
        losses = np.logaddexp(0, fitted) - y * fitted
    elif (y == y.round()).all():
        losses = np.exp(fitted) - y * fitted
    else:
        losses = (y - fitted) ** 2 / 2
    return losses.mean() + penalty * np.abs(slopes * X.std(axis=0)).sum()


def distance_from_truth(X, fitted):
    """From the additive function nearest to Friedman's, which is what both fits estimate."""
    a, b = np.pi * X[:, :2].T
    margins = (1 - np.cos(a)) / a + (1 - np.cos(b)) / b - 0.5246631
    truth = data.friedman_mean(X) + 10 * (margins - np.sin(a * b / np.pi))
    return np.mean((fitted - truth) ** 2)


def distance_from_sandwich(X, y, se):
    """The mean relative gap between standard errors and those that endless replicates near."""
    X = np.column_stack([np.ones(len(y)), X])
    solver = np.linalg.pinv(X)
    sandwich = np.linalg.norm(solver * (y - X @ (solver @ y)), axis=1)
    return np.abs(se / sandwich - 1).mean()
