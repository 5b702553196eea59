"""The compact model: its kernels against slow twins, and its pages against planted truths."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score, roc_curve
from support import as_classes, assert_close, mixed

import ucurve as uc
from ucurve.methods.compact import scan
from ucurve.methods.compact.exchange import exchange
from ucurve.methods.compact.loss import TaughtLoss
from ucurve.methods.compact.search import _lanes
from ucurve.numerics.rounding import roundest, roundest_dates
from ucurve.responses.gaussian import Gaussian

NO_FACTOR = [0, scan.NONE, *[-1] * 6]


def rss(columns, y, w):
    B = np.array(columns).T * np.sqrt(w)[:, None]
    return np.sum((y * np.sqrt(w) - B @ np.linalg.lstsq(B, y * np.sqrt(w))[0]) ** 2)


@pytest.mark.parametrize("seed", range(4))
def test_a_scans_gain_is_that_of_a_refit_and_no_plain_factor_has_more(seed):
    rng, n, size = np.random.default_rng(seed), 400, 9
    edges, means = np.zeros((2, 2, scan.MOST_BINS))
    edges[0, :size] = np.linspace(0, 1, size)
    means[0, 1:size] = edges[0, 1:size] - rng.uniform(0, 0.1, size - 1)
    codes, signs = rng.integers(0, size, (2, n)).astype(np.uint8), np.zeros(2, int)
    grid = scan.BinnedAxes(
        codes, np.array([size, size]), np.array([False, True]), edges, means, signs
    )
    parent, w = rng.random(n) * (rng.random(n) < 0.7), rng.uniform(0.5, 2, n)
    B = np.array([np.ones(n), parent, parent * (codes[0] > 2), rng.normal(size=n)])
    y = parent * (rng.normal(size=size).cumsum()[codes[0]] + rng.normal(size=size)[codes[1]])
    loss = TaughtLoss(Gaussian().likelihood(y, w, None), y[None].copy(), 0, is_quadratic=True)
    fit = loss.at(B, np.zeros(4, int), rng.normal(size=4))
    tasks = np.array([[0, axis, line, 3] for axis in (0, 1) for line in (-1, 2)])
    rules = scan.ScanRules(0.0, 1.0, 0.0, 1e-4, True)
    lanes, leaving = _lanes(fit, 0, [1, 2, 3])

    gains, factors = scan.scan(grid, rules, parent[None], lanes, tasks, leaving)

    def gain(factor, line):
        column = scan.products(grid, np.array([[[*factor, *[-1] * (8 - len(factor))], NO_FACTOR]]))
        kept = [b for k, b in enumerate(B) if k != line]
        return (rss(kept, y, w) - rss([*kept, parent * column[0]], y, w)) / w.sum()

    cuts = range(size - 1)
    plain = {
        0: [(0, kind, c) for kind in (scan.ABOVE, scan.UP_TO) for c in cuts]
        + [(0, scan.RISING, c, size - 1) for c in cuts]
        + [(0, scan.FALLING, 0, c + 1) for c in cuts],
        1: [(1, kind, level) for kind in (scan.AMONG, scan.OUTSIDE) for level in cuts],
    }
    for (_, axis, line, _), claimed, factor in zip(
        tasks, gains * fit.dispersion, factors, strict=True
    ):
        assert claimed == pytest.approx(gain(factor.tolist(), line), rel=1e-3)  # Single precision.
        assert claimed >= max(gain(other, line) for other in plain[axis]) * (1 - 1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_no_one_move_improves_on_an_exchange(seed):
    rng, m, most = np.random.default_rng(seed), 10, 4
    X = rng.normal(size=(m, 60)) + rng.normal(size=60)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    y, prices = rng.normal(size=m) @ X + 0.1 * rng.normal(size=60), rng.uniform(0, 0.2, m)
    signs, inside = np.append(0, rng.integers(-1, 2, m - 1)), np.arange(m) < 7
    A = np.vstack([X, y]) @ np.vstack([X, y]).T

    exchange(A, inside, 1, prices, signs, most, 1e-3)

    def cost(kept):
        is_allowed = (signs[kept] * np.linalg.lstsq(X[kept].T, y)[0] >= 0).all()
        return rss(X[kept], y, np.ones(60)) + prices[kept].sum() if is_allowed else np.inf

    chosen = np.flatnonzero(inside).tolist()
    subsets = ([0, *c] for k in range(most + 1) for c in combinations(range(1, m), k))
    near = [s for s in subsets if len({*s} - {*chosen}) <= 1 and len({*chosen} - {*s}) <= 1]
    assert chosen in near
    assert cost(chosen) <= min(map(cost, near)) + 1e-6 < np.inf
    assert_close(A[-1, chosen], np.linalg.lstsq(X[chosen].T, y)[0], 1e-9)


def test_the_roundest_number_and_date():
    low, high = np.array([[0.31, 1.1, -3, 1234, 7, -0.26], [0.58, 1.19, 40, 1290, 8, -0.249]])
    assert roundest(low, high).tolist() == [0.5, 1.1, 0, 1250, 7, -0.25]
    ends = [["2019-11-20", "2020-03-15", "2020-03-15"], ["2020-02-02", "2020-04-02", "2020-03-17"]]
    days = roundest_dates(*np.array(ends, "datetime64[D]").astype(float)).astype("datetime64[D]")
    assert days.astype(str).tolist() == ["2020-01-01", "2020-04-01", "2020-03-15"]


def planted(n, seed):
    rng = np.random.default_rng(seed)
    table = pl.DataFrame({f"x{j}": rng.uniform(0, 100, n) for j in range(11)})
    table = table.with_columns(region=rng.choice(list("abcde"), n))
    truth = (
        4 * (pl.col("x0") > 60)
        + 0.1 * (pl.col("x1") - 30).clip(0) * (pl.col("x2") <= 50)
        - 3 * pl.col("region").is_in(["b", "d"])
    )
    return table.with_columns(y=truth + rng.normal(size=n)), table.select(truth).to_numpy()[:, 0]


@pytest.mark.parametrize("seed", range(3))
def test_three_planted_lines_take_at_most_six(seed):
    model, (new, truth) = uc.fit(planted(2_000, seed)[0], "y", "compact", cv=3), planted(2_000, 99)
    assert len(model.lines) - 1 <= 6
    assert np.mean((model.predict(new) - truth) ** 2) < 0.1  # The noise has a variance of 1.


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, -1e9), (0, 1e-9)])
def test_they_are_found_in_any_units(shift, scale):
    def moved(table):
        return table.with_columns(pl.col(pl.Float64) * scale + shift)

    new, truth = planted(2_000, 99)
    model = uc.fit(moved(planted(2_000, 0)[0]), "y", uc.Compact(grid=[5]), cv=None)
    assert np.mean(((model.predict(moved(new)) - shift) / scale - truth) ** 2) < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_pure_noise_gets_one_line_at_most(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(500, 12)), rng.normal(size=500)
    model = uc.fit(X, y > 0 if seed % 2 else y, uc.Compact(grid=[20]), cv=None)
    assert len(model.lines) - 1 <= 1


def test_effects_that_multiply_get_the_log_link_unless_told():
    table, truth = planted(1_500, 0)
    table = table.with_columns(y=np.random.default_rng(0).gamma(200, np.exp(truth / 4)))
    for link, has_percentages in ((None, True), ("identity", False)):
        model = uc.fit(table, "y", uc.Compact(grid=[10], link=link), cv=None)
        assert ("Percentages multiply" in str(model)) == has_percentages


def test_a_monotone_page_never_moves_the_wrong_way():
    table = mixed(600)
    for target in (table, as_classes(table, 2)):
        model = uc.fit(target, "y", uc.Compact(grid=[20], monotone={"a": 1, "count": -1}), cv=None)
        predict = model.predict if target is table else model.predict_proba
        for name, sign in (("a", 1), ("count", -1)):
            along = [
                predict(table.with_columns(pl.lit(x).alias(name))) for x in np.linspace(-3, 6, 30)
            ]
            assert (sign * np.diff(along, axis=0).reshape(29, 600, -1)[..., -1] >= -1e-12).all()
        assert model.lines["line"].str.contains(r"\ba\b").any()


def test_a_search_on_some_of_many_rows_finds_a_rare_class():
    table, truth = planted(30_000, 0)
    is_case = np.random.default_rng(1).random(len(truth)) < expit(truth / 2 - 6)
    model = uc.fit(table.with_columns(y=is_case), "y", uc.Compact(grid=[5]), cv=None)
    p = model.predict_proba(table)[:, 1]
    assert p.mean() == pytest.approx(is_case.mean(), rel=0.02)
    assert roc_auc_score(is_case, p) > roc_auc_score(is_case, truth) - 0.01


@pytest.mark.parametrize("positive", ["k0", "k1"])
def test_a_scorecard_has_whole_points_and_a_risk_for_each_score(positive):
    table = as_classes(mixed(1_000), 2)
    small, scaled = (
        uc.fit(table, "y", uc.Compact(points=True, grid=[8], **scale), cv=3, positive=positive)
        for scale in ({}, {"base_score": 600, "base_odds": 20, "points_to_double": 40})
    )
    assert small.lines["points"].abs().max() <= 10
    for model in (small, scaled):
        assert model.lines["points"].dtype == pl.Int64
        assert model.lines["line"][1:].str.starts_with("if ").all()
        p = model.predict_proba(table)[:, int(positive == "k1")]
        assert np.abs(p[:, None] - model.risks["risk"].to_numpy()).min(axis=1).max() < 1e-12
    score, risk = scaled.risks.to_numpy().T
    assert_close((1 - risk) / risk, 20 * 2 ** ((score - 600) / 40), 1e-9)
    assert small.risks["risk"].is_sorted()

    rows = small.held_out
    alarms, hits, _ = roc_curve(rows["actual"] == positive, rows[f"p_{positive}"])
    assert small.metrics["ks"] == pytest.approx(np.max(hits - alarms))
    assert small.metrics["gini"] == pytest.approx(2 * np.trapezoid(hits, alarms) - 1)


@pytest.mark.parametrize(
    ("settings", "classes", "message"),
    [
        ({"points": True}, 0, "two classes"),
        ({"points": True}, 3, "two classes"),
        ({"link": "log"}, 0, "never negative"),
        ({"link": "identity"}, 2, "for numbers"),
        ({"base_score": 600}, 2, "points=True"),
        ({"points": True, "base_odds": 10}, 2, "base_score"),
        ({"grid": [1_000]}, 0, "lines can't be"),
    ],
)
def test_settings_that_do_not_suit_are_refused(settings, classes, message):
    with pytest.raises(uc.InputError, match=message):
        uc.fit(as_classes(mixed(), classes) if classes else mixed(), "y", uc.Compact(**settings))


def test_a_pages_importance_from_its_folds_models_is_that_of_refits():
    kept, refitted = (
        uc.compare(example="diabetes", methods=["ridge"], lines=5).page._training for _ in range(2)
    )
    assert len(kept.source.held_out.models) == 10
    refitted.source = replace(refitted.source, held_out=None)
    assert kept.ranked().importance == refitted.ranked().importance
