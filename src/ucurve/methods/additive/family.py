"""The additive model of a number: REML on each training set's moments, then a solve a knob."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dtrtri

from ucurve.data.rows import Rows
from ucurve.errors import InputError, Note
from ucurve.methods.additive.layout import Layout
from ucurve.methods.additive.reml import Reml, Ridged
from ucurve.methods.base import Path, Workspace
from ucurve.methods.linear.family import LinearFamily
from ucurve.methods.linear.path import LinearPath
from ucurve.methods.linear.predictor import Bands, LinearPredictor
from ucurve.methods.linear.training import Training
from ucurve.numerics import criteria
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import SQUARED

# REML is steadier than cross-validation, so a wider grid predicts worse.
MULTIPLIERS = np.array([4, 2, 1, 0.5, 0.25])

NOT_CONVERGED = Note("not-converged", "REML did not converge, so the smoothness is approximate.")


@dataclass(frozen=True)
class Smoothness:
    """A training set's usable columns, their cross-products, and REML's penalty on each."""

    columns: Ints
    G: Floats
    c: Floats
    penalty: Floats

    def at(self, multiplier: float) -> tuple[Ridged, Floats]:
        penalty = np.where(self.penalty > 0, np.maximum(self.penalty * multiplier, 1e-11), 0)
        return Ridged(self.G, penalty), penalty

    def df(self, multiplier: float) -> Floats:
        """Each column's degrees of freedom: the diagonal of A⁻¹G."""
        ridged, penalty = self.at(multiplier)
        return 1 - penalty * ridged.inverse().diagonal()


def usable_columns(training: Training, layout: Layout) -> tuple[Ints, int]:
    """The penalised columns, and those free ones that are not redundant; and how many those are."""
    live = training.live
    free = training.least_squares(live[layout.is_free(live)], by_rows=False).kept
    if len(free) + training.intercept >= training.n:
        raise InputError(
            f"Its unpenalised columns alone would fit {training.n:,} rows exactly.",
            hint="Let it shrink them, with shrink=True.",
        )
    return np.union1d(free, live[~layout.is_free(live)]), len(free)


class AdditiveFamily(LinearFamily):
    def __init__(self, space: Workspace, layout: Layout) -> None:
        super().__init__(space, layout.design)
        self.layout = layout

    def default_grid(self) -> Floats:
        return MULTIPLIERS

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        training = self.training(rows)
        columns, free = usable_columns(training, self.layout)
        if not len(columns):
            return LinearPath(training, knobs, np.zeros((training.width, len(knobs))), 0 * knobs)
        G, c = training.gram_of(columns), training.gram_row(training.width)[columns]
        penalties = self.layout.penalties(columns, training.sd)
        contrasts = self.layout.discount(training.n - training.intercept - free, penalties)
        found, converged = Reml(G, c, penalties, contrasts).minimise()
        path = AdditivePath(
            self, training, knobs, Smoothness(columns, G, c, penalties.diagonal(found))
        )
        path.notes += [NOT_CONVERGED] * (not converged)
        return path

    def work(self) -> float:
        return super().work() + self.space.fits * self.design.width**3

    def criteria(self, path: Path) -> dict[str, Floats]:
        n, w = len(path.rows), self.space.weights(path.rows)
        rss = n * path.mean_loss(path.rows, SQUARED)
        return {"gcv": criteria.gcv(rss, path.df, n)} | criteria.information(rss, path.df, w)

    def is_limit(self, path: Path, position: int) -> bool:
        """The default grid is narrow on purpose."""
        return bool(not MULTIPLIERS[-1] < path.knobs[position] < MULTIPLIERS[0])


class AdditivePath(LinearPath):
    def __init__(
        self, prepared: AdditiveFamily, training: Training, knobs: Floats, smoothness: Smoothness
    ) -> None:
        self.training, self.smoothness = training, smoothness
        beta, df = np.zeros((training.width, len(knobs))), np.full(len(knobs), np.nan)
        for k, multiplier in enumerate(knobs):
            beta[smoothness.columns, k] = smoothness.at(multiplier)[0].solve(smoothness.c)
            if training.rows.is_everything or prepared.space.criterion:
                df[k] = smoothness.df(multiplier).sum()
        super().__init__(training, knobs, beta, df)

    def model(self, position: int) -> LinearPredictor:
        training, smoothness, multiplier = self.training, self.smoothness, self.knobs[position]
        df, inverse = np.zeros(training.width), np.zeros((training.width, len(smoothness.columns)))
        df[smoothness.columns] = smoothness.df(multiplier)
        # The Bayesian covariance σ²A⁻¹/n allows for the bias of smoothing (Wahba, 1983).
        inverse[smoothness.columns] = dtrtri(smoothness.at(multiplier)[0].R)[0]
        spare = max(training.n - df.sum() - training.intercept, 1e-3)
        scale = np.sqrt(self.mean_loss(self.rows, SQUARED)[position] / spare)
        return replace(
            super().model(position),
            bands=Bands(training.covariance_root(inverse) * scale, float(spare)),
            column_df=df,
        )
