"""Whether a fit's residuals plainly contradict the variance that its standard errors assume."""

import numpy as np
from scipy.special import chdtr, chdtrc, gammaincc, ndtr

from ucurve.engines.standard_errors.sandwich import Linearised
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, ratio
from ucurve.numerics.arrow import lean
from ucurve.responses.distribution import Distribution, is_whole

# A variance is plainly wrong if it is off by this factor, which leaves a 95% interval with 93%,
# and chance would do that to so few tables.
_MATERIAL, _FALSE_ALARMS = 1.15, 0.01
_MOST_ROWS, _MOST_CELLS, _FEWEST_SPARE = 50_000, 5_000_000, 8


def misfit(fit: Linearised, model: FittedModel) -> str:
    """The reason that classical errors are wrong, in words; empty if there is none."""
    sample = fit.regression.sample
    response, w = sample.response, sample.w * sample.mean_weight
    if not isinstance(response, Distribution):
        return "the weights are not counts of cases" if np.ptp(w) > 1e-9 else ""
    if response.has_unit_dispersion and not is_whole(sample.y * w):
        return "the target does not come to whole counts"
    size = min(len(w), _MOST_ROWS, max(_MOST_CELLS // len(fit.contrasts), 2_000))
    index = np.random.default_rng(0).choice(len(w), size, replace=False)
    rows, residuals = (part[:, 0] for part in fit.at(index))
    room = 1 - np.square(rows).sum(axis=1)
    if room.sum() < _FEWEST_SPARE:
        return ""
    free = room > 1e-7
    index, squares = index[free], residuals[free] ** 2 / room[free]
    predicted = model.predict(sample.X[index], sample.design, sample.offset_of(index))
    if response.has_unit_dispersion:
        information = w[index] / response.kurtosis(response.inside(predicted))
        return _dispersion(squares, room[free], information, response.noun)
    if not squares.mean() > 1e-20 * np.average(sample.y**2, weights=w) * w.mean():
        return ""
    # Sizes are steadier than squares, but with many zeros their mean follows the prediction.
    has_zeros = any(ends.any() for ends in response.eventless(sample.y).values())
    sizes = squares if has_zeros else np.sqrt(squares)
    weights = np.square(lean(rows[free]) @ fit.contrasts.T)
    weights = weights[:, weights.any(axis=0)]
    factors = squares @ weights / weights.sum(axis=0) / squares.mean()
    is_material = (factors > _MATERIAL).any() or (factors < 1 / _MATERIAL).any()
    suspects = np.column_stack([weights, predicted])
    return "the noise is uneven" if is_material and _goes_with_any(sizes, suspects) else ""


def _dispersion(squares: Floats, room: Floats, information: Floats, noun: str) -> str:
    """Any plain over- or underdispersion, in words.

    A squared Pearson residual has a variance of about 2 + 1 / information, and counts so.
    """
    counts = room * 2 * information / (2 * information + 1)
    df, chi2 = counts.sum(), counts @ squares
    is_over = chi2 > _MATERIAL * df and chdtrc(df, chi2) < _FALSE_ALARMS
    is_under = chi2 < df / _MATERIAL and chdtr(df, chi2) < _FALSE_ALARMS / 10
    if not (is_over or is_under):
        return ""
    way = "overdispersed" if is_over else "underdispersed"
    return f"the {noun} are {way}, with {chi2 / df:,.2f} times the family's variance"


def _goes_with_any(sizes: Floats, suspects: Floats) -> bool:
    """Glejser's test on each column, by the first three moments of its permutation distribution."""
    n, spread = len(sizes), suspects.std(axis=0)
    varies = spread > 1e-6 * np.abs(suspects).mean(axis=0)
    if not varies.any() or not sizes.std() > 1e-6 * sizes.mean():
        return False
    x = (suspects[:, varies] - suspects[:, varies].mean(axis=0)) / spread[varies]
    y = (sizes - sizes.mean()) / sizes.std()
    z = y @ x * np.sqrt(n - 1) / n
    skew = np.sign(z) * np.mean(x * x * x, axis=0) * np.mean(y**3) * np.sqrt(n - 1) / (n - 2)
    shape = ratio(4, np.where(skew > 0.01, skew**2, 0))  # That of a gamma with this skew.
    tails = np.fmax(gammaincc(shape, shape + np.abs(z) * np.sqrt(shape)), ndtr(-np.abs(z)))
    return bool(2 * len(tails) * tails.min() < _FALSE_ALARMS)
