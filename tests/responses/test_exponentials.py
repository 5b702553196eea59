import numpy as np
from numpy.testing import assert_allclose

from ucurve.responses.distribution import Distribution
from ucurve.responses.exponentials import logistic
from ucurve.responses.poisson import Poisson

# Dense near 0, and out to where exp would overflow.
X = np.r_[np.linspace(-1, 1, 20_001) ** 5 * 700, 0.0, 1e-300]
# Each side may be a few units in the last place from the truth.
ULPS = 1e-15


def test_the_logistic_terms_keep_their_digits_in_both_tails():
    logistic(X, *(out := np.empty((3, len(X)))))
    assert_allclose(out, [np.logaddexp(0, X), 1 / (1 + np.exp(-X)), 1 / (1 + np.exp(X))], ULPS)


def test_logits_beyond_the_range_of_exp_give_their_limits():
    logistic(np.array([-np.inf, -1e300, 800, np.nan]), *(out := np.empty((3, 4))))
    assert_allclose(out, [[0, 0, 800, np.nan], [0, 0, 1, np.nan], [1, 1, 0, np.nan]], atol=1e-300)


def test_the_poisson_mean_keeps_its_digits_and_its_bounds():
    _, slopes = Poisson().weighted_losses(0 * X, 1 + 0 * X, X[None])
    assert_allclose(slopes[0], np.exp(X.clip(-230, 230)), ULPS)


def test_the_poisson_kernel_equals_the_plain_formula_for_each_model():
    rng = np.random.default_rng(0)
    given = Poisson(), rng.poisson(2, 101), rng.random(101), rng.normal(size=(3, 101))
    fast, plain = Poisson.weighted_losses(*given), Distribution.weighted_losses(*given)
    for actual, expected in zip(fast, plain, strict=True):
        assert_allclose(actual, expected, rtol=0, atol=1e-12)  # Sums of about 100, in any order.
