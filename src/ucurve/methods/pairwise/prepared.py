"""A pairwise model's settings, bound to a sample."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from math import comb

import numpy as np

from ucurve.data.bases.bins import Steps
from ucurve.data.rows import Rows
from ucurve.engines.path import Path
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError
from ucurve.methods import shape
from ucurve.methods.base import PreparedMethod
from ucurve.methods.pairwise.backfit import Backfit, BinnedRows
from ucurve.methods.pairwise.bins import MOST_BINS, Binned
from ucurve.methods.pairwise.covariates import covariates_of, find_pairs
from ucurve.methods.pairwise.path import PairwisePath, grow
from ucurve.methods.pairwise.selection import MOST_PAIRED
from ucurve.methods.pairwise.trends import Trends
from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.likelihood import Likelihood
from ucurve.responses.poisson import Poisson
from ucurve.responses.power import PowerVariance
from ucurve.responses.quantile import LogQuantile, Quantile

_GRID = np.array([0.0, 1, 2, 4, 8, 16, 32, 64, 128, 256])
_ROWS_A_TERM, _MONOTONE_BINS = 20, 64
_TAUGHT_TERMS, _ROWS_A_TAUGHT_TERM = 16, 100
# The last batch of terms mattered if it left less than this share of the dispersion.
_WORTH_GOING_ON = 0.9


class PreparedPairwise(PreparedMethod):
    def __init__(
        self,
        space: Workspace,
        link: str | None,
        monotone: Mapping[str, int],
        pairs: Sequence[str | Sequence[str]],
        order: int = 3,
    ) -> None:
        super().__init__(space)
        sample, design = self.sample, self.sample.design
        if not design.features:
            raise InputError("This method needs a predictor.")
        for factor in (factor for term in design.terms for factor in term.factors):
            if isinstance(factor.basis, Steps):
                raise InputError(
                    f"This method finds its own bands, so it can't keep to {factor.label}.",
                    hint='Leave out cut(), or use a method such as "additive" or "ridge".',
                )
        self.wants_log = link == "log"
        self.is_relinked = self.wants_log and not isinstance(sample.response, PowerVariance)
        if self.is_relinked:
            self._check_log()
        # Under a log link that is not the family's, Poisson's keeps the fit one of the mean.
        self.response = Poisson() if self.is_relinked else sample.response
        if self.is_relinked and isinstance(sample.response, Quantile):
            self.response = LogQuantile(sample.response.quantile)
        self.signs = shape.signs(monotone, design)
        self.covariates = covariates_of(sample, without_parts=self.signs)
        self.named, self.order = find_pairs(pairs, self.covariates, design, order), order
        self.levels = [len(covariate.describe(design).levels) for covariate in self.covariates]
        self._parts = {
            c: c.values(sample.X[:, c.feature], design) for c in self.covariates if c.part
        }

    def objection(self) -> str | None:
        if self.wants_log and not self.is_relinked:
            return "The family's link is the log already, so it is the same as pairwise."
        return None

    def default_grid(self) -> Floats:
        most = min(self._possible, max(len(self.sample) // _ROWS_A_TERM, 4))
        return np.unique(np.clip(_GRID, len(self.named), max(most, len(self.named))))

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        path = self._fit(rows, knobs)
        if self.space.races:
            for position in np.flatnonzero(knobs == self._taught_terms(rows)).tolist():
                self.space.shared.get(self._key(rows), partial(path.only, position))
        return path

    def _fit(self, rows: Rows, knobs: Floats) -> PairwisePath:
        if knobs[0] < len(self.named):
            raise InputError(
                f"interactions can't be {knobs[0]:g}: it counts the {len(self.named)} that are "
                "named too."
            )
        training = self.training(rows)
        path = self.path(rows, knobs, training.binned)
        if not training.likelihood.contrasts:
            path.keep_one_class(training.likelihood)
            return path
        trends = Trends(path.binned)
        for fit in grow(self.start(training), knobs, self.named, self.order):
            path.keep(fit, trends, is_capped=self.is_relinked)
        return path

    def taught(self, rows: Rows) -> PairwisePath:
        """The path of one model, to teach another method with. A comparison has it already."""
        knobs = np.array([self._taught_terms(rows)])
        return self.space.shared.get(self._key(rows), lambda: self._fit(rows, knobs))

    def _taught_terms(self, rows: Rows) -> float:
        grid = self.default_grid()
        return float(
            grid[grid <= min(len(rows) / _ROWS_A_TAUGHT_TERM, _TAUGHT_TERMS)].max(initial=grid[0])
        )

    def _key(self, rows: Rows) -> Hashable:
        return (
            PreparedPairwise,
            self.is_relinked,
            tuple(self.signs.items()),
            tuple(self.named),
            self.order,
            rows,
        )

    def distinct(self, rows: Rows) -> tuple[Ints, Floats]:
        """Some rows and their weights. Copies become one row, or they would pass for evidence."""
        index, w = rows.index, self.sample.w if rows.is_everything else self.sample.w[rows.index]
        if (originals := self.sample.originals) is None:
            return index, w
        _, first, position = np.unique(originals[index], return_index=True, return_inverse=True)
        return index[first], np.bincount(position, w).astype(np.float64)

    def path(self, rows: Rows, knobs: Floats, binned: Binned) -> PairwisePath:
        return PairwisePath(self.sample, rows, knobs, binned, self.values)

    def training(self, rows: Rows) -> BinnedRows:
        """The training set of these rows: bins that are learnt from them, and their targets."""
        index, w = self.distinct(rows)
        likelihood = self.likelihood(index, w)
        return BinnedRows(self.binned(index, w), w, likelihood, lambda: [(slice(None), likelihood)])

    def binned(self, index: Ints, w: Floats) -> Binned:
        most = [_MONOTONE_BINS if j in self.signs else MOST_BINS for j in range(len(self.levels))]
        return Binned.learn(self.covariates, partial(self.values, index), self.levels, most, w)

    def likelihood(self, index: Ints, w: Floats, totals: Floats | None = None) -> Likelihood:
        y, w = self.sample.y[index], w * self.sample.mean_weight
        likelihood = self.response.likelihood(y, w, self.sample.offset_of(index), totals)
        return likelihood.uncontrasted()[0]

    def start(self, training: BinnedRows) -> Backfit:
        signs = {j: training.likelihood.direction * sign for j, sign in self.signs.items()}
        return Backfit(training, signs, is_quadratic=self.response.is_least_squares)

    def is_light(self) -> bool:
        return len(self.sample) < 4_000 and self.sample.stream is None

    def work(self) -> float:
        axes, outputs = len(self.covariates), self.sample.response.contrasts
        sweeps = 150 * (axes + len(self.named)) + 1_500
        screening, lines = min(axes, MOST_PAIRED) ** 2, axes * min(axes, len(self.sample))
        one_output = (sweeps + screening + lines) * len(self.sample) + 1e6 * axes
        return self.space.fits * outputs * one_output

    def is_limit(self, path: Path, position: int) -> bool:
        """Whether the path may end here: past the default grid, unless the last batch mattered."""
        assert isinstance(path, PairwisePath)
        if position == 0 or path.knobs[position] >= self._possible:
            return bool(position or path.knobs[0] == len(self.named))
        if path.knobs[position] < self.default_grid()[-1]:
            return False
        return path.dispersions[position] > _WORTH_GOING_ON * path.dispersions[position - 1]

    @property
    def _possible(self) -> int:
        """The most terms: a table for each set, and for each pair a map or a box as well."""
        axes = len(self.covariates)
        return 2 * comb(axes, 2) + comb(axes, 3) * (self.order == 3)

    def values(self, index: Ints, j: int) -> Floats:
        covariate = self.covariates[j]
        column = self._parts[covariate] if covariate.part else self.sample.X[:, covariate.feature]
        return column[index]

    def _check_log(self) -> None:
        sample = self.sample
        if isinstance(sample.response, Quantile):
            if sample.y.min() <= 0:
                raise InputError("A quantile's log link needs a target that is always above 0.")
        elif not sample.response.is_least_squares:
            raise InputError(f"A log link is for numbers, and not for {sample.response.noun}.")
        if sample.y.min() < 0:
            raise InputError(
                f"A log link needs a target that is never negative, and {sample.recipe.target!r} "
                f"goes down to {sample.y.min():,.4g}."
            )
        if sample.offset is not None:
            raise InputError(
                "A gaussian target's offset is added to its mean, which a log link can't do.",
                hint='Use family="poisson", gamma or tweedie, whose offsets are on the log scale.',
            )
