"""The pages of one training set, from the search for their lines to their printed numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ucurve.data.bases.bins import Gaps
from ucurve.data.bases.lines import Hinge
from ucurve.data.encoding.design import Factor
from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.engines.path import Path
from ucurve.methods.compact.axes import SearchAxis, bin_rows
from ucurve.methods.compact.loss import TEACHER_SHARE, Pool, Solution, TaughtLoss, inverse
from ucurve.methods.compact.rounding import Estimates, few_digits, in_units, whole_points
from ucurve.methods.compact.search import Candidate, LineSearch
from ucurve.methods.pairwise.prepared import PreparedPairwise
from ucurve.models.base import FittedModel
from ucurve.models.covariates import CovariateRows
from ucurve.models.page import Line, OddsScale, Page, product
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.rounding import power_of_ten, significant
from ucurve.responses.likelihood import Likelihood
from ucurve.responses.links import CappedLog, Identity, Link, Log
from ucurve.responses.ordinal import Cumulative

MOST_LINES = 160
# The search settles at each of these sizes, by rounds with these limits. A smaller page is chosen
# from the lines on the way to the next size, so that no model depends on the grid.
_ROUNDS = {5: (2, 5, 7, 5), 10: (10, 13, 10)} | {
    size: tuple(size * share // 100 for share in (75, 100, 130, 130, 100, 100, 100))
    for size in (20, 40, 80, MOST_LINES)
}
# Both links are tried up to this size. The log link must leave this share of the other's error.
_BOTH_LINKS, _CLEARLY_BETTER = 10, 0.99
# The search takes so many rows, or this share of more, up to a limit.
_SEARCHED, _SEARCHED_SHARE, _MOST_SEARCHED = 6_000, 0.1, 100_000


class PagePath(Path):
    def __init__(self, sample: Sample, rows: Rows, knobs: Floats, pages: Sequence[Page]) -> None:
        df = [len(page.lines) + sample.response.contrasts for page in pages]
        super().__init__(sample, rows, knobs, np.array(df, dtype=np.float64))
        self.pages, self.chunk = pages, 2**14

    def without_offset(self, index: Ints) -> Floats:
        X, design = np.asfortranarray(self.sample.X[index]), self.sample.design
        predicted = {page: page.without_offset(X, design) for page in set(self.pages)}
        return np.stack([predicted[page] for page in self.pages], axis=1)

    def without_offset_at(self, index: Ints, position: int) -> Floats:
        return self.pages[position].without_offset(self.sample.X[index], self.sample.design)

    def model(self, position: int) -> FittedModel:
        return self.pages[position]


class Student:
    """The pages of one training set under one link, with that link's pairwise model as teacher.

    A ``scorecard`` has only conditions, and whole points on any ``scale``.
    """

    def __init__(
        self,
        teacher: PreparedPairwise,
        rows: Rows,
        covariates: CovariateRows,
        axes: Sequence[SearchAxis],
        *,
        scorecard: bool,
        scale: OddsScale | None,
    ) -> None:
        self.teacher, self.covariates, self.axes = teacher, covariates, axes
        self.scorecard, self.scale = scorecard, scale
        (index, self.w), is_quadratic = teacher.distinct(rows), teacher.response.is_least_squares
        likelihood = teacher.likelihood(index, self.w)
        eta = teacher.taught(rows).linear_predictor(index, 0).T
        eta *= likelihood.direction / likelihood.unit
        least = likelihood.least_dispersion
        self.loss = searched = TaughtLoss(likelihood, eta, least, is_quadratic=is_quadratic)
        self.link = likelihood.outputs(np.zeros((1, len(eta), 1)), symmetric=True)[0]
        some, chances = _drawn(teacher.sample.likelihood(index), len(index))
        if len(some) < len(index):
            w = self.w[some] / chances
            fewer = teacher.likelihood(index[some], w / w.mean())
            taught = eta[:, some] * (likelihood.unit / fewer.unit)
            searched = TaughtLoss(fewer, taught, least, is_quadratic=is_quadratic)
        signs = {j: likelihood.direction * sign for j, sign in teacher.signs.items()}
        grid = bin_rows(axes, CovariateRows(covariates.X[some], covariates.design), signs)
        self.search = LineSearch(grid, searched, only_conditions=scorecard)
        self.searched_y, self.searched_w = teacher.sample.y[index[some]], self.w[some] / chances
        self._line, self.page = cache(self._real_line), cache(self._page)

    def means(self) -> tuple[Floats, Floats]:
        """The predictions of the search and of its teacher, for a target that is one number."""
        search = self.search
        return self.link.predict(search.fit.eta.T), self.link.predict(search.loss.teacher.T)

    def _real_line(self, line: Candidate) -> tuple[list[Factor], Floats]:
        """A line's factors with its hinges first, and their product in the training rows."""
        factors = [self.axes[code[0]].factor(code) for code in line.factors]
        factors.sort(key=lambda f: (not isinstance(f.basis, Hinge), isinstance(f.basis, Gaps)))
        return factors, np.broadcast_to(product(factors, self.covariates), len(self.w))

    def _page(self, lines: tuple[Candidate, ...]) -> Page:
        """Fit some lines to all rows without bins, drop any that are not needed, and round."""
        loss, search, starts = self.loss, self.search, len(self.loss.null.beta)
        columns = np.array([self._line(line)[1] for line in lines])
        predictors, signs = np.array([line.predictor for line in lines]), search.signs(lines)
        fit = loss.settle(
            loss.at(columns, predictors, np.pad(loss.null.beta, (0, len(lines) - starts))), 10
        )
        prices = search.prices(lines) * (fit.dispersion / search.fit.dispersion / 2)
        kept, fit = Pool(loss, fit, columns[:0], predictors, prices, signs).best(len(lines))
        # The line that moves the predictions most comes first, and the intercepts last.
        means = fit.columns @ self.w / self.w.sum()
        spreads = fit.beta**2 * ((fit.columns - means[:, None]) ** 2 @ self.w)
        order = np.append(starts + np.argsort(-spreads[starts:], kind="stable"), range(starts))
        direction, is_amount = loss.likelihood.direction, isinstance(self.link, Identity)
        beta = fit.beta * loss.likelihood.unit
        beta[0] += loss.likelihood.recentring(fit.eta[0] * loss.likelihood.unit, 2 * len(beta))
        counted = [
            in_units(self._line(lines[kept[k]])[0], beta[k], is_amount=is_amount) for k in order
        ]
        units = np.array([unit for _, unit in counted])
        V = inverse(loss.hessian(fit, fit.columns, fit.predictors))[np.ix_(order, order)]
        V *= np.outer(units, units) * fit.dispersion * loss.rows * loss.likelihood.unit**2
        estimates = Estimates(direction * beta[order] * units, V, direction * signs[kept][order])
        size, scale = len(order) - starts, None
        if self.scorecard:
            points, scale = whole_points(estimates, self.scale)
        else:
            points = few_digits(estimates, size, self.link)
        shares = (fit.columns != 0) @ self.w / self.w.sum()
        printed = [
            Line(tuple(factors), float(p), int(fit.predictors[k]), means[k] / unit, shares[k])
            for k, (factors, unit), p in zip(order[:size], counted, points, strict=False)
            if p
        ]
        start = np.bincount(loss.null.predictors, points[size:], loss.outputs).astype(np.float64)
        page = Page(self._capped(fit) if printed else self.link, start, tuple(printed), scale)
        return self._with_thresholds(page) if isinstance(self.link, Cumulative) else page

    def _with_thresholds(self, page: Page) -> Page:
        """A rating's page, which starts from 0, with the thresholds that suit its lines."""
        page = replace(page, start=np.zeros(1))
        eta = page.linear_predictor(self.covariates.X, self.covariates.design)[:, 0]
        link = self.loss.likelihood.relinked(page.link, eta)
        assert isinstance(link, Cumulative)
        decimals = max(2, 1 - math.floor(math.log10(np.diff(link.thresholds).min())))
        return replace(page, link=Cumulative(link.thresholds.round(decimals)))

    def _capped(self, fit: Solution) -> Link:
        """The link. Percentages compound, so they stop at a round number above any fitted mean."""
        if not isinstance(self.link, Log):
            return self.link
        highest = float(self.link.inverse(fit.eta.max() * self.loss.likelihood.unit))
        return CappedLog(math.log(significant(highest + power_of_ten(highest) / 10, 2)))


def pages(students: Sequence[Student], knobs: Sequence[int]) -> Iterator[Page]:
    """The page at each knob, under the link that is best for a page of about its size."""
    reached = -1
    for size, rounds in _ROUNDS.items():
        if reached >= knobs[-1]:
            return
        for student in students:
            student.search.run(rounds)
        best = _best(students)
        students = students if size < _BOTH_LINKS else [best]
        if smaller := [knob for knob in knobs if reached < knob < size]:
            yield from (best.page(tuple(lines)) for lines in best.search.subsets(smaller))
        if size in knobs:
            yield best.page(tuple(best.search.lines))
        reached = size


def _best(students: Sequence[Student]) -> Student:
    """The student nearest to one blend of the target and all teachers, allowing for its lines."""
    if len(students) == 1:
        return students[0]
    first = students[0]
    fitted, taught = np.array([student.means() for student in students]).transpose(1, 0, 2)
    y, w = first.searched_y, first.searched_w
    errors = (fitted - y - TEACHER_SHARE * (taught.mean(axis=0) - y)) ** 2 @ w / w.sum()
    # The identity link's loss is this mean squared error, so its prices serve for both.
    costs = errors + [first.search.prices(student.search.lines).sum() for student in students]
    return students[1] if costs[1] < _CLEARLY_BETTER * costs[0] else first


def _drawn(likelihood: Likelihood, n: int) -> tuple[Ints, Floats]:
    """The rows to search on, and their chances, which are greater far from the null model."""
    wanted = np.clip(_SEARCHED_SHARE * n, _SEARCHED, _MOST_SEARCHED)
    if n <= wanted:
        return np.arange(n), np.ones(n)
    likelihood = likelihood.uncontrasted()[0]
    sizes = np.linalg.norm(likelihood.working(np.outer(likelihood.null(), np.ones(n)))[0], axis=0)
    chances = np.minimum(wanted / n * (1 + sizes / (sizes.mean() or 1)) / 2, 1)
    some = np.flatnonzero(np.random.default_rng([n, 1]).random(n) < chances)
    return some, chances[some]
