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


def panel(n, firms, seed):
    """Five columns that go with the firms' effects, and then each row's firm and year."""
    rng = np.random.default_rng(seed)
    firm, year = rng.integers(firms, size=n), rng.integers(20, size=n)
    effect = rng.standard_normal(firms)[firm] + rng.standard_normal(20)[year]
    X = rng.standard_normal((n, 5)) + effect[:, None] / 2
    return np.column_stack([X, firm, year]), X.sum(axis=1) + effect + rng.standard_normal(n)


def policies(n, seed):
    """Motor policies, with about one claim in 14. Levels are as uneven as real ones."""
    rng, truth = np.random.default_rng(seed), np.random.default_rng(0)
    age, bonus = rng.integers(18, 90, n), 50 + rng.exponential(12, n).round()
    table = {"age": age, "bonus": bonus, "car_age": rng.poisson(6, n)}
    table |= {"log_density": rng.normal(6, 2, n), "exposure": rng.uniform(0.05, 1, n)}
    log_rate = -2.6 - 0.005 * (age - 50) + 0.01 * (bonus - 60) + 0.06 * table["log_density"]
    for name, levels in {"region": 40, "brand": 30, "power": 12, "area": 6, "fuel": 2}.items():
        shares = 1 / np.arange(1, levels + 1)
        codes = rng.choice(levels, n, p=shares / shares.sum())
        log_rate += (truth.normal(0, 0.2, levels) * (truth.random(levels) < 0.5))[codes]
        table[name] = np.array([f"{name[0]}{k:02}" for k in range(levels)])[codes]
    claims = rng.poisson(table["exposure"] * np.exp(log_rate))
    return table | {"claims": claims, "fold": rng.integers(5, size=n)}
