"""The uncertainty of an unpenalised fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import polars as pl
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from ucurve.numerics.arrays import Flags, Floats, ratio

# A row with less room than this to differ from its own fit is fitted exactly.
EXACT = 1e-10
# Coefficients that have no test may give a combination this share of its variance.
_NEGLIGIBLE = 0.05


@dataclass(frozen=True, eq=False)
class Bands:
    """A root of the covariance for rows [1, x − origin], and the residual degrees of freedom."""

    root: Floats
    df: float


@dataclass(frozen=True, eq=False)
class RobustErrors:
    """Standard errors of the kind ``se``, chosen for a ``reason`` unless the caller named them.

    They may rest on so many ``clusters``, and give each coefficient its own ``df``. ``overall`` is
    their Wald test of all the slopes. CR1 has the number of clusters for each of its ``ways``.
    """

    se: str
    reason: str = ""
    clusters: int = 0
    df: Floats | None = None
    overall: dict[str, float] | None = None
    ways: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Inference(ABC):
    """The basis of valid tests of a fit to so many ``rows``. It is saved under its ``kind``."""

    kind: ClassVar[str]

    rows: int
    robust: RobustErrors | None = field(default=None, kw_only=True)

    @abstractmethod
    def statistics(self) -> dict[str, float]: ...

    @abstractmethod
    def check(self, width: int, bands: Bands | None) -> None:
        """Raise ``ValueError`` unless it suits a linear predictor of this width and these bands."""

    @abstractmethod
    def test(self, reduced: dict[str, float]) -> dict[str, float]:
        """The test against a special case of this model, which has these statistics."""

    def covariance(self, bands: Bands | None) -> Bands | None:
        """The covariance of a linear predictor, which may have ``bands`` of its own."""
        return bands

    def finite(self, estimates: Floats) -> Floats:
        """The estimates, with NaN for those that have no finite maximum."""
        return estimates

    def tables(self, names: list[str]) -> dict[str, pl.DataFrame]:
        return {}


@dataclass(frozen=True, eq=False)
class SumsOfSquares(Inference):
    """A least-squares fit's sums of squares and covariance, with weights on the caller's scale.

    (XᵀWX)⁻¹ = ``hat`` · hatᵀ, for rows [1, x − origin]. Any fixed effects have so many ``absorbed``
    parameters, and by themselves leave the sum of squares ``within``.
    """

    kind = "least-squares"

    intercept: bool
    rss: float
    tss: float
    log_weights: float
    hat: Floats
    vif: Floats
    absorbed: int = 0
    within: float | None = None

    @property
    def rank(self) -> int:
        return int(self.hat.shape[1]) + self.absorbed

    @property
    def df_residual(self) -> int:
        return self.rows - self.rank

    @property
    def sigma(self) -> float:
        return float(np.sqrt(ratio(self.rss, self.df_residual)))

    def covariance(self, bands: Bands | None) -> Bands:
        return bands or Bands(self.sigma * self.hat, self.df_residual)

    def tables(self, names: list[str]) -> dict[str, pl.DataFrame]:
        vif = {"term": pl.Series(names, dtype=pl.String), "vif": self.vif}
        return {"vif": pl.DataFrame(vif).fill_nan(None)}

    def test(self, reduced: dict[str, float]) -> dict[str, float]:
        df, gain = self.rank - reduced["rank"], max(reduced["rss"] - self.rss, 0)
        sums = {"rss_reduced": reduced["rss"], "rss": self.rss}
        return sums | _f_test(gain, df, self.sigma**2, self.df_residual)

    def check(self, width: int, bands: Bands | None) -> None:
        if self.hat.ndim != 2 or len(self.hat) != width + 1 or self.vif.shape != (width,):
            raise ValueError("the covariance does not match the design")
        if self.df_residual < 1 or not 0 <= self.rss < np.inf or not 0 < self.tss < np.inf:
            raise ValueError("the sums of squares are out of range")

    def statistics(self) -> dict[str, float]:
        """The figures of R's ``summary.lm``: with no intercept, R² and F are centred on zero."""
        n, slopes = self.rows, self.rank - (self.absorbed or self.intercept)
        null, is_fitted = self.tss if self.within is None else self.within, slopes or self.absorbed
        f = float(ratio(max(null - self.rss, 0), slopes * self.sigma**2))
        test = {"f": f, "df": slopes, "p": float(fdtrc(slopes, self.df_residual, f))}
        test = (self.robust and self.robust.overall) or test
        variance = self.rss / n if self.rss else np.nan
        loglik = float(self.log_weights - n * (np.log(2 * np.pi * variance) + 1)) / 2
        return {
            "rank": self.rank,
            "df_residual": self.df_residual,
            "rss": self.rss,
            "sigma": self.sigma,
            "r2": 1 - self.rss / self.tss if is_fitted else 0.0,
            "adj_r2": 1 - self.sigma**2 * (n - self.intercept) / self.tss if is_fitted else 0.0,
            **({"within_r2": float(1 - ratio(self.rss, null))} if self.absorbed else {}),
            "f": test["f"],
            "f_df": int(test["df"]),
            "f_p": test["p"],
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


@dataclass(frozen=True, eq=False)
class Deviances(Inference):
    """A maximum-likelihood fit's figures. ``runaway`` marks the estimates that separation frees.

    The ``dispersion`` is there if it was estimated, and the log-likelihood unless it is
    −deviance / 2. It has one more parameter if the response ``has_scale``, which a negative
    binomial's ``theta`` is.
    """

    kind = "likelihood"

    parameters: int
    null_parameters: int
    deviance: float
    null_deviance: float
    runaway: Flags
    dispersion: float | None = None
    log_likelihood: float | None = None
    has_scale: bool = False
    theta: float | None = None

    def statistics(self) -> dict[str, float]:
        gain, df = self.null_deviance - self.deviance, self.parameters - self.null_parameters
        chi2 = gain if self.dispersion is None else float(ratio(gain, self.dispersion))
        loglik = -self.deviance / 2 if self.log_likelihood is None else self.log_likelihood
        counted = self.parameters + self.has_scale
        figures = {
            "rank": self.parameters,
            "df_residual": self.rows - self.parameters,
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "chi2": chi2,
            "chi2_df": df,
            "chi2_p": float(chdtrc(df, max(chi2, 0))) if df else np.nan,
            "loglik": loglik,
            "aic": -2 * loglik + 2 * counted,
            "bic": -2 * loglik + float(np.log(self.rows)) * counted,
        }
        if self.robust and (wald := self.robust.overall):
            chi2 = wald["chi2"] if "chi2" in wald else wald["f"] * wald["df"]
            figures |= {"chi2": chi2, "chi2_df": int(wald["df"]), "chi2_p": wald["p"]}
        more = {"dispersion": self.dispersion, "theta": self.theta}
        return figures | {name: value for name, value in more.items() if value is not None}

    def check(self, width: int, bands: Bands | None) -> None:
        if bands is None or self.runaway.shape != (width + 1,) or self.rows < 1:
            raise ValueError("the tests do not match the coefficients")

    def test(self, reduced: dict[str, float]) -> dict[str, float]:
        """The likelihood-ratio test; or the F test, if the dispersion was estimated."""
        df, gain = self.parameters - reduced["rank"], max(reduced["deviance"] - self.deviance, 0)
        if self.theta is not None and self.dispersion is None:  # Each deviance is at its own θ.
            gain = max(2 * (self.statistics()["loglik"] - reduced["loglik"]), 0)
        sums = {"deviance_reduced": reduced["deviance"], "deviance": self.deviance}
        spare = self.rows - self.parameters
        if self.dispersion is not None:
            return sums | _f_test(gain, df, self.dispersion, spare)
        return sums | {"df": df, "df_residual": spare, "chi2": gain, "p": float(chdtrc(df, gain))}

    def finite(self, estimates: Floats) -> Floats:
        return np.where(self.runaway, np.nan, estimates)


@dataclass(frozen=True, eq=False, kw_only=True)
class RatingDeviances(Deviances):
    """A proportional-odds fit's figures. ``checks`` has χ², df and p for each term, and for all."""

    kind = "proportional-odds"

    threshold_se: Floats
    checks: Floats | None = None

    def check(self, width: int, bands: Bands | None) -> None:
        super().check(width, bands)
        if self.threshold_se.ndim != 1 or (
            self.checks is not None and self.checks.shape[1:] != (3,)
        ):
            raise ValueError("the tests do not match the thresholds")


@dataclass(frozen=True, eq=False)
class PinballSums(Inference):
    """A quantile regression's total ``loss``, and that of the best constant."""

    kind = "pinball"

    parameters: int
    loss: float
    null_loss: float

    def statistics(self) -> dict[str, float]:
        """The figures, with Koenker and Machado's (1999) share of the loss that is explained."""
        return {
            "rank": self.parameters,
            "df_residual": self.rows - self.parameters,
            "pinball": self.loss,
            "pseudo_r2": float(1 - ratio(self.loss, self.null_loss)),
        }

    def check(self, width: int, bands: Bands | None) -> None:
        if bands is None or self.rows < 1:
            raise ValueError("the tests do not match the coefficients")

    def test(self, reduced: dict[str, float]) -> dict[str, float]:
        """The losses alone. The test is Wald's."""
        return {"pinball_reduced": reduced["pinball"], "pinball": self.loss}


def _f_test(gain: float, df: float, dispersion: float, spare: int) -> dict[str, float]:
    f = float(ratio(gain / df, dispersion))
    return {"df": df, "df_residual": spare, "f": f, "p": float(fdtrc(df, spare, f))}


def combined_df(combinations: Floats, root: Floats, df: Floats) -> Floats:
    """The harmonic mean of coefficients' df, by their shares of each combination's variance."""
    if (df == df[0]).all():
        return np.full(len(combinations), df[0])
    parts, untested = combinations**2 * np.square(root).sum(axis=1), np.isnan(df)
    shares = ratio(parts, parts.sum(axis=1, keepdims=True))
    combined = ratio(1, shares[:, ~untested] @ (1 / df[~untested]))
    return np.where(shares @ untested < _NEGLIGIBLE, combined, np.nan)


def tests_of(estimates: Floats, se: Floats, df: float | Floats, level: float) -> dict[str, Floats]:
    se = np.where(np.isnan(estimates) | np.isnan(df), np.nan, se)
    statistic, margin = ratio(estimates, se), stdtrit(df, (1 + level) / 2) * se
    return {
        "se": se,
        "statistic": statistic,
        "p": np.asarray(2 * stdtr(df, -np.abs(statistic)), dtype=np.float64),
        "low": estimates - margin,
        "high": estimates + margin,
    }
