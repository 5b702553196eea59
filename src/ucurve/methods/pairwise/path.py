"""The path of a pairwise model: the main effects, and then ever more pairs."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from ucurve.data.bases.splines import Ramps
from ucurve.data.encoding.design import Factor
from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.engines.path import Path
from ucurve.methods.pairwise.backfit import Backfit
from ucurve.methods.pairwise.bins import Axis, BinCodes, Binned, encode
from ucurve.methods.pairwise.priors import Margin
from ucurve.methods.pairwise.selection import PairCandidates
from ucurve.methods.pairwise.trends import end_slopes
from ucurve.models.base import FittedModel
from ucurve.models.sums import TermModel
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import kernel
from ucurve.responses.likelihood import Likelihood
from ucurve.responses.links import CappedLog, Link

# The most steps for the main effects, and after each change; and when a step is small enough.
_FIRST_STEPS, _LATER_STEPS, _TOLERANCE = 8, 3, 3e-3
# A trend goes on for this share of its range, so that a wild cell can't run away with it.
_REACH, _REACH_IN_TIME = 0.5, 1.0
# A curve is a model's chief one if it spans this share of the model's own range.
_CHIEF = 0.7


@dataclass(frozen=True)
class Stage:
    """One model on the path. Its ``curves`` and ``cells`` have a row for each linear predictor.

    ``pairs`` names each surface's two axes, and ``df`` has the curves' and then the surfaces'.
    ``slopes`` has those of the curves' two ends.
    """

    link: Link
    level: Floats
    curves: Floats
    pairs: Ints
    cells: Floats
    df: Floats
    slopes: Floats


def grow(
    fit: Backfit, knobs: Floats, named: Sequence[tuple[int, int]]
) -> Iterator[tuple[Backfit, PairCandidates | None]]:
    """The fit at each knob. Pairs are added in batches that double their number.

    A knob between two batches has a branch of its own, so that no model depends on the grid.
    """
    fit.settle(_FIRST_STEPS, _TOLERANCE)
    fit.adapt()
    fit.settle(_LATER_STEPS, _TOLERANCE)
    candidates, reached = None, len(named)
    for knob in knobs.astype(int).tolist():
        if knob and candidates is None:
            candidates = PairCandidates(fit, named)
            _add(fit, candidates, candidates.named)
        while candidates and (batch := 1 << reached.bit_length()) <= knob:
            _add(fit, candidates, candidates.choose(fit, batch - reached))
            reached = batch
        if candidates and knob > reached:
            branch, others = fit, candidates
            if knob < knobs[-1]:
                shared = {id(array): array for array in (*fit.unchanging(), candidates.flat.codes)}
                branch, others = deepcopy((fit, candidates), shared)
            _add(branch, others, others.choose(branch, knob - reached))
            yield branch, others
        else:
            yield fit, candidates


def _add(fit: Backfit, candidates: PairCandidates, pairs: Ints) -> None:
    if len(pairs):
        fit.add(candidates.none, pairs)
        fit.settle(_LATER_STEPS, _TOLERANCE)


class PairwisePath(Path):
    """A path of pairwise models. ``values(index, j)`` gives covariate j of some sample rows."""

    def __init__(
        self,
        sample: Sample,
        rows: Rows,
        knobs: Floats,
        binned: Binned,
        values: Callable[[Ints, int], Floats],
    ) -> None:
        super().__init__(sample, rows, knobs, df=np.zeros(len(knobs)))
        self.binned, self.values, self.chunk = binned.without_rows(), values, 2**14
        features = [sample.features[axis.covariate.feature] for axis in binned.axes]
        self.is_time = np.array([f.is_date or f.name == sample.recipe.time for f in features])
        self.reaches = np.diff(binned.ranges)[:, 0] * np.where(self.is_time, _REACH_IN_TIME, _REACH)
        self.stages: list[Stage] = []
        self.dispersions: list[float] = []
        self.margins: dict[int, Margin] = {}
        # Each bin's bin on its margin, and each margin's number of them.
        self._groups = np.zeros(len(binned.shares), dtype=np.int64)
        self._sizes = np.zeros(len(binned.axes), dtype=np.int64)

    def keep(self, fit: Backfit, candidates: PairCandidates | None, *, is_capped: bool) -> None:
        """Add the fit as it stands, as the next model."""
        if candidates is not None and not self.margins:
            self.margins = dict(zip(candidates.flat.axes.tolist(), candidates.margins, strict=True))
            for j, margin in self.margins.items():
                self._groups[self.binned.bins.span(j)] = margin.groups
                self._sizes[j] = margin.axis.size
        curves, pairs, cells, df = self._terms(fit)
        first = BinCodes(fit.curves.binned.bins.codes[:, :1].copy(), self.binned.bins.starts)
        level = fit.null + (fit.eta[:, 0] - self._sum(first, curves, pairs, cells)[0])
        theta = np.column_stack([level, curves, cells])[None]
        link, (values,) = fit.likelihood.outputs(theta, symmetric=True)
        level, curves, cells = np.split(values, [1, 1 + curves.shape[1]], axis=1)
        self.df[len(self.stages)] = min(fit.df, len(self.rows) * fit.likelihood.contrasts)
        self.dispersions.append(fit.dispersion)
        slopes = end_slopes(self.binned, curves)
        if is_capped:
            # Trends compound under a log link, so only time's and a chief curve's carry on.
            starts = self.binned.bins.starts[:-1]
            spans = np.maximum.reduceat(curves[0], starts) - np.minimum.reduceat(curves[0], starts)
            slopes[:, ~self.is_time & (spans < _CHIEF * np.ptp(fit.eta))] = 0
            rise = (slopes[0] * [-1, 1] * self.reaches[:, None]).max(initial=0)
            link = CappedLog(float(fit.null[0] + fit.eta.max() + rise))
        self.stages.append(Stage(link, level[:, 0], curves.copy(), pairs, cells.copy(), df, slopes))

    def keep_one_class(self, likelihood: Likelihood) -> None:
        """Add an empty model at every knob, since rows of one class leave nothing to fit."""
        link = likelihood.outputs(np.zeros((1, 0, 1)), symmetric=True)[0]
        curves, pairs = np.zeros((0, len(self._groups))), np.zeros((0, 2), dtype=np.int64)
        df, slopes = np.zeros(len(self._sizes)), np.zeros((0, len(self._sizes), 2))
        stage = Stage(link, np.zeros(0), curves, pairs, np.zeros((0, 0)), df, slopes)
        self.stages, self.dispersions = [stage] * len(self.knobs), [0.0] * len(self.knobs)

    def only(self, position: int) -> "PairwisePath":
        """The path of one of its models."""
        path = copy(self)
        path.stages, path.knobs = [self.stages[position]], self.knobs[[position]]
        return path

    def linear_predictor(self, index: Ints, position: int) -> Floats:
        """η without the offset, for rows within the training range: a column for each output."""
        stage, values = self.stages[position], partial(self.values, index)
        bins = BinCodes(encode(self.binned.axes, values, len(index)), self.binned.bins.starts)
        return self._sum(bins, stage.curves, stage.pairs, stage.cells) + stage.level

    def without_offset(self, index: Ints) -> Floats:
        return self.of_bins(*self.encode(index))

    def of_bins(self, bins: BinCodes, beyond: Floats | None = None) -> Floats:
        """Predictions without offsets, for rows that are binned already."""
        return np.stack([self._predict(bins, beyond, stage) for stage in self.stages], axis=1)

    def without_offset_at(self, index: Ints, position: int) -> Floats:
        return self._predict(*self.encode(index), self.stages[position])

    def encode(self, index: Ints) -> tuple[BinCodes, Floats]:
        """Some rows' bins, and how far they are beyond each end of each axis, up to its reach."""
        x = np.array([self.values(index, j) for j in range(len(self.reaches))])
        beyond, reach = x.T[..., None] - self.binned.ranges, self.reaches[:, None]
        beyond = np.nan_to_num(np.clip(beyond, reach * [-1, 0], reach * [0, 1]), copy=False)
        codes = encode(self.binned.axes, x.__getitem__, len(index))
        return BinCodes(codes, self.binned.bins.starts), beyond

    def model(self, position: int) -> FittedModel:
        stage, terms = self.stages[position], []
        axes: list[tuple[Axis, ...]] = [(axis,) for axis in self.binned.axes]
        axes += [(self.margins[a].axis, self.margins[b].axis) for a, b in stage.pairs]
        shapes = [[axis.size for axis in sides] for sides in axes]
        ends = np.cumsum([prod(shape) for shape in shapes])
        tables = np.split(np.hstack([stage.curves, stage.cells]), ends[:-1], axis=1)
        for j in (j for j, table in enumerate(tables) if table.any()):
            factors = tuple(axis.factor for axis in axes[j])
            table = tables[j].reshape(-1, *shapes[j])
            terms.append(Term(factors, table.copy(), is_pure=True, df=float(stage.df[j])))
            if len(factors) == 1 and stage.slopes[:, j].any():
                low, high = self.binned.ranges[j]
                trend = Factor(factors[0].feature, Ramps.beside(low, high, self.reaches[j]))
                terms.append(Term((trend,), stage.slopes[:, j].copy(), df=0.0))
        return TermModel(stage.link, stage.level.copy(), tuple(terms))

    def _terms(self, fit: Backfit) -> tuple[Floats, Ints, Floats, Floats]:
        """The centred curves, the pairs of axes, their centred cells, and each term's df."""
        curves, surfaces = fit.main_effects(), fit.surfaces
        pairs, cells = np.zeros((0, 2), dtype=np.int64), curves[:, :0].copy()
        df = sum((lines.df() for lines in fit.lines), fit.curves.df())
        if surfaces is not None:
            pairs, cells = surfaces.margins.axes[surfaces.pairs.margins], surfaces.values()
            df = np.append(df, surfaces.df())
            for p, pair in enumerate(pairs.tolist()):
                if fit.signs.keys() & pair:
                    self._centre(surfaces.table(cells[0], p), pair, curves[0])
        for j, sign in fit.signs.items():  # A rise that rounding in the sum of terms can't undo.
            curve = curves[0, self.binned.bins.span(j)][:-1]
            curve += sign * 1e-13 * np.abs(fit.eta).max() * np.arange(len(curve))
        shares = self.binned.shares
        curves -= self.binned.by_bin(self.binned.by_axis(curves * shares))
        curves[:, (shares == 0) | (shares > 1 - 1e-12)] = 0
        return curves, pairs, cells, df

    def _centre(self, table: Floats, pair: list[int], curves: Floats) -> None:
        """Move a corrected surface's means along each axis into the main effects."""
        for (j, other), view in zip((pair, pair[::-1]), (table, table.T), strict=True):
            means = view @ self.margins[other].shares
            view -= means[:, None]
            curves[self.binned.bins.span(j)] += means[self.margins[j].groups]
        for j, view in zip(pair, (table, table.T), strict=True):
            view[self.margins[j].shares == 0] = 0

    def _predict(self, bins: BinCodes, beyond: Floats | None, stage: Stage) -> Floats:
        eta = self._sum(bins, stage.curves, stage.pairs, stage.cells)
        if beyond is not None:
            eta += np.tensordot(beyond, stage.slopes, axes=([1, 2], [1, 2]))
        return stage.link.predict(eta + stage.level)

    def _sum(self, bins: BinCodes, curves: Floats, pairs: Ints, cells: Floats) -> Floats:
        eta = np.zeros((len(curves), bins.codes.shape[1]))
        for predictor in zip(curves, cells, eta, strict=True):
            _add_terms(bins, self._groups, self._sizes, pairs, *predictor)
        return eta.T


@kernel
def _add_terms(
    bins: BinCodes,
    groups: Ints,
    sizes: Ints,
    pairs: Ints,
    curves: Floats,
    cells: Floats,
    eta: Floats,
) -> None:
    for j in range(len(bins.codes)):
        codes, values = bins.codes[j], curves[bins.starts[j] :]
        for i in range(len(eta)):
            eta[i] += values[codes[i]]
    start = 0
    for p in range(len(pairs)):
        a, b = pairs[p, 0], pairs[p, 1]
        first, second = groups[bins.starts[a] :], groups[bins.starts[b] :]
        for i in range(len(eta)):
            eta[i] += cells[start + first[bins.codes[a, i]] * sizes[b] + second[bins.codes[b, i]]]
        start += sizes[a] * sizes[b]
