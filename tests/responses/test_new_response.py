"""A response that ucurve does not have needs only its own definition."""

from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import gammaln, xlogy
from support import assert_close

import ucurve as uc
from ucurve.responses.distribution import KnownVariance
from ucurve.responses.links import Log


@dataclass(frozen=True, eq=False)
class KnownSize(KnownVariance):
    kind = "known-size"
    link = Log()
    least = 0.0
    variance_power = 1.5

    size: float

    def variance(self, mean):
        return mean + mean**2 / self.size

    def deviance(self, y, mean):
        k = self.size
        return 2 * (xlogy(y, y / mean) - (y + k) * np.log((y + k) / (mean + k)))

    def likelihood_constant(self, y, w):
        k = self.size
        ways = gammaln(y + k) - gammaln(k) - gammaln(y + 1)
        return w @ (ways + xlogy(y, y / (y + k)) + k * np.log(k / (y + k)))


def draw(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 2))
    mean = np.exp(1 + X[:, 0] + np.cos(3 * X[:, 1]))
    return X, rng.negative_binomial(3, 3 / (3 + mean)), mean


def test_ridge_and_the_glm_are_statsmodels():
    X, y, _ = draw(300, 0)
    Z = sm.add_constant((X - X.mean(axis=0)) / X.std(axis=0))
    oracle = sm.GLM(y, Z, sm.families.NegativeBinomial(alpha=1 / 3))
    plain = uc.fit(X, y, uc.Linear(se="classical"), family=KnownSize(3))
    expected = oracle.fit(tol=1e-14)
    assert_close(plain.predict(X), expected.predict(), 1e-7)
    assert_close(
        [plain.statistics[key] for key in ("loglik", "aic")], [expected.llf, expected.aic], 1e-9
    )
    assert_close(plain.coefficients["se"][1:] * X.std(axis=0), expected.bse[1:], 1e-6)
    # At ridge's optimum, the score is λβ.
    ridge = uc.fit(X, y, "ridge", grid=[40], family=KnownSize(3))
    beta = np.linalg.lstsq(Z, np.log(ridge.predict(X)))[0]
    assert_close(oracle.score(beta), 40 * beta * [0, 1, 1], 1e-6)


@pytest.mark.parametrize(("method", "share"), [("ridge", 0.8), ("additive", 0.03), ("tree", 0.25)])
def test_it_is_tuned_scored_and_saved(method, share, tmp_path):
    (X, y, _), (new, _, truth), family = draw(1_500, 0), draw(2_000, 1), KnownSize(3)
    uc.fit(X, y, method, family=family, cv=3).save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    assert "the family is known-size" in model.summary().lower().replace("\n", " ")
    assert_close(model.figures["train"], family.deviance(y, model.predict(X)).mean(), 1e-10)
    # It leaves at most this share of what the mean leaves of the truth.
    gap, null = (family.deviance(truth, each).mean() for each in (model.predict(new), y.mean()))
    assert gap < share * null


@pytest.mark.parametrize("left_out", ["link", "variance", "deviance", "likelihood_constant"])
def test_a_response_that_leaves_something_out_says_what(left_out):
    names = {"variance_power", "link", "variance", "deviance", "likelihood_constant"} - {left_out}
    members = {name: getattr(KnownSize, name) for name in names} | {"kind": "unfinished"}
    with pytest.raises(TypeError, match=left_out):
        type("Unfinished", (KnownVariance,), members)()
