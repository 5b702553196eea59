"""k nearest neighbours: every k and every fold from one search."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import polars as pl

from ucurve.data.encoding.design import Design
from ucurve.data.encoding.flat import Flat
from ucurve.data.rows import Rows
from ucurve.engines.path import GRID_SIZE, Path, Shortcut
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, check_between, check_flag, count
from ucurve.methods.base import Knob, PreparedMethod, Tunable
from ucurve.methods.knn.index import Index, Metric, Neighbours, Votes, distinct_points, is_short
from ucurve.models.base import FittedModel
from ucurve.numerics import criteria
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import SQUARED
from ucurve.numerics.memory import check_memory
from ucurve.responses.base import averaged


@dataclass(frozen=True, kw_only=True)
class KNN(Tunable):
    """The weighted mean of the k nearest rows, and of all that tie with the k-th.

    Args:
        grid: The values of k to try.
        scale: Whether to standardise the columns. If not, distances are in their own units.
        smoothing: For classes, how many more rows join the vote, shared evenly, so that no
            probability is 0. For counts, about how many more events join it.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.KNN(grid=[1, 20]))
        >>> model.knob
        20
    """

    kind = "knn"
    streamed = "none"
    allowance = 3  # No other method is like it.
    knob = Knob("k", large_is_simple=True, whole=True, least=1)

    scale: bool = True
    smoothing: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "scale", check_flag("scale", self.scale))
        object.__setattr__(self, "smoothing", check_between("smoothing", self.smoothing, 0, 1e6))

    def prepare(self, space: Workspace) -> PreparedMethod:
        return PreparedKNN(space, self.scale, self.smoothing)


@dataclass(frozen=True, eq=False)
class KNNModel(FittedModel):
    """The distinct training points, and what the rows at each vote for."""

    kind = "knn"
    holds_rows = True

    k: int
    metric: Metric
    points: Floats
    votes: Votes

    def without_offset(self, X: Floats, design: Design) -> Floats:
        index = Index(self.points, self.metric)
        nothing = np.zeros((len(X), self.votes.tallies.shape[1]))
        return index.average(Flat(design).matrix(X), self.votes, nothing, np.array([self.k]))[:, 0]

    def neighbours(self, X: Floats, design: Design) -> pl.DataFrame:
        flat, tallies = Flat(design), self.votes.tallies
        queries, index, length = flat.matrix(X), Index(self.points, self.metric), self.k + 8
        while True:  # Until every list reaches the end of the ties with its k-th row.
            lists = index.search(queries, length)
            ends = lists.closes & (tallies[lists.nearest, 0].cumsum(axis=1) >= self.k)
            if ends.any(axis=1).all():
                break
            length *= 4
        row, rank = np.nonzero(np.arange(ends.shape[1]) <= ends.argmax(axis=1)[:, None])
        points, totals = self.points[lists.nearest[row, rank]], tallies[lists.nearest[row, rank]]
        distances = np.sqrt(self.metric.squares(points, queries[row]))
        means = (totals[:, 2:] / totals[:, 1:2]).reshape(len(row), *design.response.shape)
        table: dict[str, Any] = {"row": row, "distance": distances}
        table |= {"rows": totals[:, 0].astype(np.int64), "weight": totals[:, 1]}
        table |= design.response.shown.columns(means)
        for column, x in zip(flat.columns, points.T, strict=True):
            name = f"{column.name}[missing]" if column.is_indicator else column.name
            table[f"{name}'" if name in table else name] = (
                pl.Series(column.levels).gather(x.astype(np.int64)) if column.levels else x
            )
        return pl.DataFrame(table)

    def check(self, design: Design) -> None:
        n, p = len(self.points), len(Flat(design).columns)
        scales, caps, votes = self.metric.scales, self.metric.caps, self.votes
        tallies = votes.tallies
        shapes = [part.shape for part in (self.points, tallies, scales, caps)]
        if shapes != [(n, p), (n, 2 + prod(design.response.shape)), (p,), (p,)] or not p:
            raise ValueError("the training points do not match the features")
        if not all(np.isfinite(part).all() for part in (self.points, tallies, scales)):
            raise ValueError("a training point is not finite")
        priors = votes.smoothing, votes.prior_weight, votes.prior_total
        has_priors = all(0 <= prior < np.inf for prior in priors)
        if not (has_priors and (caps >= 0).all() and (tallies[:, :2] > 0).all()):
            raise ValueError("a weight is not positive")
        if not 1 <= self.k <= tallies[:, 0].sum():
            raise ValueError("k is out of range")


class PreparedKNN(PreparedMethod):
    """k-NN with equal rows as one point, so that ties are free. Folds only change the tallies."""

    def __init__(self, space: Workspace, scale: bool, smoothing: float) -> None:
        super().__init__(space)
        sample, self.smoothing = self.sample, smoothing
        layout = Flat(sample.design)
        flat = layout.matrix(sample.X)
        self.metric = Metric.learn(flat, sample.w, layout.columns, scale)
        self.points, self.point_of_row = distinct_points(flat, self.metric)
        y, w = sample.rates
        outcomes = averaged(sample.response).outcomes(y)
        self.row_tallies = np.column_stack([np.ones(len(y)), w, w[:, None] * outcomes])
        self.for_prior = averaged(sample.response).tallies(y, w)

    def default_grid(self) -> Floats:
        most = min(GRID_SIZE, self.space.fewest, len(self.sample) - 1)
        return np.arange(most, 0, -1, dtype=np.float64)

    def fit(self, rows: Rows, knobs: Floats) -> "KNNPath":
        if knobs[0] > self.space.fewest:
            raise InputError(
                f"Can't average {knobs[0]:.0f} neighbours: the smallest training set has "
                f"{count(self.space.fewest, 'row')}.",
                hint=f"Keep k to {self.space.fewest} or less.",
            )
        return KNNPath(self, rows, knobs)

    def prior(self, totals: Floats) -> tuple[Floats, Floats]:
        return averaged(self.sample.response).prior(totals, self.smoothing)

    def work(self) -> float:
        # Boxes rule out fewer points with each column, and from about 20 they rule out none.
        n, p = self.points.shape
        scanned = min(n, 600 * 2 ** (min(p, 60) / 2))
        search = float(n * (scanned * p / 12 + 20_000))
        return search + len(self.sample) * self.space.fits * 1_500

    def leave_one_out(self, path: Path) -> Shortcut | None:
        assert isinstance(path, KNNPath)
        if path.knobs[0] >= len(path.rows):
            return None

        def predict(index: Ints) -> Floats:
            left_out = self.row_tallies[index]  # Without the row, the prior differs a little too.
            weight, total = self.prior(path.totals - self.for_prior[index])
            left_out[:, 1] += path.votes.prior_weight - weight
            left_out[:, 2] += path.votes.prior_total - total
            return self.sample.with_offset(path.average(index, left_out, path.ks), index)

        return predict

    def criteria(self, path: Path) -> dict[str, Floats]:
        if self.sample.response.loss() != SQUARED:
            return {}
        n = len(path.rows)
        return {"gcv": criteria.gcv(n * path.training_loss(SQUARED), path.df, n)}

    def is_limit(self, path: Path, position: int) -> bool:
        knobs = path.knobs
        return bool(knobs[0] >= self.space.fewest - 1 if position == 0 else knobs[-1] == 1)

    def neighbours(self, k: int) -> Neighbours:
        """Each point's neighbours: enough that few lists run short without held-out rows."""
        share = max(self.space.fewest / len(self.sample), 0.4)
        length = int((k + 3 * np.sqrt(k * (1 - share))) / share) + 6
        needed = 5 * len(self.points) * length
        check_memory(needed, f"Finding {k:,} neighbours", hint="Use a smaller k.")
        return self.space.shared.get(
            (self, length), lambda: Index(self.points, self.metric).search(self.points, length)
        )


class KNNPath(Path):
    def __init__(self, prepared: PreparedKNN, rows: Rows, knobs: Floats) -> None:
        super().__init__(prepared.sample, rows, knobs, df=len(rows) / knobs)
        self.prepared = prepared
        self.ks = knobs.astype(np.int64)
        index = rows.index
        points, n_points = prepared.point_of_row[index], len(prepared.points)
        sums = [np.bincount(points, column, n_points) for column in prepared.row_tallies[index].T]
        tallies = np.column_stack(sums).astype(np.float64, copy=False)
        self.totals = prepared.for_prior[index].sum(axis=0)
        self.votes = Votes(tallies, prepared.smoothing, *map(float, prepared.prior(self.totals)))

    def without_offset(self, index: Ints) -> Floats:
        return self.average(index, np.zeros((len(index), self.votes.tallies.shape[1])), self.ks)

    def without_offset_at(self, index: Ints, position: int) -> Floats:
        nothing = np.zeros((len(index), self.votes.tallies.shape[1]))
        return self.average(index, nothing, self.ks[position : position + 1])[:, 0]

    def average(self, index: Ints, left_out: Floats, ks: Ints) -> Floats:
        """Predictions for rows of the sample, each without its tally in ``left_out``."""
        points = self.prepared.point_of_row[index]
        out = self.prepared.neighbours(self.ks[0]).average(points, self.votes, left_out, ks)
        if (short := is_short(out)).any():  # Their near neighbours were mostly held out.
            training, votes = self._training()
            queries = self.prepared.points[points[short]]
            search = Index(training, self.prepared.metric)
            out[short] = search.average(queries, votes, left_out[short], ks)
        return out

    def model(self, position: int) -> FittedModel:
        return KNNModel(int(self.ks[position]), self.prepared.metric, *self._training())

    def _training(self) -> tuple[Floats, Votes]:
        present = self.votes.tallies[:, 0] > 0
        votes = replace(self.votes, tallies=self.votes.tallies[present])
        return self.prepared.points[present], votes
