import numpy as np
import pytest
from scipy.interpolate import make_smoothing_spline
from support import assert_close, cases, codes, table_of

import ucurve as uc


def wave(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, np.sin(6 * x) + 0.3 * rng.normal(size=n)


@cases("smoothing", "wage")
def test_reference(case):
    table, exact, ages = table_of(case), case["expected"]["exact"], {"age": case["grid"]}

    def check(model, expected, penalty_tolerance, tolerance):
        figures = model.figures
        assert_close(figures["penalty"], expected["lambda"], penalty_tolerance)
        assert_close(model.predict(ages), expected["grid_fit"], tolerance)
        assert_close(figures["df"], expected["df"], penalty_tolerance)
        assert_close(figures["train"] * 3000, expected["rss"], tolerance)
        assert_close(
            [figures["loocv"], figures["gcv"]], [expected["loocv"], expected["gcv"]], tolerance
        )

    at_df = uc.fit(table, "wage", uc.SmoothingSpline(grid=[case["df"]]))
    check(at_df, exact["at_df"], 1e-8, 1e-8)
    for expected in exact["at_lambda"]:
        check(
            uc.fit(table, "wage", uc.SmoothingSpline(penalty=expected["lambda"])),
            expected,
            1e-8,
            1e-8,
        )
        check(at_df.at(penalty=expected["lambda"]), expected, 1e-8, 1e-8)
    check(uc.fit(table, "wage", "smoothing-spline", cv="loo"), exact["by_loocv"], 1e-4, 1e-5)
    check(uc.fit(table, "wage", "smoothing-spline", select="gcv"), exact["by_gcv"], 1e-4, 1e-5)


def test_weighted_fit_derivatives_and_bands_equal_scipys_spline():
    x, y = wave(40)
    x, w = np.sort(x), np.linspace(0.5, 1.5, 40)
    model = uc.fit(x, y, uc.SmoothingSpline(penalty=1e-3), weights=w)
    peer, new = make_smoothing_spline(x, y, w, lam=1e-3), np.linspace(x[0], x[-1], 33)
    for order in range(3):
        assert_close(model.derivative(new, order), peer(new, order), 1e-7, f"{order=}")
    leverage = np.diag(make_smoothing_spline(x, np.eye(40), w, lam=1e-3)(x))
    variance = w @ (y - peer(x)) ** 2 / (40 - leverage.sum()) * leverage / w
    assert_close(model.predict_interval(x, kind="confidence")["se"], np.sqrt(variance), 1e-7)


def test_leave_one_out_equals_refits_with_ties():
    x, y = np.array([1, 2, 2, 3, 4, 5, 6.0]), np.array([1, 2, 3, 3, 5, 4, 6.0])
    method = uc.SmoothingSpline(penalty=0.7)
    left_out = [
        uc.fit(x[rest], y[rest], method, cv=None).predict(x[~rest])[0]
        for rest in ~np.eye(7, dtype=bool)
    ]
    for cv in (None, "loo"):
        model = uc.fit(x, y, method, cv=cv)
        assert_close(model.figures["loocv"], np.mean((y - left_out) ** 2), 1e-12)
    rss = np.square(y - model.predict(x)).sum()  # It keeps the error within the tie.
    assert_close(model.figures["gcv"], 7 * rss / (7 - model.df) ** 2, 1e-12)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_gcv_finds_the_same_curve_in_any_units(scale):
    x, y = np.linspace(0, 1, 60), np.sin(6 * np.linspace(0, 1, 60))
    y += 0.3 * np.random.default_rng(0).normal(size=60)
    one, other = (uc.fit(z, y, "smoothing-spline", cv=None, select="gcv") for z in (x, x * scale))
    assert_close(other.predict(x * scale), one.predict(x), 1e-8)


def test_both_ends_of_df_are_the_line_and_the_interpolant():
    x, y = wave(12)
    model = uc.fit(x, y, "smoothing-spline")
    assert_close(model.at(2).predict(x), np.polyval(np.polyfit(x, y, 1), x), 1e-12)
    assert_close(model.at(12).predict(x), y, 1e-9)
    with pytest.raises(uc.InputError, match="12 distinct values"):
        model.at(13)
    assert "edge" in codes(
        uc.fit(np.arange(40), np.sin(np.arange(40)), "smoothing-spline", cv=None)
    )


def long_double_twin(x, y, penalty):
    """A Kalman filter and the Rauch-Tung-Striebel smoother, from a very wide prior."""
    x, y, one = x.astype(np.longdouble), y.astype(np.longdouble), np.longdouble(1)
    mean, cov, steps = np.zeros(2, np.longdouble), 1e6 * np.eye(2, dtype=np.longdouble), []
    for h, value in zip(np.diff(x, prepend=x[0]), y, strict=True):
        F = np.array([[one, h], [0, one]])
        ahead = F @ cov @ F.T + np.array([[h**3 / 3, h**2 / 2], [h**2 / 2, h]]) / penalty
        (a, b), (_, c) = ahead
        steps.append((mean, F, cov @ F.T @ np.array([[c, -b], [-b, a]]) / (a * c - b * b)))
        mean = F @ mean + ahead[0] * (value - F[0] @ mean) / (a + 1)
        cov = ahead - np.outer(ahead[0], ahead[0]) / (a + 1)
    fits = []
    for before, F, gain in steps[::-1]:
        fits.append(mean[0])
        mean = before + gain @ (mean - F @ before)
    return np.array(fits[::-1], dtype=float)


def test_tiny_gaps_agree_with_a_long_double_twin():
    x, y = wave(3000)
    x = np.sort(np.append(x[:1500], x[:1500] + 1e-12))
    model = uc.fit(x, y, uc.SmoothingSpline(penalty=0.01), cv=None)
    assert_close(
        model.predict(x), long_double_twin(x, y, 0.01), 1e-6
    )  # The twin's prior is not flat.


@pytest.mark.exhaustive
def test_a_million_random_points_give_the_mirror_image_when_mirrored():
    x, y = wave(1_000_000)
    assert np.diff(np.unique(x)).min() < 1e-11
    one, other = (uc.fit(z, y, uc.SmoothingSpline(penalty=1e-2), cv=None) for z in (x, -x))
    assert_close(other.predict(-x[:999]), one.predict(x[:999]), 1e-11)
    assert_close(other.df, one.df, 1e-11)
    assert np.abs(one.predict(x[:999]) - np.sin(6 * x[:999])).max() < 0.02
