import numpy as np
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from support import assert_close, gaussian

import ucurve as uc

X, Y = gaussian(99, 3)


def test_on_noise_the_error_is_honest_where_the_least_cv_is_not():
    errors, flattered, covered = [], [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, y, new = rng.normal(size=(30, 6)), rng.normal(size=30), rng.normal(size=(500, 6))
        methods = {f"{k}": uc.Forward(force=f"x{k}", grid=[1, 2]) for k in range(3)} | {
            "knn": "knn",
            "tree": "tree",
        }
        result = uc.compare(X, y, methods, cv=5, seed=seed)
        truth = 1 + np.mean(result.best.predict(new) ** 2)
        errors.append(result.error / y.var(ddof=1))
        flattered.append(result.best.figures["cv"] / y.var(ddof=1))
        covered.append(result.interval[0] <= truth <= result.interval[1])
    # Nothing can beat the noise's variance, and only a figure that is not nested seems to.
    assert np.mean(errors) > 1.05 > 1 > np.mean(flattered)
    assert np.mean(covered) >= 0.85


def test_the_interval_holds_the_true_error_and_is_no_wider_than_it_needs_to_be():
    slopes, misses, halves = np.array([1.0, -0.5, 0.0]), [], []
    for seed in range(80):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(200, 3))
        result = uc.compare(X, X @ slopes + rng.normal(size=200), "linear", cv=5, seed=seed)
        wrong = result.best.coefficients["estimate"].to_numpy() - [0, *slopes]
        misses.append(np.log(result.error / (1 + wrong @ wrong)))
        halves.append(np.log(result.interval[1] / result.interval[0]) / 2)
    assert np.mean(np.abs(misses) < halves) >= 0.9
    assert np.mean(halves) < 3 * np.std(misses)


def test_ties_come_from_paired_differences():
    result = uc.compare(
        X, Y, {"full": "linear", "near": uc.Ridge(grid=[2]), "stump": uc.Tree(max_depth=1)}
    )
    board = {row["method"]: row for row in result.leaderboard.iter_rows(named=True)}
    assert [board[name]["tied"] for name in ("full", "near", "stump")] == [True, True, False]
    assert result.simplest is result.models["near"]
    assert board["stump"]["diff"] == pytest.approx(
        board["stump"]["error"] - result.leaderboard["error"][0]
    )


def test_with_groups_copies_of_rows_do_not_narrow_the_interval():
    one = uc.compare(X, Y, "linear", cv=np.arange(99) % 9)
    ids = np.tile(np.arange(99), 5)
    assert_close(
        uc.compare(X[ids], Y[ids], "linear", cv=ids % 9, group=ids).interval, one.interval, 1e-9
    )


def test_no_mistakes_still_leave_room_for_some():
    result = uc.compare(X[:, 0] + 9 * (Y > 0), Y > 0, "knn", loss="misclassification")
    assert result.error == result.interval[0] == 0
    assert 0.03 < result.interval[1] < 0.1


def test_a_conformal_interval_takes_the_right_rank_and_is_saved(tmp_path):
    folds = np.arange(99) % 3
    sizes = np.sort(
        np.abs(Y - cross_val_predict(KNeighborsRegressor(4), X, Y, cv=PredefinedSplit(folds)))
    )
    uc.fit(X, Y, uc.KNN(scale=False), cv=folds).at(4).save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    found = model.predict_interval(X[:2], 0.9)
    assert_close(found["high"] - found["prediction"], [sizes[89]] * 2, 1e-12)
    with pytest.raises(uc.InputError, match="needs 199 held-out rows"):
        model.predict_interval(X[:2], 0.995)
    with pytest.raises(uc.InputError, match="it has none"):
        uc.fit(X, Y, "ridge", cv=None).predict_interval(X[:2])


def test_from_200_rows_the_interval_is_little_wider_than_the_plain_one():
    X, y = gaussian(200, 3)
    result = uc.compare(X, y, "linear")
    losses = (result.held_out["actual"] - result.held_out["prediction"]) ** 2
    assert 1.1 < np.ptp(result.interval) / (2 * 1.96 * losses.std() / np.sqrt(200)) < 1.3


def test_methods_that_give_one_model_share_a_row():
    result = uc.compare(X, Y, ["linear", "forward", "backward", "tree"], cv=3)
    assert result.leaderboard["same_as"].to_list() == [None, "linear", "linear", None]
    assert "linear +2" in result.summary()
    assert "The same model as linear: forward, backward." in result.summary()
    assert "can't tell it from" not in result.summary()
