"""The benchmarks' simulated tables."""

import numpy as np


def correlated(n, p, seed, rho=0.5, noise_only=False):
    """Gaussian columns with correlation rho^|i − j|. Ten carry twice the noise's variance."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    signal = X[:, np.linspace(0, p - 1, 10).astype(int)].sum(axis=1)
    noise = rng.standard_normal(n) * signal.std() / np.sqrt(2)
    return X, noise if noise_only else signal + noise


def binary(n, p, seed, **settings):
    """The correlated table, with its target cut at zero."""
    X, y = correlated(n, p, seed, **settings)
    return X, (y > 0).astype(float)


def counts(n, p, seed, **settings):
    """The correlated table, with Poisson counts whose log mean is half its standardised target."""
    X, y = correlated(n, p, seed, **settings)
    return X, np.random.default_rng(seed).poisson(np.exp(y / y.std() / 2)).astype(float)


def friedman(n, p, seed):
    """Friedman's first test function of five uniform columns; the rest are noise."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, p))
    return X, friedman_mean(X) + rng.standard_normal(n)


def friedman_mean(X):
    a, b, c, d, e = X[:, :5].T
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def wave(n, seed):
    """A damped sine of one uniform column."""
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x[:, None], np.sin(12 * (x + 0.2)) / (x + 0.2) + rng.standard_normal(n)
