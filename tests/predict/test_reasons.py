"""Each row's reasons, in words."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from support import as_classes, as_family, mixed

import ucurve as uc

TABLE = mixed(300, gaps=False).drop("w")


def size_of(reason):
    verb, amount = re.search(r"(raises|lowers) .* by ([\d,.]+)", reason).groups()
    return float(amount.replace(",", "")) * (1 if verb == "raises" else -1)


def test_a_linear_models_reasons_are_its_slopes_times_distances_from_the_mean():
    model, row = uc.fit(TABLE, "y ~ a + b + count"), {"a": 0.5, "b": -2.25, "count": 5}
    slopes = dict(model.coefficients["term", "estimate"].rows())
    moves = {name: slopes[name] * (x - TABLE[name].mean()) for name, x in row.items()}
    prediction, *reasons = model.reasons([row], top=4).row(0)
    assert prediction == model.predict([row])[0]
    assert reasons[3] is None
    for reason, name in zip(reasons, sorted(moves, key=lambda n: -abs(moves[n])), strict=False):
        assert reason.startswith(f"{name} = {row[name]} ")
        assert size_of(reason) == pytest.approx(moves[name], rel=5e-3)  # It has three digits.


def test_reasons_are_in_the_targets_units_under_any_link():
    table, options = as_family(TABLE, "poisson")
    counts, row = uc.fit(table, "y ~ b", **options), {"b": 2.0, "e": 3.0}
    average = row | {"b": table["b"].mean()}
    rise = np.diff(counts.predict([average, row]))[0]
    assert size_of(counts.reasons([row])["reason_1"][0]) == pytest.approx(rise, rel=5e-3)

    logged = uc.fit(TABLE.with_columns(pl.col("y").exp()), "log(y) ~ b")
    rise = np.diff(logged.predict([average, row], original=True))[0]
    reason = logged.reasons([row], original=True)["reason_1"][0]
    assert " raises y by " in reason
    assert size_of(reason) == pytest.approx(rise, rel=5e-3)


def test_the_reasons_for_a_decision_come_before_those_against_it():
    model = uc.fit(as_classes(TABLE, 2), "y ~ b + count")
    row = [{"b": 3.0, "count": 0}]
    said, parts = model.reasons(row, threshold=0.999).row(0, named=True), model.explain(row)
    assert said["prediction"] == "k0"
    assert said["reason_1"].startswith("count = 0 raises the chance of 'k0'")
    eta, part = parts["prediction"][0], parts["b"][0]
    assert size_of(said["reason_2"]) == pytest.approx(
        100 * (expit(-eta) - expit(part - eta)), rel=0.05
    )


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("method", ["tree", "knn", "pairwise", "compact"])
def test_every_model_that_explains_has_reasons(method, classes):
    table = as_classes(TABLE, classes) if classes else TABLE
    model, new = uc.fit(table, "y", method, cv=2), mixed(9, seed=1)
    reasons = model.reasons(new, top=2)
    assert reasons["prediction"].to_list() == model.predict(new).tolist()
    assert reasons["reason_1"].str.contains(" = ").all(ignore_nulls=False)
    assert model.reasons(new[:0]).is_empty()


def test_the_command_gives_what_python_does(ucurve, tmp_path):
    model = uc.fit(TABLE, "y", "ridge")
    model.save(tmp_path / "m.ucurve")
    TABLE[:5].write_csv(tmp_path / "new.csv")
    run = ucurve("predict", "m.ucurve", "new.csv", "--reasons", 2, "--keep", "flag")
    written = pl.read_csv(run.out.encode())
    assert written[:, 2:].equals(model.reasons(TABLE[:5], 2)[:, 1:])
    assert ucurve("predict", "m.ucurve", "new.csv", "--reasons", 2, "--explain").code == 2
