"""A race saves work, says what it stopped, and keeps the nested error honest."""

import json

import numpy as np
import polars as pl
import pytest
from support import assert_close, mixed

import ucurve as uc
from ucurve.assess.ranking import entrants, nesting
from ucurve.assess.ranking.racing import _in_rounds

METHODS = ["ridge", "tree", "knn", "polynomial", "natural-spline", "step", "forward"]
FOLDS = np.arange(200) % 5


@pytest.fixture(autouse=True)
def nothing_is_cheap(monkeypatch):
    monkeypatch.setattr(entrants, "_CHEAP", 0)


def compare(table, **options):
    return uc.compare(table, "y", METHODS, **{"cv": FOLDS, "race": True} | options)


def test_a_race_stops_the_losers_and_leaves_the_others_as_they_were():
    raced, full = compare(mixed(200)), compare(mixed(200), race=False)
    assert raced.best.method == full.best.method
    assert not full.stopped
    assert {"knn", "step"} <= set(raced.stopped) == set(raced.skipped)
    assert "After 1 of 4 inner folds" in raced.stopped["knn"]
    assert "race=False" in raced.summary()
    columns = "method", "knob", "cv", "error"
    finished = full.leaderboard.filter(~pl.col("method").is_in(list(raced.stopped)))
    assert raced.leaderboard.select(columns).equals(finished.select(columns))


def test_a_stopped_method_is_fitted_when_it_is_asked_for():
    raced, alone = compare(mixed(200)), uc.fit(mixed(200), "y", "knn", cv=FOLDS)
    assert "knn" not in list(raced.models)
    assert raced.models["knn"] is raced.models["knn"]
    assert_close(raced.models["knn"].curve["cv"], alone.curve["cv"], 1e-12)
    with pytest.raises(KeyError):
        raced.models["lasso"]


@pytest.mark.parametrize("seed", range(4))
def test_a_folds_targets_have_no_say_in_its_race_or_its_predictions(seed, monkeypatch):
    seen, picked = [], nesting._picked

    def spy(finished, picks):
        seen.append((picks[2].label, picks[2].inner[2], picks[2].predicted[2].tolist()))
        return picked(finished, picks)

    monkeypatch.setattr(nesting, "_picked", spy)
    methods = [uc.Ridge(grid=[1, 30]), uc.KNN(grid=[5, 15]), uc.Polynomial(grid=[2, 3]), "step"]
    table = mixed(200, seed).with_columns(pl.col("y") + 2 * pl.col("w").shuffle(0) ** 2)
    other = pl.when(pl.Series(FOLDS == 2)).then(30 * pl.col("a").sign()).otherwise("y")
    stopped = [
        set(uc.compare(rows, "y", methods, cv=FOLDS, race=True).stopped)
        for rows in (table, table.with_columns(y=other))
    ]
    assert stopped[0] != stopped[1]  # The race on all rows does see that fold.
    assert seen[0][0] == seen[1][0]
    assert_close([seen[0][1], *seen[0][2]], [seen[1][1], *seen[1][2]], 1e-9)


def test_threads_change_nothing_in_a_race():
    assert compare(mixed(200), jobs=1).to_dict() == compare(mixed(200), jobs=3).to_dict()


@pytest.mark.one_in(2)
@pytest.mark.parametrize(
    "scheme", [{"cv": "holdout"}, {"cv": 3, "time": "w"}, {"cv": 3, "repeats": 2}, {"cv": "loo"}]
)
def test_any_way_of_holding_rows_out_can_race(scheme):
    raced, full = (compare(mixed(150), **scheme, race=race) for race in (True, False))
    assert raced.stopped
    assert raced.interval[0] < full.error < raced.interval[1]


@pytest.mark.parametrize("folds", [4, 5, 10])
def test_the_first_round_takes_a_fit_for_every_two_folds(folds):
    others = [[j for j in range(folds) if j != i] for i in range(folds)]
    fits = {frozenset([i, _in_rounds(i, own)[0]]) for i, own in enumerate(others)}
    assert len(fits) <= folds // 2 + 1


@pytest.mark.exhaustive
def test_only_a_call_that_names_neither_methods_nor_folds_races(ucurve):
    mixed(500).select("a", "colour", "y").write_csv("t.csv")

    def run(*flags):
        found = json.loads(ucurve("compare", "t.csv", "--target", "y", "--json", *flags).out)
        return found["validation"]["folds"], any(each["stopped"] for each in found["skipped"])

    assert run() == (5, True)
    assert run("--no-race") == (10, False)
    assert run("--cv", "3") == (3, False)
    assert run("--methods", "tree,linear") == (10, False)
