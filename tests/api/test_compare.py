import json
from unittest.mock import Mock

import numpy as np
import pytest
from support import assert_close, codes, gaussian, mixed

import ucurve as uc


def test_the_winners_error_redoes_the_choice_among_methods():
    X, y = gaussian(100, 3, seed=3)
    y = y / 3 + np.sin(2 * X[:, 0])
    methods = ["linear", uc.KNN(grid=[3, 9, 27], scale=False), uc.Tree(grid=[0.01, 0.1])]
    folds, predicted, winners = np.arange(100) % 5, np.empty(100), []
    for fold in range(5):
        train = folds != fold
        models = [uc.fit(X[train], y[train], method, cv=folds[train]) for method in methods]
        best = min(models, key=lambda model: model.figures["cv"])
        predicted[~train] = best.predict(X[~train])
        winners.append(best.method)
    result = uc.compare(X, y, methods, cv=folds)
    assert len(set(winners)) > 1
    assert_close(result.error, np.mean((predicted - y) ** 2), 1e-12)
    assert all(winners.count(m) == wins for m, wins in result.leaderboard["method", "wins"].rows())
    means = np.array([y[folds != fold].mean() for fold in folds])
    assert_close(result.baseline, np.mean((means - y) ** 2), 1e-12)


def test_the_result_has_the_promised_keys_and_no_nan():
    result = uc.compare(mixed(), "y", weights="w")
    found = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert {"task", "loss", "rows", "baseline", "winner", "methods", "skipped"} < set(found)
    assert {"method", "knob", "df", "error", "interval"} <= set(found["winner"])
    assert {"method", "knob", "df", "cv", "error"} <= set(found["methods"][0])
    assert found["warnings"][0].keys() == {"code", "columns", "message"}
    assert found["winner"]["method"] == result.best.method == result.leaderboard["method"][0]
    assert result.interval[0] < result.error < result.interval[1] < result.baseline


def test_default_methods_keep_to_the_budget_and_named_ones_do_not():
    X, y = gaussian(200, 60)
    assert "the budget is 10" in uc.compare(X, y, cv=3).skipped["best-subset"]
    assert not uc.compare(X, y, uc.BestSubset(max_size=2), cv=3).skipped


def test_a_dict_labels_methods_of_one_kind():
    methods = {"deep": uc.Tree(), "stump": uc.Tree(max_depth=1)}
    assert list(uc.compare(mixed(), "y", methods).models) == ["deep", "stump"]
    with pytest.raises(uc.InputError, match="need labels"):
        uc.compare(mixed(), "y", list(methods.values()))


def test_a_method_that_cannot_run_is_skipped_with_its_reason():
    result = uc.compare(*gaussian(40, 2), ["linear", uc.KNN(grid=[39])])
    assert "39 neighbours" in result.skipped["knn"]
    assert "Skipped knn" in result.summary()


@pytest.mark.one_in(3)
@pytest.mark.parametrize("n", [6, 7, 11])
def test_a_tiny_table_is_compared_with_a_warning(n):
    result = uc.compare(mixed(n), "y", drop="w")
    assert "few-rows" in codes(result)
    assert np.isfinite(result.error)


def test_the_library_prints_nothing_and_warns_at_the_callers_line(capfd):
    with pytest.warns(uc.UcurveWarning, match="missing in 'b'") as caught:
        uc.compare(mixed(), "y", "ridge")
    assert caught[0].filename == __file__
    assert capfd.readouterr() == ("", "")


def test_many_rows_of_classes_get_fewer_folds_unless_told():
    X, y = gaussian(50_000, 2)
    fewer, usual = (uc.compare(X, y > 0, "linear", cv=cv) for cv in ("auto", 10))
    assert fewer.best.fold_errors["fold"].n_unique() == 5
    assert usual.best.fold_errors["fold"].n_unique() == 10
    assert "fewer-folds" in codes(fewer)
    assert "fewer-folds" not in codes(usual)
    assert uc.compare(X, y, "linear").best.fold_errors["fold"].n_unique() == 10


def test_a_search_for_neighbours_that_would_take_too_long_is_skipped():
    X, y = gaussian(2_000, 5)
    assert "units of work" in uc.compare(X, y, ["knn", "ridge"], budget=0.01).skipped["knn"]


@pytest.mark.parametrize(
    ("error", "reason"),
    [(np.linalg.LinAlgError("SVD failed"), "LinAlgError: SVD failed"), (MemoryError(), "memory")],
)
def test_one_methods_failure_skips_that_method_alone(monkeypatch, error, reason):
    monkeypatch.setattr(uc.Ridge, "prepare", Mock(side_effect=error))
    result = uc.compare(*gaussian(30, 3), ["ridge", "linear"], cv=3)
    assert reason in result.skipped["ridge"]
    assert result.error == uc.compare(*gaussian(30, 3), ["linear"], cv=3).error


def test_one_enormous_value_ends_no_comparison():
    X, y = gaussian(60, 3)
    X[0, 2] = 1e80
    assert "tree" in uc.compare(X, y, ["linear", "additive", "tree"], cv=3).models


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_errors_and_their_spreads_scale_with_the_target(scale):
    X, y = gaussian(40, 3)
    plain, scaled = (uc.compare(X, y * s, ["lasso"], cv=3, repeats=2) for s in (1, scale))
    assert_close(np.divide(scaled.interval, scale**2), plain.interval, 1e-9)
    for name in ("se", "spread"):
        assert_close(scaled.best.curve[name] / scale**2, plain.best.curve[name], 1e-9)
