import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_close, gaussian, mixed, suited

import ucurve as uc
from ucurve.methods.registry import METHODS

TABLE = mixed(gaps=False)
a, b, count, y = (TABLE[name].to_numpy() for name in ("a", "b", "count", "y"))


@pytest.mark.parametrize(
    ("right", "columns"),
    [
        ("1", "1"),
        ("a * b", "1 a b a:b"),
        ("b:a + a", "1 a b:a"),
        (". - colour - flag - w", "1 a b count"),
        ("(a + b + w)^2 - a:w", "1 a b w a:b b:w"),
        ("0 + flag + colour", "flag[no] flag[yes] colour[green] colour[red]"),
        ("a - 1", "a"),
        ("a:flag", "1 a:flag[no] a:flag[yes]"),
        ("flag / a", "1 flag[yes] flag[no]:a flag[yes]:a"),
        ("a * flag", "1 a flag[yes] a:flag[yes]"),
        ("C(count>3) + `a` + a", "1 C(count>3)[true] a"),
    ],
)
def test_terms_expand_as_in_r(right, columns):
    found = uc.fit(TABLE, f"y ~ {right}").coefficients["term"].to_list()
    assert found == columns.replace("1", "(Intercept)", 1).split()


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(-a^2 + b)", -(a**2) + b),
        ("I(2^(a + b))", 2 ** (a + b)),
        ("I(2**a**2)", 2 ** (a**2)),
        ("I(a - b - count / 2 * a)", a - b - count / 2 * a),
        ("sqrt(exp(a) + log(count + 1))", np.sqrt(np.exp(a) + np.log(count + 1))),
        ("I(a > 0 & !b > 1 | count == 2)", (a > 0) & ~(b > 1) | (count == 2)),
        ("I((colour != 'red') * a)", (TABLE["colour"] != "red").to_numpy() * a),
    ],
)
def test_arithmetic_has_rs_precedence(term, values, tmp_path):
    uc.fit(TABLE, f"y ~ {term}").save(tmp_path / "m")
    line = np.polyfit(values * 1.0, y, 1)
    assert_close(uc.load(tmp_path / "m").predict(TABLE), np.polyval(line, values * 1.0), 1e-12)


def test_the_left_side_may_be_an_expression_and_the_dot_leaves_out_its_columns():
    model = uc.fit(TABLE.select("a", "w", "y"), "log(w) ~ .")
    assert (model.target, model.predictors) == ("log(w)", ["a", "y"])
    twin = uc.fit(TABLE.select("a", "y"), np.log(TABLE["w"]))
    assert_close(model.predict(TABLE), twin.predict(TABLE), 1e-13)


def test_names_are_never_code():
    table = TABLE.select("y", **{"a-b": "a", "net.pay": "b", "가격": "w", "y ~ a": "count"})
    assert uc.fit(table, "y ~ `a-b` + net.pay + 가격").predictors == ["a-b", "net.pay", "가격"]
    assert uc.fit(table, "y ~ a").target == "y ~ a"


@pytest.mark.parametrize("name", METHODS)
def test_every_method_takes_a_formula(name):
    table = TABLE.with_columns(pl.col("y").abs())
    each = (table, "y ~ log(w)"), (table.select("y", x=pl.col("w").log()), "y")
    curves = [uc.fit(*given, name, cv=3).curve["cv"] for given in each]
    assert_close(*curves, 1e-9)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_fits_a_formulas_interaction_or_refuses_it(name):
    X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    table = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": 6 + X.sum(axis=1) + 3 * X.prod(axis=1)})
    try:
        model = uc.fit(table, "y ~ a * b", name, cv=3)
    except uc.InputError:
        assert suited(TABLE, name).width < TABLE.width  # It takes only some tables.
    else:
        assert (table["y"] - model.predict(table)).var() < table["y"].var() / 4


def test_knn_takes_an_interaction_as_a_product():
    by_hand = TABLE.select("y", x=pl.col("a") * pl.col("b"))
    assert_close(
        uc.fit(TABLE, "y ~ a:b", "knn").curve["cv"], uc.fit(by_hand, "y", "knn").curve["cv"], 1e-12
    )


def test_a_long_sum_is_no_deep_one():
    X, _y = gaussian(20, 1500)
    formula = "x0 ~ " + " + ".join(f"x{j}" for j in range(1, 1500))
    assert len(uc.fit(X, formula, "ridge", cv=None).predictors) == 1499


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ system(a)", "no function 'system'. It knows I, log, "),
        ("y ~ I(__import__('os'))", "no function '__import__'"),
        ("y ~ a +", "needs a name, but ends"),
        ("y ~ (a + b", r"needs '\)'"),
        ("y ~ a b", "backticks"),
        ("~ a", "at its start"),
        ("y ~ colur", "Did you mean 'colour'"),
        ("y ~ a^2", r"write I\(a\^2\)"),
        ("y ~ 2 * a", "not a term"),
        ("y ~ y + a", "both sides"),
        ("y ~ 0", "neither"),
        ("y ~ log(a)", r"'log\(a\)' is not finite in row 2"),
        ("log(count) ~ a", "is not finite in row"),
        ("y ~ log(colour)", "must hold numbers"),
        ("y ~ log(C(a))", "whole term"),
        ("y ~ I(a:b)", "no meaning"),
        ("y ~ " + "(" * 500 + "a" + ")" * 500, "nested more than"),
        ("y ~ I(" + "a*" * 5000 + "a)", "nested more than"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(uc.InputError, match=message):
        uc.fit(TABLE, formula)


def test_too_many_interactions_are_refused_before_they_are_made():
    with pytest.raises(uc.InputError, match="the limit is"):
        uc.fit(gaussian(10, 100)[0], "x0 ~ .^9")


@settings(max_examples=400)
@given(
    st.lists(
        st.sampled_from(
            [*"ab+-*:/^(),.=01 `'", "flag", "I(", "log(", "C(", "ns(", "cut(", ">", "3"]
        ),
        max_size=9,
    )
)
def test_any_formula_gives_a_least_squares_fit_or_an_input_error(words):
    try:
        model = uc.fit(TABLE, "y ~ " + "".join(words), cv=None)
    except uc.InputError:
        return
    predicted = model.predict(TABLE)
    assert abs(predicted @ (y - predicted)) < 1e-7 * (y @ y)
