"""Estimates of test error that need only a fit's RSS and degrees of freedom.

``rss`` is weighted, with weights of mean 1, and ``df`` counts the intercept. A value that is
undefined, because no degree of freedom is left, is NaN.
"""

from dataclasses import dataclass

import numpy as np

from ucurve.numerics.arrays import Floats, ratio

CRITERIA = ("loocv", "gcv", "cp", "aic", "bic", "adj_r2")


@dataclass(frozen=True)
class Weights:
    """Some rows' number, Σw and Σ log w."""

    n: int
    total: float
    logs: float

    @property
    def relative_logs(self) -> float:
        """Σ log w, with weights of mean 1."""
        return float(self.logs - self.n * np.log(self.total / self.n))


def gcv(rss: Floats, df: Floats, n: int) -> Floats:
    """Generalised cross-validation: (RSS / n) / (1 − df / n)²."""
    return ratio(rss * n, np.maximum(n - df, 0) ** 2)


def mallows_cp(rss: Floats, df: Floats, n: int, noise: float) -> Floats:
    """RSS / σ² − n + 2 df, with the full model's estimate of σ², as in R's leaps."""
    return ratio(rss, noise) - n + 2 * df


def log_likelihood(rss: Floats, w: Weights) -> Floats:
    """The Gaussian log-likelihood at the σ that maximises it, as for R's lm."""
    n = w.n
    variance = np.where(rss > 0, rss / n, np.nan)
    return np.asarray((w.relative_logs - n * (np.log(2 * np.pi * variance) + 1)) / 2)


def information(rss: Floats, df: Floats, w: Weights) -> dict[str, Floats]:
    """AIC and BIC. They count σ as a parameter, as R does."""
    deviance = np.where(df < w.n, -2 * log_likelihood(rss, w), np.nan)
    return {"aic": deviance + 2 * (df + 1), "bic": deviance + np.log(w.n) * (df + 1)}


def adjusted_r2(rss: Floats, df: Floats, n: int, tss: float, intercept: bool) -> Floats:
    """1 − (RSS / (n − df)) / (TSS / (n − 1)), with n for n − 1 if there is no intercept."""
    return 1 - ratio(rss * (n - intercept), (n - df) * tss)


def of_smoother(rss: Floats, df: Floats, w: Weights) -> dict[str, Floats]:
    """The criteria that need no full model."""
    return {"gcv": gcv(rss, df, w.n)} | information(rss, df, w)
