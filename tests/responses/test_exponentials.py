import numpy as np
from numpy.testing import assert_allclose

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


def test_poisson_terms_are_those_of_the_clipped_eta_for_each_model():
    y, eta = np.arange(len(X)) % 5.0, np.array([X, -X / 3])[:, None]
    loss, slope, mean = Poisson().derivatives(y, eta)
    assert_allclose(mean, np.exp(eta := eta.clip(-230, 230)), ULPS)
    assert_allclose([loss, slope], [mean - y * eta, mean - y], ULPS, atol=10 * ULPS)
