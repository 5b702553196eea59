"""The pairwise model's triples, boxes and maps, and the size of its tables."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from support import assert_close

import ucurve as uc
from ucurve.methods.pairwise import lookups


def fitted(X, y, knob, **settings):
    return uc.fit(X, y, uc.Pairwise(grid=[knob], **settings), cv=None)


def sets_of(model):
    return [set(term.split(":")) for term in model.terms["term"] if ":" in term]


def tables_of(model):
    return [term for term in model._fit.model.summands if len(term.factors) > 1]


def excess(model, X, truth):
    return np.mean((model.predict(X) - truth(X)) ** 2)


def drawn(truth, n, p, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X, new = rng.uniform(-2, 2, (2, n, p))
    return X, truth(X) + noise * rng.normal(size=n), new


def twisted(X):
    return X[:, 0] + np.sin(X[:, 1]) * X[:, 2] * X[:, 5]


@pytest.fixture(scope="module")
def twisted_model():
    X, y, new = drawn(twisted, 2_000, 8)
    return fitted(X, y, 4), X, y, new


def test_a_triple_is_found_though_none_of_its_pairs_shows(twisted_model):
    model, X, y, new = twisted_model
    assert {"x1", "x2", "x5"} in sets_of(model)
    pairs = fitted(X, y, 4, order=2)
    assert all(len(names) == 2 for names in sets_of(pairs))
    assert excess(model, new, twisted) < excess(pairs, new, twisted) / 4


def test_few_rows_seldom_give_a_triple_that_is_only_noise():
    def has_triple(seed):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 8))
        y = X[:, 2] + X[:, 0] * X[:, 3] + rng.normal(size=200)
        return any(len(names) == 3 for names in sets_of(fitted(X, y, 8)))

    assert sum(map(has_triple, range(30))) <= 3


def test_a_triples_surfaces_are_its_contributions_and_leave_the_curves_their_meaning(twisted_model):
    model, X, *_ = twisted_model
    effects = model.effects(points=24)
    name = next(term for term in model.terms["term"] if set(term.split(":")) == {"x1", "x2", "x5"})
    surfaces = effects.filter(term=name)
    rows = np.zeros((len(surfaces), 8))
    rows[:, [int(x[1]) for x in name.split(":")]] = surfaces["x", "x2", "x3"].to_numpy()
    assert_close(model.explain(rows)["x1:x2:x5"], surfaces["effect"], 1e-12)
    curve = effects.filter(term="x0")
    averages = [model.predict(np.where(np.arange(8) == 0, x, X)).mean() for x in curve["x"]]
    assert_close(np.diff(curve["effect"]), np.diff(averages), 1e-9)
    assert len(model.plot(term="x5:x1:x2").child_axes) == 3


def test_the_report_shows_a_triple_at_two_values_of_its_third(twisted_model, tmp_path):
    twisted_model[0].report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count(", where x") >= 2


def test_a_sharp_conjunction_is_one_box_with_the_true_cuts():
    def truth(X):
        return np.sin(X[:, 4]) + 4 * ((X[:, 0] > 0.3) & (X[:, 1] < 0.9) & (X[:, 3] > -0.7))

    X, y, new = drawn(truth, 3_000, 6, noise=0.3)
    model = fitted(X, y, 4)
    box = max(tables_of(model), key=lambda term: np.ptp(term.coefficients))
    cuts = {factor.feature: factor.basis.cuts.item() for factor in box.factors}
    assert cuts == pytest.approx({0: 0.3, 1: 0.9, 3: -0.7}, abs=0.02)
    assert excess(model, new, truth) < excess(fitted(X, y, 4, order=2), new, truth) / 5


def test_a_class_that_rules_set_is_nearly_never_missed():
    def rule(X):
        return (X[:, 0] > 0.3) & (X[:, 1] < 0) & (X[:, 2] > -1) | (X[:, 3] > 1) & (X[:, 4] < 0.5)

    X, _, new = drawn(rule, 3_000, 6)
    assert np.mean(fitted(X, rule(X), 4).predict(new) != rule(new)) < 0.01


def test_rare_classes_that_a_threshold_sets_do_not_make_the_fit_run_away():
    def label(X):
        return np.select([X[:, 0] > 1.98, X[:, 1] < -1.97, X[:, 2] > 0.5], list("abc"), "d")

    X, _, new = drawn(lambda X: X[:, 0], 4_000, 4)
    for method in (uc.Pairwise(grid=[2]), uc.Compact(grid=[10])):
        model = uc.fit(X, label(X), method, cv=None)
        p = model.predict_proba(new)[np.arange(len(new)), model.classes.searchsorted(label(new))]
        assert -np.log(p).mean() < 0.07  # The classes' shares alone give 0.73.


def test_a_map_gets_more_bins_than_a_pair_has():
    def truth(X):
        return np.sin(9 * X[:, 0] + 4 * X[:, 1] ** 2) + 2 * X[:, 0] * X[:, 1]

    X, y, _ = drawn(truth, 8_000, 2, noise=0.2)
    assert max(min(term.coefficients.shape[1:]) for term in tables_of(fitted(X, y, 2))) > 50


@pytest.mark.parametrize("truth", [lambda X: 0 * X[:, 0], lambda X: X[:, 0] * np.sin(X[:, 1])])
def test_triples_cost_under_1_percent_where_there_are_none(truth):
    X, y, new = drawn(truth, 2_000, 6)
    three, two = (uc.fit(X, y, uc.Pairwise(order=order), cv=3) for order in (3, 2))
    assert 1 + excess(three, new, truth) < 1.01 * (1 + excess(two, new, truth))


def test_merging_halves_the_cells_for_under_1_percent_of_the_error(monkeypatch):
    def truth(X):
        return X[:, 0] * X[:, 1] / 4 + np.sin(X[:, 2]) * X[:, 3] / 4 + X[:, 4]

    def cells(model):
        return sum(term.coefficients.size for term in model._fit.model.summands)

    X, y, new = drawn(truth, 3_000, 8)
    merged = fitted(X, y, 8)
    for price in ("_TERM_PRICE", "_BIN_PRICE", "_CELL_PRICE"):
        monkeypatch.setattr(lookups, price, 1e-15)
    whole = fitted(X, y, 8)
    assert cells(merged) < cells(whole) / 2
    assert 1 + excess(merged, new, truth) < 1.01 * (1 + excess(whole, new, truth))


def test_the_cells_of_interactions_have_a_limit(monkeypatch):
    monkeypatch.setattr(lookups, "_MOST_CELLS", 100)
    shapes = [t.coefficients.shape[1:] for t in tables_of(fitted(*drawn(twisted, 2_000, 8)[:2], 4))]
    assert 50 < sum(np.prod(np.subtract(shape, 1)) for shape in shapes) <= 100


@pytest.mark.parametrize("classes", [False, True])
def test_a_direction_holds_within_a_triple(classes):
    X, y, new = drawn(twisted, 1_500, 6)
    y = np.random.default_rng(1).random(len(y)) < expit(y) if classes else y
    model = fitted(X, y, 4, monotone={"x2": 1, "x0": 1}, pairs=["x1:x2:x5", "x0:x2:x5"])
    predict = (lambda rows: model.predict_proba(rows)[:, 1]) if classes else model.predict
    for j in (0, 2):
        along = [
            predict(np.where(np.arange(6) == j, x, new / 1.1)) for x in np.arange(-19, 20) / 10
        ]
        assert np.diff(along, axis=0).min() >= 0


def test_a_formulas_triple_is_in_every_model_and_in_its_rating_table():
    X, y, _ = drawn(twisted, 600, 6)
    table = pl.DataFrame({"a": X[:, 1], "b": X[:, 2], "c": np.where(X[:, 5] > 0, "u", "v"), "y": y})
    model = uc.fit(table, "y ~ a + b + c + a:b:c", uc.Pairwise(grid=[1]), cv=None)
    assert model.terms["term"][-1] == "a:b:c"
    assert model.rating_table().filter(term="a:b:c")["rows"].sum() == 600
