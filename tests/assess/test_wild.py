"""One wild cell does not get to choose a model."""

import numpy as np
import pytest

import ucurve as uc


def table(cell, family):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 600))
    y = rng.poisson(np.exp(0.5 * x + 0.5 * z)) if family else x + z + rng.normal(size=600)
    x[7] = cell
    return {"x": x, "z": z, "y": y}


@pytest.mark.parametrize(
    ("method", "family", "cell"),
    [("lasso", "poisson", 100), ("ridge", "poisson", 1e4), ("lasso", None, -1e4)],
)
def test_a_cell_that_would_decide_the_knob_is_named(method, family, cell):
    with pytest.raises(uc.InputError, match=r"'x' is .* in row 8"):
        uc.fit(table(cell, family), "y", method, family=family)


def test_a_comparison_goes_on_without_that_method():
    result = uc.compare(table(1e4, "poisson"), "y", ["lasso", "tree"], family="poisson", cv=3)
    assert "'x' is 10,000" in result.skipped["lasso"]


def test_a_far_cell_that_the_model_predicts_well_is_left_alone():
    rows = table(100, None)
    rows["y"][7] = 100
    assert uc.fit(rows, "y", "lasso").df == 3
