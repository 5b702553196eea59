import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import SplineTransformer
from support import assert_close, cases, mixed, read, table_of

import ucurve as uc

X = np.linspace(0, 10, 81)
CURVE = {"x": X, "y": np.sin(X) + (X > 5) + 0.1 * np.cos(37 * X)}


@cases("cv")
def test_reference_errors_by_degree(case):
    method, expected = uc.Polynomial(grid=case["degrees"]), case["expected"]
    model = uc.fit(table_of(case), case["target"], method, cv=case["folds"]["ids"])
    for ours, theirs in (("train", "train_mse"), ("loocv", "loocv"), ("gcv", "gcv")):
        assert_close(model.curve[ours], expected[theirs], 1e-9, ours)
    assert_close(model.curve["cv"], expected["cv"]["pooled"], 1e-9)
    assert_close(model.curve["se"], expected["cv"]["se"], 1e-9)
    assert_close(
        model.fold_errors.sort("knob", "fold")["error"], np.ravel(expected["fold_mse"]), 1e-9
    )


@cases("bases")
def test_reference_bases(case, tmp_path):
    expected = case["expected"]
    uc.fit(
        table_of(case), f"wage ~ {case['term']}", uc.Linear(se="classical"), family="gaussian"
    ).save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    assert_close(model.coefficients["estimate"], expected["coef"], 1e-9)
    assert_close(model.coefficients["se"], expected["se"], 1e-9)
    assert_close(model.statistics["rss"], expected["rss"], 1e-9)
    assert_close(model.figures["loocv"], expected["loocv"], 1e-9)
    assert model.statistics["df_residual"] == expected["df_residual"]
    known = [fit is not None for fit in expected["grid_fit"]]  # R's cut gives NA beyond the data.
    found = model.predict_interval({"age": case["grid"]}, kind="confidence").filter(known)
    assert_close(found["prediction"], np.compress(known, expected["grid_fit"]), 1e-9)
    assert_close(found["se"], np.compress(known, expected["grid_se"]), 1e-9)


@pytest.mark.parametrize(
    ("method", "term"),
    [
        (uc.Polynomial, "poly({}, 4)"),
        (uc.Polynomial, "poly({}, 4, raw=TRUE)"),
        (uc.Step, "cut({}, 4)"),
        (uc.Spline, "bs({}, df=4)"),
        (uc.NaturalSpline, "ns({}, df=4)"),
    ],
)
def test_a_method_is_its_basis_on_each_number_with_enough_values(method, term):
    table = mixed().with_columns(w=pl.col("w") > 1)
    terms = " + ".join(term.format(name) for name in ("a", "b", "count"))
    formula = uc.fit(table, f"y ~ {terms} + colour + flag + w")
    model = uc.fit(table, "y", method(grid=[4]))
    assert_close(model.predict(table), formula.predict(table), 1e-10)
    assert_close(model.figures["cv"], formula.figures["cv"], 1e-9)


@pytest.mark.parametrize(
    ("continuity", "lowest"), [("'none'", 0), ("'value'", 1), ("1", 2), ("2", 3)]
)
def test_each_constraint_at_the_knots_is_a_truncated_power_less(continuity, lowest):
    model = uc.fit(CURVE, f"y ~ bs(x, knots=[3.3, 5.05], continuity={continuity})")
    pieces = [
        (knot < X) * (X - knot) ** power for knot in (3.3, 5.05) for power in range(lowest, 4)
    ]
    columns = np.column_stack([np.vander(X, 4), *pieces])
    assert model.df == columns.shape[1]
    assert_close(model.predict(CURVE), columns @ np.linalg.lstsq(columns, CURVE["y"])[0], 1e-9)


@pytest.mark.parametrize(("right", "low_side"), [("TRUE", X <= 5), ("FALSE", X < 5)])
def test_a_value_on_a_break_goes_to_the_closed_side(right, low_side):
    means = np.where(low_side, CURVE["y"][low_side].mean(), CURVE["y"][~low_side].mean())
    for breaks in ("2", "c(5)", "breaks=c(-Inf, 5, Inf)"):
        assert_close(
            uc.fit(CURVE, f"y ~ cut(x, {breaks}, right={right})").predict(CURVE), means, 1e-13
        )


@pytest.mark.parametrize("method", ["natural-spline", "smoothing-spline", "additive"])
def test_beyond_the_data_a_natural_curve_is_its_tangent_and_says_which_rows(method):
    model, x = uc.fit(CURVE, "y", method), [10 - 1e-5, 10, 10.5, 30]
    with pytest.warns(uc.UcurveWarning, match="0 to 10, in rows 3, 4. .* straight line"):
        slopes = np.diff(model.predict({"x": x})) / np.diff(x)
    assert_close(slopes, [slopes[0]] * 3, 1e-7)
    assert model.outside({"x": x}).tolist() == [False, False, True, True]


@pytest.mark.parametrize("method", ["ridge", "lasso", "forward", "best-subset"])
def test_bases_work_with_other_linear_methods(method):
    model = uc.fit(mixed(), "y ~ ns(a, df=5) + poly(b, 2) + colour", method)
    assert model.figures["cv"] < 0.8 * uc.fit(mixed(), "y ~ a + b + colour", method).figures["cv"]


def test_a_callers_basis_fits_but_is_not_saved(tmp_path):
    bases = {
        "waves": lambda x, n: np.sin(np.outer(x, np.arange(1, n + 1))),
        "z": lambda x: x - x.mean(),
    }
    model = uc.fit(CURVE, "y ~ waves(x, 2)", bases=bases)
    assert_close(
        model.predict(CURVE), uc.fit(CURVE, "y ~ sin(x) + sin(2 * x)").predict(CURVE), 1e-12
    )
    with pytest.raises(uc.InputError, match="data, never code"):
        model.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())
    with pytest.raises(uc.InputError, match="depend on the other rows"):
        uc.fit(CURVE, "y ~ z(x)", bases=bases)


def test_a_tuned_curve_has_bands_but_no_tests():
    model = uc.fit(CURVE, "y", "spline")
    assert "p" not in model.coefficients
    assert model.effects()["low"].null_count() == 0
    assert "p" in model.at(6).coefficients


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("poly(count, 6)", "6 distinct values"),
        ("ns(a, dof=3)", "it takes df, knots"),
        ("bs(a, df=2)", "df must be"),
        ("bs(a, knots=c(0, 9))", "must lie between"),
        ("ns(colour, 2)", "is a category"),
        ("cut(a)", "number of pieces"),
        ("s(a, k=2)", "k must be"),
    ],
)
def test_a_bad_basis_is_explained(term, message):
    with pytest.raises(uc.InputError, match=message):
        uc.fit(mixed(), f"y ~ {term}")


def test_knots_that_ties_put_on_the_boundary_leave_a_usable_basis():
    table = read("Carseats")  # Over a third of Advertising is 0.
    model = uc.fit(table, "Sales ~ ns(Advertising, df=5)")
    assert model.df == 6


def test_spline_ridge_equals_scikit_learns_pipeline():
    table = mixed(gaps=False).select("a", "count", "colour", "y")
    new = table.with_columns(pl.col("a") * 1.5)  # Some are beyond the range.
    bumps = {n: SplineTransformer(n + 1).fit(table["a", "count"].to_numpy()) for n in (2, 4, 8)}

    def columns(rows):
        each = [
            basis.transform(rows["a", "count"].to_numpy()) * 2 / n for n, basis in bumps.items()
        ]
        return np.hstack([*each, rows["colour"].to_dummies()])

    model = uc.fit(table, "y", uc.SplineRidge(grid=[0.3]), cv=np.arange(90) % 3)
    peer, y = Ridge(0.3), table["y"].to_numpy()
    assert_close(model.predict(new), peer.fit(columns(table), y).predict(columns(new)), 1e-10)
    Z = columns(table) - columns(table).mean(axis=0)
    leverage = 1 / 90 + np.diag(Z @ np.linalg.solve(Z.T @ Z + 0.3 * np.eye(Z.shape[1]), Z.T))
    variance = leverage * np.square(y - model.predict(table)).sum() / (90 - leverage.sum())
    assert_close(model.predict_interval(table, kind="confidence")["se"], np.sqrt(variance), 1e-8)
    for ours, folds in (("cv", np.arange(90) % 3), ("loocv", np.arange(90))):
        theirs = cross_val_predict(peer, columns(table), y, cv=PredefinedSplit(folds))
        assert_close(model.figures[ours], np.mean((theirs - y) ** 2), 1e-10)
