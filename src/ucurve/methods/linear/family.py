"""What all linear methods do alike: criteria, and the leverage shortcut."""

from functools import cached_property

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.errors import Note, count, listing
from ucurve.methods.base import Path, PreparedMethod, Shortcut, Workspace
from ucurve.methods.linear.regression import Regression
from ucurve.methods.linear.training import Training
from ucurve.numerics import criteria
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.factor import CholeskyFactor
from ucurve.numerics.losses import SQUARED


class LinearFamily(PreparedMethod):
    """A family that is fitted to a design matrix: the sample's, unless it has its own."""

    def __init__(self, space: Workspace, design: Design | None = None) -> None:
        super().__init__(space)
        self.design = design or self.sample.design

    @cached_property
    def regression(self) -> Regression:
        return Regression.shared(self.space, self.design)

    @cached_property
    def whole(self) -> Training:
        """The training set of all rows."""
        return self.space.shared.get(
            (Training, self.design), lambda: Training(self.regression, self.space.everything)
        )

    @cached_property
    def whole_factor(self) -> CholeskyFactor:
        """Least squares on all rows and columns."""
        return self.space.shared.get(
            (CholeskyFactor, self.design),
            lambda: self.whole.least_squares(self.whole.live, by_rows=False),
        )

    def training(self, rows: Rows) -> Training:
        return self.whole if rows.is_everything else Training(self.regression, rows)

    def noise(self, training: Training, path: Path) -> float | None:
        """The full model's σ². None if it fits exactly, which criteria would only reward."""
        if len(training.live) + training.intercept >= training.n:
            return None
        whole = training is self.whole
        full = self.whole_factor if whole else training.least_squares(training.live, by_rows=False)
        spare = training.n - len(full.kept) - training.intercept
        return training.n * training.y_sd**2 * full.rss / spare

    def work(self) -> float:
        n, p = len(self.sample), self.design.width
        making = 0 if self.design.is_plain else 15 * n * p
        return making + (n * p + self.space.fits * p * min(n, p)) * min(n, p) / 10

    def is_light(self) -> bool:
        reads_rows = self.space.loss != SQUARED or self.regression.is_wide
        return self.design.width < 150 and len(self.sample) * self.design.width * reads_rows < 1e5

    def criteria(self, path: Path) -> dict[str, Floats]:
        training, df = self.training(path.rows), path.df
        n = training.n
        rss = n * path.mean_loss(path.rows, SQUARED)
        found = {"gcv": criteria.gcv(rss, df, n)}
        if (noise := self.noise(training, path)) is not None:
            tss = n * training.y_sd**2
            found["cp"] = criteria.mallows_cp(rss, df, n, noise)
            found |= criteria.information(rss, df, self.space.weights(path.rows))
            found["adj_r2"] = criteria.adjusted_r2(rss, df, n, tss, training.intercept)
        return found


def saturation(design: Design, fewest: int) -> str | None:
    """Why an unpenalised fit of every column is pointless, if it is."""
    if (width := design.width + design.intercept) < fewest:
        return None
    return (
        f"It has {count(width, 'coefficient')} and as few as {count(fewest, 'training row')}, "
        "which it would fit exactly."
    )


def redundancy_notes(design: Design, kept: Ints, rows: int) -> list[Note]:
    notes = []
    if names := tuple(design.names[j] for j in np.setdiff1d(np.arange(design.width), kept)):
        message = (
            f"The linear fit dropped {count(len(names), 'redundant column')}, constant or "
            f"determined by earlier ones: {listing(names)}."
        )
        notes.append(Note("collinear", message, names))
    if len(kept) + design.intercept >= rows:
        message = (
            f"The model has a coefficient for each of the {rows:,} rows, so it fits them exactly "
            "and will predict badly. Ridge and the lasso suit such data."
        )
        notes.append(Note("saturated", message))
    return notes


def leverage_shortcut(training: Training, axes: Floats, qty: Floats, keep: Floats) -> Shortcut:
    """Leave-one-out predictions y − residual / (1 − leverage) of a linear smoother.

    Z · ``axes`` has orthonormal columns, on which y has the coordinates ``qty``, and each knob
    keeps its column of ``keep`` of them.
    """
    regression, sample = training.regression, training.regression.sample
    to_axes = training.unscale(axes)
    centre = training.mean * training.intercept
    centre_on_axes = centre[:-1] @ to_axes
    fitted = keep * (training.y_sd * qty)[:, None]

    def predict(index: Ints) -> Floats:
        U = regression.shifted(index) @ to_axes
        U -= centre_on_axes
        y = sample.y[index, None]
        residual = (y - regression.origin[-1] - centre[-1]) - U @ fitted
        free = np.square(U, out=U) @ keep
        free += training.intercept
        free *= -sample.w[index, None] / training.weight
        free += 1
        free[free < 1e-7] = np.nan  # At leverage 1 the formula is 0/0.
        residual /= free
        return np.asarray(np.subtract(y, residual, out=residual))

    return predict
