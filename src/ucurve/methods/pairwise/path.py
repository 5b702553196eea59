"""The path of a pairwise model: the main effects, and then ever more interactions."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np

from ucurve.data.bases.splines import Ramps
from ucurve.data.encoding.design import Factor
from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.engines.path import Path
from ucurve.methods.pairwise.backfit import Backfit
from ucurve.methods.pairwise.bins import BinCodes, Binned, add_by, encode
from ucurve.methods.pairwise.lookups import Lookup, merged_curves, pruned_curves, pure_lookups
from ucurve.methods.pairwise.selection import Candidates
from ucurve.methods.pairwise.terms import Interaction
from ucurve.methods.pairwise.trends import Trends
from ucurve.models.base import FittedModel
from ucurve.models.sums import TermModel
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.kernel import kernel
from ucurve.responses.likelihood import Likelihood
from ucurve.responses.links import CappedLog, Link

# The most steps for the main effects, and after each change; and when a step is small enough.
_FIRST_STEPS, _LATER_STEPS, _TOLERANCE = 8, 4, 1.5e-3
# A trend goes on for this share of its range, so that a wild cell can't run away with it.
_REACH, _REACH_IN_TIME = 0.5, 1.0
# A curve is a model's chief one if it spans this share of the model's own range.
_CHIEF = 0.7
# Choosing the terms and their priors costs about half as many df again as fitting them.
_SEARCHED = 1.5


@dataclass(frozen=True, eq=False)
class Stage:
    """One model on the path. Its ``curves`` have a row for each linear predictor.

    ``df`` has each curve's degrees of freedom, and ``slopes`` the slopes of its two ends.
    """

    link: Link
    level: Floats
    curves: Floats
    lookups: Sequence[Lookup]
    df: Floats
    slopes: Floats


def grow(
    fit: Backfit, knobs: Floats, named: Sequence[tuple[int, ...]], order: int
) -> Iterator[Backfit]:
    """The fit at each knob. Interactions are added in batches that double their number.

    A knob between two batches has a branch of its own, so that no model depends on the grid.
    """
    _fit_main_effects(fit)
    candidates, reached = None, len(named)
    for knob in knobs.astype(int).tolist():
        if knob and candidates is None:
            candidates = Candidates(fit, named, order)
            _add(fit, candidates.named)
        while candidates and (batch := 1 << reached.bit_length()) <= knob:
            _add(fit, candidates.choose(fit, batch - reached))
            reached = batch
        if candidates and knob > reached:
            branch, others = fit, candidates
            if knob < knobs[-1]:
                shared = {id(part): part for part in (*fit.unchanging(), candidates.margins)}
                branch, others = deepcopy((fit, candidates), shared)
            _add(branch, others.choose(branch, knob - reached))
            yield branch
        else:
            yield fit


def _fit_main_effects(fit: Backfit) -> None:
    fit.note_sharp_residuals()
    fit.settle(_FIRST_STEPS, _TOLERANCE)
    fit.adapt()
    fit.settle(_LATER_STEPS, _TOLERANCE)


def _add(fit: Backfit, terms: Sequence[Interaction]) -> None:
    if not terms:
        return
    fit.add(terms)
    if terms[0].is_box:  # The curves hold a blurred copy of the box, and would never give it up.
        fit.restart()
        fit.settle(_FIRST_STEPS, _TOLERANCE, only_boxes=True)
        _fit_main_effects(fit)
    else:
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
        self.terms: list[int] = []

    def keep(self, fit: Backfit, trends: Trends, *, is_capped: bool) -> None:
        """Add the fit as it stands, as the next model."""
        self.df[len(self.stages)] = min(fit.df, len(self.rows) * fit.likelihood.contrasts)
        self.dispersions.append(fit.dispersion)
        is_same = self.stages and self.terms[-1] == len(fit.interactions)
        self.terms.append(len(fit.interactions))
        self.stages.append(self.stages[-1] if is_same else self._stage(fit, trends, is_capped))

    def _stage(self, fit: Backfit, trends: Trends, is_capped: bool) -> Stage:
        binned, curves = self.binned, fit.main_effects()
        first = BinCodes(fit.binned.bins.codes[:, :1].copy(), binned.bins.starts)
        whole = [Lookup(term.axes, term.groups, term.values(), 0) for term in fit.interactions]
        level = fit.null + (fit.eta[:, 0] - _sum(first, curves, whole)[0])
        lookups = pure_lookups(fit, curves)
        for j, sign in fit.signs.items():  # A rise that rounding in the sum of terms can't undo.
            curve = curves[0, binned.bins.span(j)][:-1]
            curve += sign * 1e-13 * np.abs(fit.eta).max() * np.arange(len(curve))
        level += self._centre(curves)
        curves = pruned_curves(fit, curves)

        def outputs(values: Floats) -> Floats:
            theta = values.reshape(1, len(values), -1)
            shown = fit.likelihood.outputs(theta, symmetric=True)[1][0]
            return np.ascontiguousarray(shown).reshape(-1, *values.shape[1:])

        slopes = trends.slopes(outputs(curves))
        curves = merged_curves(fit, curves)
        level += self._centre(curves)
        link = fit.likelihood.outputs(level[None, :, None], symmetric=True)[0]
        lookups = [lookup._replace(values=outputs(lookup.values)) for lookup in lookups]
        level, curves = outputs(level), outputs(curves)
        if self.sample.response.is_profiled:
            eta = _sum(fit.binned.bins, curves, lookups)[:, 0] + level
            level += fit.likelihood.recentring(eta, _SEARCHED * fit.df)
            link = fit.likelihood.relinked(link, eta)
        if is_capped:
            # Trends compound under a log link, so only time's and a chief curve's carry on.
            starts, unit = binned.bins.starts[:-1], fit.likelihood.unit
            spans = np.maximum.reduceat(curves[0], starts) - np.minimum.reduceat(curves[0], starts)
            slopes[:, ~self.is_time & (spans < _CHIEF * unit * np.ptp(fit.eta))] = 0
            rise = (slopes[0] * [-1, 1] * self.reaches[:, None]).max(initial=0)
            link = CappedLog(float(unit * (fit.null[0] + fit.eta.max()) + rise))
        df = sum((lines.df() for lines in fit.lines), fit.curves.df())
        return Stage(link, level, curves, lookups, df, slopes)

    def _centre(self, curves: Floats) -> Floats:
        """Measure the curves from their means, which empty bins get too. Returns the means' sum."""
        shares = self.binned.shares
        means = self.binned.by_axis(curves * shares)
        curves -= self.binned.by_bin(means)
        curves[:, (shares == 0) | (shares > 1 - 1e-12)] = 0
        return np.asarray(means.sum(axis=1))

    def keep_one_class(self, likelihood: Likelihood) -> None:
        """Add an empty model at every knob, since rows of one class leave nothing to fit."""
        link, axes = likelihood.outputs(np.zeros((1, 0, 1)), symmetric=True)[0], len(self.reaches)
        curves, slopes = np.zeros((0, len(self.binned.shares))), np.zeros((0, axes, 2))
        self.stages = [Stage(link, np.zeros(0), curves, (), np.zeros(axes), slopes)] * len(
            self.knobs
        )
        self.dispersions, self.terms = [0.0] * len(self.knobs), [0] * len(self.knobs)

    def only(self, position: int) -> "PairwisePath":
        """The path of one of its models."""
        path = copy(self)
        path.stages, path.knobs = [self.stages[position]], self.knobs[[position]]
        return path

    def linear_predictor(self, index: Ints, position: int) -> Floats:
        """η without the offset, for rows within the training range: a column for each output."""
        stage, values = self.stages[position], partial(self.values, index)
        bins = BinCodes(encode(self.binned.axes, values, len(index)), self.binned.bins.starts)
        return _sum(bins, stage.curves, stage.lookups) + stage.level

    def without_offset(self, index: Ints) -> Floats:
        return self.of_bins(*self.encode(index))

    def of_bins(self, bins: BinCodes, beyond: Floats | None = None) -> Floats:
        """Predictions without offsets, for rows that are binned already."""
        distinct = {stage: _predict(bins, beyond, stage) for stage in dict.fromkeys(self.stages)}
        return np.stack([distinct[stage] for stage in self.stages], axis=1)

    def without_offset_at(self, index: Ints, position: int) -> Floats:
        return _predict(*self.encode(index), self.stages[position])

    def encode(self, index: Ints) -> tuple[BinCodes, Floats]:
        """Some rows' bins, and how far they are beyond each end of each axis, up to its reach."""
        x = np.array([self.values(index, j) for j in range(len(self.reaches))])
        (low, high), reach = self.binned.ranges.T[..., None], self.reaches[:, None]
        # A gap is beyond neither end, since fmin and fmax pass over NaN.
        beyond = np.maximum(np.fmin(x - low, 0), -reach), np.minimum(np.fmax(x - high, 0), reach)
        codes = encode(self.binned.axes, x.__getitem__, len(index))
        return BinCodes(codes, self.binned.bins.starts), np.array(beyond).T

    def model(self, position: int) -> FittedModel:
        stage, axes, terms = self.stages[position], self.binned.axes, []
        for j, axis in enumerate(axes):
            if not (curve := stage.curves[:, self.binned.bins.span(j)]).any():
                continue
            is_new = np.r_[True, np.diff(curve[:, :-1]).any(axis=0) | (axis.cuts is None), True]
            factor = axis.factor(is_new.cumsum() - 1)
            terms.append(Term((factor,), curve[:, is_new], is_pure=True, df=float(stage.df[j])))
            if stage.slopes[:, j].any():
                low, high = self.binned.ranges[j]
                trend = Factor(factor.feature, Ramps.beside(low, high, self.reaches[j]))
                terms.append(Term((trend,), stage.slopes[:, j].copy(), df=0.0))
        for sides, groups, values, df in stage.lookups:
            factors = tuple(axes[j].factor(group) for j, group in zip(sides, groups, strict=True))
            terms.append(Term(factors, values.copy(), is_pure=True, df=df))
        return TermModel(stage.link, stage.level.copy(), tuple(terms))


def _predict(bins: BinCodes, beyond: Floats | None, stage: Stage) -> Floats:
    eta = _sum(bins, stage.curves, stage.lookups)
    if beyond is not None and stage.slopes.any():
        eta += np.tensordot(stage.slopes, beyond.T, axes=([2, 1], [0, 1])).T
    return stage.link.predict(eta + stage.level)


def _sum(bins: BinCodes, curves: Floats, lookups: Sequence[Lookup]) -> Floats:
    eta = np.zeros((len(curves), bins.codes.shape[1]))
    for values, total in zip(curves, eta, strict=True):
        _add_curves(bins, values, total)
    for lookup in lookups:
        cells = bins.cells(lookup.axes, lookup.groups)
        for values, total in zip(lookup.values, eta, strict=True):
            add_by(cells, values.reshape(-1), total)
    return eta.T


@kernel
def _add_curves(bins: BinCodes, curves: Floats, eta: Floats) -> None:
    for j in range(len(bins.codes)):
        codes, values = bins.codes[j], curves[bins.starts[j] :]
        for i in range(len(eta)):
            eta[i] += values[codes[i]]
