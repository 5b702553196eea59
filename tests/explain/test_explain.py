"""Effects are what predictions do, and contributions add up to them."""

import io
from itertools import product

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.special import logit
from support import RESPONSES, as_classes, as_family, assert_close, from_r, mixed, suited, takes

import ucurve as uc
from ucurve.methods.registry import METHODS

TABLE = mixed(150).drop("w").with_columns(pl.col("b").fill_null(0))
FORMULA = "y ~ a * colour + I(a^2) + log(count + 1) + b:count + I(a * b) + flag"


def problem(method, response):
    table, options = suited(TABLE, method), {}
    if response.endswith("classes"):
        table = as_classes(table, int(response[0]))
    elif response != "gaussian":
        table, options = as_family(table.with_columns(w=1.0), response)
        options |= {"weights": "w"}
    kept = [name for name in TABLE.columns if name in table and name != "y"]
    formula = FORMULA if len(kept) == TABLE.width - 1 else "y ~ " + " + ".join(kept)
    return table, uc.fit(table, formula, method, cv=3, **options)


def on_the_link(model, table, response):
    """With a column for each sum that explains it."""
    if response.endswith("classes") or response == "ordinal":
        p = model.predict_proba(table)
        if model.method == "tree":
            return p[:, 1:] if p.shape[1] == 2 else p
        if response == "ordinal":
            return np.log(p[:, 1:].sum(axis=1, keepdims=True) / p[:, :1])
        return np.log(p[:, 1:] / p[:, :1])
    mean = model.predict(table)[:, None]
    is_plain = response in ("gaussian", "quantile") and model.method != "pairwise-log"
    if model.method == "tree" or is_plain:
        return mean
    return logit(mean) if response == "binomial" else np.log(mean)


def cases():
    for method, response in product(METHODS, RESPONSES):
        is_usual = response == "gaussian" or method in ("linear", "tree")
        if method != "knn" and takes(method, response):
            yield pytest.param(method, response, marks=() if is_usual else pytest.mark.exhaustive)


@pytest.mark.one_in(3)
@pytest.mark.parametrize(("method", "response"), list(cases()))
def test_contributions_add_up_and_effects_are_what_predictions_do(tmp_path, method, response):
    table, model = problem(method, response)
    model.save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    found, expected = model.explain(table), on_the_link(model, table, response)
    parts = found.drop("row", "class", "prediction", strict=False)
    assert_close(parts.sum_horizontal(), found["prediction"], 1e-12)
    sums = found["prediction"].to_numpy().reshape(len(table), -1)
    if sums.shape[1] > expected.shape[1]:  # No class is the reference.
        sums = sums[:, 1:] - sums[:, :1]
    if response == "ordinal" and method != "tree":  # The first threshold is between them.
        sums = sums - (sums[0] - expected[0])
    assert_close(sums, expected, 1e-9)
    if method == "tree" or response == "3-classes":
        return
    w = table["w"].to_numpy() if "w" in table else None
    for (name,), curve in model.effects().drop_nulls("variable").group_by("variable"):
        curve = curve[:: max(len(curve) // 3, 1)]
        values = curve["level"] if curve["x"].is_null().all() else curve["x"]
        means = np.empty(len(values))
        for k, value in enumerate(values):
            rows = table.with_columns(pl.lit(value).alias(name))
            eta = on_the_link(model, rows, response)[:, 0]
            if "ceiling" in found:  # Effects come before it.
                eta -= model.explain(rows)["ceiling"].to_numpy()
            means[k] = np.average(eta, weights=w)
        effect = curve["effect"].to_numpy()
        np.testing.assert_allclose(effect - effect[0], means - means[0], atol=1e-8, err_msg=name)


def test_an_interaction_does_not_turn_an_effect_round():
    wages = from_r("AER::CPS1988").to_pandas().sample(2000, random_state=0)
    model = uc.fit(wages, "log(wage) ~ education*ethnicity + poly(experience,2) + region")
    afam, cauc = (model.predict(wages.assign(ethnicity=e)).mean() for e in ("afam", "cauc"))
    effects = model.effects().filter(variable="ethnicity")
    assert effects["effect"][0] - effects["effect"][1] == pytest.approx(afam - cauc)
    assert effects["high"][0] < 0
    shares = model.explain(wages)["ethnicity"].to_numpy()
    assert np.ptp(shares) == pytest.approx(cauc - afam)
    assert shares[wages.ethnicity == "afam"].max() < 0


def test_an_effect_has_the_band_of_its_contrast_and_a_row_for_each_band():
    table, options = as_family(TABLE, "poisson")
    model = uc.fit(table, "y ~ a + I(a^2) + cut(b, c(-1, 0, 1))", **options)
    end, a = model.effects().filter(variable="a").row(-1, named=True), table["a"]
    expected = model.contrast(f"{a.max() - a.mean()} * a + {a.max() ** 2 - (a**2).mean()} * I(a^2)")
    assert_close(
        [end["effect"], end["low"], np.log(end["ratio_high"])],
        expected["estimate", "low", "high"].row(0),
        1e-9,
    )
    assert model.effects().filter(variable="b")["level"].to_list()[1:3] == ["(-1,0]", "(0,1]"]
    assert len(model.effects(points=7).filter(variable="a")) == 7


def test_the_neighbours_that_are_shown_make_the_prediction():
    model = uc.fit(TABLE, "y ~ count + colour", uc.KNN(grid=[5]))
    near = model.explain(TABLE[:20])
    mean = (pl.col("prediction") * pl.col("weight")).sum() / pl.col("weight").sum()
    assert_close(
        near.group_by("row", maintain_order=True).agg(mean)["prediction"],
        model.predict(TABLE[:20]),
        1e-12,
    )
    assert near.filter(distance=0)["count", "colour"].equals(TABLE[:20]["count", "colour"])


@pytest.mark.parametrize(
    "method", ["spline-ridge", "additive", "pairwise", "tree", "knn", "natural-spline"]
)
def test_one_curve_among_many_categories_of_noise_ranks_first(method):
    rng = np.random.default_rng(0)
    table = {f"g{k}": rng.choice(list("abc"), 400) for k in range(45)} | {
        "x": rng.uniform(-2, 2, 400)
    }
    model = uc.fit(table, 2 * table["x"] ** 2 + rng.normal(size=400) / 2, method, cv=3)
    assert (model.importance["variable"][0], len(model.importance)) == ("x", 46)
    assert model.to_dict()["importance"] == model.importance.to_dicts()


def test_the_command_explains_and_a_waterfall_ends_at_the_prediction(ucurve):
    TABLE.with_row_index("id").write_csv("t.csv")
    ucurve("fit", "t.csv", "--formula", FORMULA, "--out", "o")
    printed = pl.read_csv(
        io.StringIO(ucurve("predict", "o", "t.csv", "--explain", "--keep", "id").out)
    )
    model = uc.load("o")
    assert_close(printed.drop("id"), model.explain(TABLE), 1e-13)
    ax = model.plot("waterfall", row=TABLE[3], ax=Figure().add_subplot())
    last = ax.patches[-1]
    assert last.get_x() + last.get_width() == pytest.approx(model.predict(TABLE[3])[0])


def test_a_waterfall_of_logs_is_in_the_targets_own_units():
    table = TABLE.with_columns(pl.col("y").abs())
    model = uc.fit(table, "y", family="gamma", cv=None)
    last = model.plot("waterfall", row=table[3], ax=Figure().add_subplot()).patches[-1]
    assert_close(last.get_x() + last.get_width(), model.predict(table[3])[0], 1e-9)
