"""Several formulas are compared on the same rows and folds."""

import json

import numpy as np
import pytest
from support import assert_close, codes, mixed

import ucurve as uc

TABLE = mixed(120).with_row_index("fold").with_columns(fold=np.arange(120) % 4)
FORMULAS = ["y ~ a", "y ~ ns(a, df=4) + b + colour"]


@pytest.mark.parametrize("missing", ["impute", "drop"])
def test_each_formula_scores_as_it_would_alone_on_the_rows_that_all_can_use(missing):
    result = uc.compare(TABLE, FORMULAS, fold="fold", missing=missing)
    common = TABLE.drop_nulls() if missing == "drop" else TABLE
    assert result.leaderboard["method"].to_list() == FORMULAS[::-1]
    for formula in FORMULAS:
        alone, model = uc.fit(common, formula, fold="fold"), result.models[formula]
        assert model.figures["cv"] == pytest.approx(alone.figures["cv"])
        assert_close(model.predict(TABLE), alone.predict(TABLE), 1e-12)
        assert model.margins().equals(alone.margins())
    assert ("missing" in codes(result.models["y ~ a"])) == (missing == "drop")


def test_formulas_take_labels_and_several_methods():
    result = uc.compare(TABLE, dict(zip(("short", "long"), FORMULAS, strict=True)), "ridge,tree")
    assert set(result.models) == {"ridge: short", "ridge: long", "tree: short", "tree: long"}
    assert result.to_dict()["formula"] == FORMULAS[1]


def test_formulas_of_different_targets_are_refused():
    with pytest.raises(uc.InputError, match="same left side"):
        uc.compare(TABLE, ["y ~ a", "exp(y) ~ a"])


def test_classes_that_hold_a_tilde_are_still_a_target():
    result = uc.compare(TABLE["a", "b"], ["1~5", "6~10"] * 60, "linear")
    assert list(result.best.classes) == ["1~5", "6~10"]


def test_the_command_takes_several_formulas(ucurve):
    TABLE.write_csv("t.csv")
    flags = [word for formula in FORMULAS for word in ("--formula", formula)]
    printed = json.loads(ucurve("compare", "t.csv", *flags, "--json", "--out", "o").out)
    assert [row["method"] for row in printed["methods"]] == FORMULAS[::-1]


def test_an_interaction_has_one_row_whatever_the_order_of_its_factors():
    models = [uc.fit(mixed(), formula) for formula in ("y ~ a * colour", "y ~ colour * a")]
    assert str(uc.table(models)).count("colour[red]") == 2
