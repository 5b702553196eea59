import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import as_classes, assert_close, codes, gaussian, mixed, takes

import ucurve as uc
from ucurve.methods.registry import METHODS

X, SCORE = gaussian(120, 3)
HIGH, FOLDS = SCORE > 0.5, np.arange(120) % 4


@pytest.mark.parametrize(
    "labels", [[False, True], [0, 1], [9, 10], [0.5, 1.5], ["no", "yes"], ["1", "2"]]
)
def test_classes_come_back_as_they_were_given(labels, tmp_path):
    uc.fit(X, np.array(labels)[HIGH * 1]).save(tmp_path / "m")
    model = uc.load(tmp_path / "m")
    assert repr(model.classes.tolist()) == repr(labels)
    assert model.predict(X).tolist() == np.array(labels)[uc.fit(X, HIGH).predict(X) * 1].tolist()


def test_a_few_whole_numbers_are_a_number_with_a_hint():
    y = np.digitize(SCORE, [-1, 1])
    assert codes(uc.fit(X, y + 5)) == ["maybe-classes"]
    assert not codes(uc.fit(X, y + 5, task="regression"))
    assert uc.fit(X, y, task="classification").classes.tolist() == [0, 1, 2]


def test_the_positive_class_sets_the_sign():
    usual, other = (uc.fit(X, HIGH, positive=label) for label in (None, "FALSE"))
    assert_close(other.coefficients["estimate"], -usual.coefficients["estimate"], 1e-12)
    assert_close(other.predict_proba(X), usual.predict_proba(X), 1e-12)
    assert other.calibration["class"].unique().to_list() == [False]


def test_folds_and_the_holdout_are_stratified():
    y = np.arange(120) < 20
    share = {"loss": lambda y, p: y}
    assert uc.fit(X, y, **share).fold_errors["error"].to_list() == pytest.approx([1 / 6] * 10)
    errors = uc.fit(X, y, cv="holdout", repeats=5, **share).fold_errors["error"]
    assert errors.to_list() == pytest.approx([1 / 6] * 5)


@pytest.mark.parametrize("cuts", [[0.5], [-1, 1]])
def test_held_out_metrics_equal_scikit_learns(cuts):
    y = np.digitize(SCORE + np.sin(np.arange(120)), cuts)
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12)
    p = cross_val_predict(peer, X, y, cv=PredefinedSplit(FOLDS), method="predict_proba")
    scores, decided = p[:, 1] if len(cuts) == 1 else p, p.argmax(axis=1)
    expected = {
        "error_rate": np.mean(decided != y),
        "auc": metrics.roc_auc_score(y, scores, multi_class="ovr"),
        "log_loss": metrics.log_loss(y, p),
        "brier": metrics.brier_score_loss(y, scores),
    }
    if len(cuts) == 1:
        alarms, hits, _ = metrics.roc_curve(y, scores)
        expected |= {"gini": 2 * expected["auc"] - 1, "ks": np.max(hits - alarms)}
    for run in (uc.fit, uc.compare):
        result = run(X, y, "linear", cv=FOLDS, task="classification")
        assert result.metrics == pytest.approx(expected, rel=1e-7)
        assert result.confusion.drop("class").rows() == list(
            map(tuple, metrics.confusion_matrix(y, decided))
        )
        precision, recall, *_ = metrics.precision_recall_fscore_support(y, decided)
        assert_close(
            result.per_class["precision", "recall"], np.column_stack([precision, recall]), 1e-12
        )
        last = result.calibration.row(-1, named=True)
        top = np.argsort(p[:, -1])[-12:]
        assert_close(
            [last["predicted"], last["observed"]],
            [p[top, -1].mean(), np.mean(y[top] == len(cuts))],
            1e-7,
        )


def test_costs_move_the_decision_and_are_saved(tmp_path):
    model = uc.fit(X, HIGH, "ridge", costs={True: {False: 4}}, loss="cost")
    model.save(tmp_path / "m")
    assert (
        uc.load(tmp_path / "m").predict(X).tolist() == (model.predict_proba(X)[:, 1] > 0.2).tolist()
    )
    assert_close(model.metrics["cost"], model.figures["cv"], 1e-12)


@pytest.mark.one_in(2)
@pytest.mark.parametrize("miss", [1, 5])
@pytest.mark.parametrize("method", ["linear", "knn"])
def test_risk_approaches_the_bayes_risk(method, miss):
    """Two unit normals, 2 apart and equally common. Calling class 1 class 0 costs ``miss``."""
    cut, grid = -np.log(miss) / 2, np.linspace(-7, 7, 4001)
    bayes = (miss * norm.cdf(cut - 1) + norm.sf(cut + 1)) / 2

    def excess(n, seed):
        rng = np.random.default_rng(seed)
        y = rng.integers(0, 2, n)
        model = uc.fit(2 * y - 1 + rng.normal(size=n), y, method, costs={1: {0: miss}}, cv=3)
        cost = np.where(model.predict(grid), norm.pdf(grid + 1), miss * norm.pdf(grid - 1))
        return np.trapezoid(cost, grid) / 2 / bayes - 1

    small, large = (np.mean([excess(n, seed) for seed in range(5)]) for n in (40, 5000))
    assert -0.001 < large < min(0.03, small / 2)


@pytest.mark.parametrize("name", [name for name in METHODS if takes(name, "2-classes")])
@pytest.mark.parametrize("classes", [1, 2])
def test_a_class_that_a_fold_lacks_gets_a_small_fixed_probability(name, classes):
    y = np.where(np.arange(60) == 0, "rare", np.where(HIGH[:60] & (classes == 2), "a", "b"))
    model = uc.fit(X[:60, :2], y, name, cv=np.minimum(np.arange(60), 1 + np.arange(60) % 2))
    assert "rare-class" in codes(model)
    alone = model.fold_errors.filter(fold=0)["error"]
    assert (alone <= np.log((classes + 1) * 60) + 1e-9).all()
    assert (alone >= np.log(2)).all()
    assert_close(model.predict_proba(X[:, :2]).sum(axis=1), np.ones(120), 1e-12)


def test_a_rare_class_warns_that_accuracy_flatters():
    assert {"imbalance", "rare-class"} <= set(
        codes(uc.compare(X, np.arange(120) < 5, "ridge,tree"))
    )


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([f"id{i}" for i in range(120)], {}, "looks like an identifier"),
        (SCORE, {"task": "classification"}, "looks like an identifier"),
        (["a"] * 120, {}, "constant"),
        (HIGH.astype(str).astype(object) + "!", {"task": "regression"}, "holds text"),
        (HIGH, {"positive": "yes"}, "no class 'yes'"),
        (HIGH, {"loss": "cost"}, "needs a cost matrix"),
        (HIGH, {"loss": "squared"}, "no loss for classes"),
        (HIGH, {"costs": {True: {False: np.nan}}}, "must be a number"),
        (SCORE, {"positive": 1}, 'task="classification"'),
    ],
)
def test_bad_class_input_is_explained(y, options, message):
    with pytest.raises(uc.InputError, match=message):
        uc.fit(X, y, **options)


def test_the_command_line_takes_costs_and_writes_each_probability(ucurve):
    as_classes(mixed(), 3).write_csv("t.csv")
    Path("costs.csv").write_text("true,k0,k1,k2\nk0,0,1,1\nk1,1,0,1\nk2,9,9,0\n")
    run = ucurve(
        *[
            "compare",
            "t.csv",
            "--target",
            "y",
            "--methods",
            "ridge,tree",
            "--costs",
            "costs.csv",
            "--out",
            "o",
            "--json",
        ]
    )
    result = json.loads(run.out)
    assert (result["task"], result["loss"], result["costs"][2]) == (
        "classification",
        "log",
        [9, 9, 0],
    )
    found = pl.read_csv(io.StringIO(ucurve("predict", "o", "t.csv").out))
    assert found.columns == ["prediction", "p_k0", "p_k1", "p_k2"]
    decided = (found.drop("prediction").to_numpy() @ result["costs"]).argmin(axis=1)
    assert found["prediction"].to_list() == [f"k{c}" for c in decided]


@pytest.mark.parametrize(("example", "classes"), [("breast-cancer", 2), ("wine", 3)])
def test_the_examples_of_classes(example, classes):
    assert len(uc.fit(example=example, method="knn").classes) == classes
