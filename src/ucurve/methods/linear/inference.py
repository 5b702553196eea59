"""What least squares says of its own uncertainty."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from ucurve.methods.linear.regression import Regression
from ucurve.methods.linear.training import Training
from ucurve.numerics.arrays import Floats, ratio
from ucurve.numerics.factor import CholeskyFactor

# A row with less room than this to differ from its own fit is fitted exactly.
EXACT = 1e-10


@dataclass(frozen=True, eq=False)
class Inference:
    """A least-squares fit's sums of squares and covariance, with weights on the caller's scale.

    (XᵀWX)⁻¹ = ``hat`` · hatᵀ, for rows [1, x − origin]. ``robust`` is the like root of the HC3
    covariance, if that was asked for.
    """

    rows: int
    intercept: bool
    rss: float
    tss: float
    log_weights: float
    hat: Floats
    vif: Floats
    robust: Floats | None = None

    @classmethod
    def of(cls, training: Training, factor: CholeskyFactor, rss: float) -> "Inference":
        """``rss`` is for weights of mean 1."""
        regression, inverse = training.regression, factor.axes(training.width)
        w, scale = regression.weights(training.rows), regression.sample.mean_weight
        vif = np.square(inverse).sum(axis=1)
        return cls(
            rows=w.n,
            intercept=training.intercept,
            rss=rss * scale,
            tss=w.total * scale * training.y_sd**2,
            log_weights=w.logs + w.n * float(np.log(scale)),
            hat=training.covariance_root(inverse) / np.sqrt(w.total * scale),
            vif=np.where(vif > 0, vif, np.nan),
        )

    def with_hc3(self, regression: Regression, level: float, slopes: Floats) -> "Inference":
        """With the sandwich that has each squared residual divided by (1 − leverage)²."""
        meat = regression.total(partial(_meat, self.hat, level, slopes), "for standard errors")
        if np.isnan(meat).any():
            return replace(self, robust=np.nan * self.hat)
        variances, axes = np.linalg.eigh(meat)
        return replace(self, robust=self.hat @ axes * np.sqrt(np.maximum(variances, 0)))

    @property
    def rank(self) -> int:
        return int(self.hat.shape[1])

    @property
    def df_residual(self) -> int:
        return self.rows - self.rank

    @property
    def sigma(self) -> float:
        return float(np.sqrt(ratio(self.rss, self.df_residual)))

    @property
    def root(self) -> Floats:
        """A root of the coefficients' covariance."""
        return self.sigma * self.hat if self.robust is None else self.robust

    def check(self, width: int) -> None:
        shapes = {self.hat.shape, self.hat.shape if self.robust is None else self.robust.shape}
        if self.hat.ndim != 2 or shapes != {(width + 1, self.rank)} or self.vif.shape != (width,):
            raise ValueError("the covariance does not match the design")
        if self.df_residual < 1 or not 0 <= self.rss < np.inf or not 0 < self.tss < np.inf:
            raise ValueError("the sums of squares are out of range")

    def statistics(self) -> dict[str, float]:
        """As R's ``summary.lm``: without an intercept, R² and F are about zero, not the mean."""
        n, slopes = self.rows, self.rank - self.intercept
        f = float(ratio(max(self.tss - self.rss, 0), slopes * self.sigma**2))
        variance = self.rss / n if self.rss else np.nan
        loglik = float(self.log_weights - n * (np.log(2 * np.pi * variance) + 1)) / 2
        return {
            "rank": self.rank,
            "df_residual": self.df_residual,
            "rss": self.rss,
            "sigma": self.sigma,
            "r2": 1 - self.rss / self.tss if slopes else 0.0,
            "adj_r2": 1 - self.sigma**2 * (n - self.intercept) / self.tss if slopes else 0.0,
            "f": f,
            "f_df": slopes,
            "f_p": float(fdtrc(slopes, self.df_residual, f)),
            "loglik": loglik,
            "aic": -2 * loglik + 2 * (self.rank + 1),
            "bic": -2 * loglik + float(np.log(n)) * (self.rank + 1),
        }

    def influence(self, residuals: Floats, leverage: Floats) -> dict[str, Floats]:
        """Studentised residuals and Cook's distances, from residuals times √w."""
        room = np.where(1 - leverage > EXACT, 1 - leverage, np.nan)
        inside = ratio(residuals, self.sigma * np.sqrt(room))
        left_out = np.sqrt(ratio(self.df_residual - 1, self.df_residual - inside**2))
        return {
            "standardised": inside,
            "studentised": inside * left_out if self.df_residual > 1 else np.nan * inside,
            "cooks_distance": inside**2 * leverage / (self.rank * room),
        }


def wald_tests(
    estimates: Floats, origin: Floats, root: Floats, df: float, level: float
) -> dict[str, Floats]:
    """Standard errors, tests and intervals, for estimates with the intercept first."""
    se = np.linalg.norm(np.vstack([root[0] - origin @ root[1:], root[1:]]), axis=1)
    se[np.isnan(estimates)] = np.nan
    statistic, margin = ratio(estimates, se), stdtrit(df, (1 + level) / 2) * se
    return {
        "se": se,
        "statistic": statistic,
        "p": 2 * stdtr(df, -np.abs(statistic)),
        "low": estimates - margin,
        "high": estimates + margin,
    }


def _meat(hat: Floats, level: float, slopes: Floats, X: Floats, y: Floats, w: Floats) -> Floats:
    U = (hat[0] + X @ hat[1:]) * np.sqrt(w)[:, None]
    room = 1 - np.square(U).sum(axis=1)
    U *= (np.sqrt(w) * (y - level - X @ slopes) / np.where(room > EXACT, room, np.nan))[:, None]
    return np.asarray(U.T @ U)
