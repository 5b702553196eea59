"""The tests of a proportional-odds model: its slopes, its thresholds, and its assumption."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from ucurve.engines.linear_path import LinearPath
from ucurve.engines.newton.problem import MaximumLikelihood, Problem, inverse_root
from ucurve.engines.standard_errors.choice import with_robust
from ucurve.engines.standard_errors.clusters import root_of
from ucurve.engines.standard_errors.scores import score_products
from ucurve.models.inference import Bands, RatingDeviances
from ucurve.models.linear import LinearModel
from ucurve.numerics.arrays import Flags, Floats
from ucurve.responses.ordinal import ProportionalOdds, gap_slopes

# The assumption is tested if a slope for each threshold would make no more parameters, and cells.
_MOST_PARAMETERS, _MOST_CELLS = 1_500, 2e7


def with_rating_tests(
    problem: Problem, fit: MaximumLikelihood, runaway: Flags, se: str, path: LinearPath
) -> LinearModel:
    training, odds = problem.training, problem.likelihood
    assert isinstance(odds, ProportionalOdds)
    X, regression, n = fit.objective.Z[:, 1:], training.regression, training.n
    eta = X @ fit.minimum.theta[0, 1:]
    null_loss, loss = odds.at(0 * eta).loss, odds.at(eta).loss
    derivatives, cuts = _Derivatives(odds, eta), len(odds.thresholds)
    # A row's upper and lower logit are linear in the slopes and the thresholds.
    upper, lower = (np.hstack([-X, marks]) for marks in derivatives.marks)
    scores, information = derivatives.scores(upper, lower), derivatives.information(upper, lower)
    root = inverse_root(information)
    reason = "the weights are not counts of cases" * bool(np.ptp(odds.w) > 1e-9 / n)
    if robust := score_products(regression, scores, se, reason):
        root = root @ root.T @ root_of(robust[0])
    of_slopes = np.vstack([np.zeros(root.shape[1]), root[:-cuts]])
    (bands,) = problem.covariance_roots(fit.axes, of_slopes, symmetric=False)
    at_zero = bands[0] - regression.origin[:-1] @ bands[1:]
    inference = RatingDeviances(
        rows=n,
        parameters=len(information),
        null_parameters=cuts,
        deviance=2 * n * loss,
        null_deviance=2 * n * null_loss,
        runaway=runaway,
        threshold_se=np.linalg.norm(root[-cuts:] - at_zero, axis=1),
    )
    if not runaway.any():
        columns = training.standardised()[:, 1 + fit.kept]
        inference = replace(inference, checks=_checks(problem, fit, columns, derivatives, se))
    dropped = np.setdiff1d(np.arange(training.width), fit.kept)
    model = path.plain_model(0).with_each(bands=[Bands(bands, np.inf)])
    model = replace(model, dropped=dropped, inference=inference)
    return with_robust(model, robust[1], regression.design) if robust else model


class _Derivatives:
    """The log-likelihood's derivatives, in any parameters that the rows' logits are linear in.

    ``marks`` has the indicators of each row's upper threshold, and those of its lower one.
    """

    def __init__(self, odds: ProportionalOdds, eta: Floats) -> None:
        _, self.above, self.below = odds.tails(odds.thresholds, eta)
        self.w, self.apart = odds.w * odds.total, np.pad(gap_slopes(odds.thresholds), 1)[odds.y]
        cuts = np.arange(len(odds.thresholds))
        self.marks = [1.0 * (odds.y[:, None] - side == cuts) for side in (0, 1)]

    def scores(self, upper: Floats, lower: Floats) -> Floats:
        pulls = upper.T * (self.above + self.apart) - lower.T * (self.below + self.apart)
        return np.asarray((pulls * self.w).T)

    def information(self, upper: Floats, lower: Floats) -> Floats:
        parts = (upper, self.above, -1), (lower, self.below, -1), (upper - lower, self.apart, 1)
        return np.asarray(sum((x.T * (self.w * p * (1 + sign * p))) @ x for x, p, sign in parts))


def _checks(
    problem: Problem, fit: MaximumLikelihood, X: Floats, derivatives: _Derivatives, se: str
) -> Floats | None:
    """Score tests that each term has one slope at all thresholds: χ², df and p; then all terms'."""
    (n, width), cuts = X.shape, derivatives.marks[0].shape[1]
    if not 0 < width * cuts <= min(_MOST_PARAMETERS, _MOST_CELLS / n):
        return None
    upper, lower = (
        np.hstack([-X, marks, (marks[:, 1:, None] * X[:, None]).reshape(n, -1)])
        for marks in derivatives.marks
    )
    scores, H = derivatives.scores(upper, lower), derivatives.information(upper, lower)
    known, regression = width + cuts, problem.training.regression
    explained = np.linalg.solve(H[:known, :known], H[:known, known:])
    scores = scores[:, known:] - scores[:, :known] @ explained
    robust = score_products(regression, scores, se)
    covariance = robust[0] if robust else H[known:, known:] - H[known:, :known] @ explained
    total, columns, tests = scores.sum(axis=0), np.tile(fit.kept, cuts - 1), []
    for span in [*regression.design.spans, range(regression.design.width)]:
        tested = np.isin(columns, span)
        variances, axes = np.linalg.eigh(covariance[np.ix_(tested, tested)])
        real = variances > 1e-9 * variances.max(initial=0)
        chi2 = ((total[tested] @ axes[:, real]) ** 2 / variances[real]).sum()
        tests.append([chi2, real.sum(), chdtrc(real.sum(), chi2) if real.any() else np.nan])
    return np.array(tests, dtype=np.float64)
