"""Least squares."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ucurve.data.rows import Rows
from ucurve.errors import Note, count, listing
from ucurve.methods.base import Family, Method, Path, Shortcut, Workspace
from ucurve.methods.linear.family import LinearFamily, leverage_shortcut
from ucurve.methods.linear.path import LinearPath
from ucurve.methods.linear.training import Training
from ucurve.numerics.arrays import Floats
from ucurve.numerics.factor import Triangle


@dataclass(frozen=True, kw_only=True)
class Linear(Method):
    """Least squares on every predictor. A column that the earlier ones determine is dropped."""

    kind = "linear"
    df_unit = ("coefficient", "coefficients")

    def prepare(self, space: Workspace) -> Family:
        return LeastSquaresFamily(space)


class LeastSquaresFamily(LinearFamily):
    def fit(self, rows: Rows, knobs: Floats) -> Path:
        training = self.training(rows)
        triangle = self._reduce(training)
        beta = np.zeros((training.width, 1))
        beta[triangle.kept, 0] = triangle.solve(triangle.qty)
        path = LinearPath(training, knobs, beta, df=np.array([float(len(triangle.kept))]))
        if rows.is_everything:
            path.dropped = np.setdiff1d(np.arange(training.width), triangle.kept)
            path.notes += self._notes(path)
        return path

    def objection(self) -> str | None:
        width = len(self.design.names) + self.design.intercept
        if width < self.space.fewest:
            return None
        return (
            f"Least squares has {count(width, 'coefficient')} and as few as "
            f"{count(self.space.fewest, 'training row')}, which it would fit exactly."
        )

    def leave_one_out(self, path: Path) -> Shortcut:
        training = self.training(path.rows)
        triangle = self._reduce(training)
        rank = len(triangle.kept)
        axes = np.zeros((training.width, rank))
        axes[triangle.kept] = triangle.solve(np.eye(rank))
        return leverage_shortcut(training, axes, triangle.qty, np.ones((rank, 1)))

    @cached_property
    def _shown(self) -> Triangle:
        return self.whole.least_squares(self.whole.live, by_rows=True)

    def _reduce(self, training: Training) -> Triangle:
        if training is self.whole:
            return self._shown
        columns = training.live
        if len(self._shown.kept) + training.intercept < len(self.sample):
            # What is redundant on all rows is so on any, and would only spoil the conditioning.
            columns = np.intersect1d(columns, self._shown.kept)
        return training.least_squares(columns, by_rows=False)

    def _notes(self, path: LinearPath) -> list[Note]:
        notes = []
        if names := tuple(self.design.names[j] for j in path.dropped):
            message = (
                f"Least squares dropped {count(len(names), 'redundant column')}, constant or "
                f"determined by earlier ones: {listing(names)}."
            )
            notes.append(Note("collinear", message, names))
        if path.df[0] >= len(self.sample):
            message = (
                f"Least squares has a coefficient for each of the {len(self.sample):,} rows, so it "
                "fits them exactly and will predict badly. Ridge and the lasso suit such data."
            )
            notes.append(Note("saturated", message))
        return notes
