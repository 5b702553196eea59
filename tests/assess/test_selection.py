import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import assert_close, codes, gaussian

import ucurve as uc
from ucurve.assess.tuning.selection import choose

X, y = gaussian(80, 8)
FOLDS = np.arange(80) % 4


def test_the_one_standard_error_rule_moves_toward_the_simpler_model():
    penalties = uc.Ridge(grid=[0.01, 0.1, 1, 10]).grid
    errors = np.array([{0.01: 1.04, 0.1: 1.00, 1: 1.08, 10: 1.50}[p] for p in penalties])
    assert penalties[choose(errors, np.full(4, 0.1))] == 1


def test_a_tie_goes_to_the_simpler_model_and_nan_never_wins():
    assert choose(np.array([np.nan, 2, 1 + 1e-12, 1, -np.inf])) == 2


@pytest.mark.parametrize("rule", ["loocv", "gcv", "cp", "aic", "bic", "adj_r2"])
def test_a_criterion_picks_its_own_best(rule):
    model = uc.fit(X, y, "ridge", select=rule)
    column = model.curve[rule]
    assert model.figures[rule] == (column.max() if rule == "adj_r2" else column.min())


def test_compare_skips_a_method_that_lacks_the_criterion():
    result = uc.compare(X, y, ["ridge", "tree"], select="gcv")
    assert "gcv" in result.skipped["tree"]
    assert result.best.knob == uc.fit(X, y, "ridge", select="gcv").knob


def test_without_folds_a_criterion_chooses_or_the_model_says_that_nothing_did():
    assert uc.fit(X, y, "ridge", cv=None).to_dict()["select"] == "loocv"
    assert uc.fit(X, y, "lasso", cv=None).to_dict()["select"] == "gcv"
    assert codes(uc.fit(X, y, "tree", cv=None)) == ["unselected"]


def test_absolute_and_custom_losses_score_the_held_out_predictions():
    error = y - cross_val_predict(LinearRegression(), X, y, cv=PredefinedSplit(FOLDS))
    absolute = uc.compare(X, y, "linear", cv=FOLDS, loss="absolute")
    assert_close([absolute.error, absolute.best.figures["cv"]], [np.abs(error).mean()] * 2, 1e-12)
    custom = uc.fit(X, y, cv=FOLDS, loss=lambda y, predicted: np.maximum(y - predicted, 0))
    assert_close(custom.figures["cv"], np.maximum(error, 0).mean(), 1e-12)
    with pytest.raises(uc.InputError, match="one loss for each"):
        uc.compare(X, y, loss=lambda y, predicted: np.mean(y - predicted))
