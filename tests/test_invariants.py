"""What holds for every registered method, for every response that it takes.

The tests are numbered as the invariants in docs/architecture.md. A new method is tested here
once it is in the registry.
"""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from scipy.special import kl_div, rel_entr
from support import (
    RESPONSES,
    TARGETS,
    as_classes,
    as_family,
    assert_close,
    codes,
    mixed,
    suited,
    takes,
)

import ucurve as uc
from ucurve.assess.tuning import crossval
from ucurve.data.rows import Partition
from ucurve.engines.workspace import Workspace
from ucurve.methods.registry import METHODS
from ucurve.models.sums import SumOfTerms
from ucurve.numerics.threads import parallel_map


def pair_of(k, name, response):
    """Every run has all invariants on numbers and one more response, and two on the others."""
    usual = "gaussian", "2-classes" if name == "pairwise" else RESPONSES[1 + k % 9]
    marks = () if response in usual else pytest.mark.exhaustive
    return pytest.param((name, response), marks=marks, id=f"{name}-{response}")


PAIRS = [pair_of(k, n, r) for k, n in enumerate(METHODS) for r in RESPONSES if takes(n, r)]

FOLDS = np.arange(90) % 3
PREDICTORS = cs.numeric() - cs.by_name("w", "e", "y", require_all=False)
PENALISED = ("ridge", "lasso", "elastic-net", "relaxed-lasso")


@pytest.fixture(scope="module", params=PAIRS)
def pair(request):
    return request.param


@pytest.fixture(scope="module")
def name(pair):
    return pair[0]


@pytest.fixture(scope="module")
def response(pair):
    return pair[1]


@pytest.fixture(scope="module")
def classes(response):
    return int(response[0]) if "classes" in response else 4 * (response == "ordinal")


@pytest.fixture(scope="module")
def case(name, response, classes):
    """A table, and the arguments that say what its columns are."""
    table, given = suited(mixed(seed=classes), name), {}
    if response in TARGETS:
        table, given = as_family(table, response)
    elif classes:
        table = as_classes(table, classes)
    # On multiples of 2⁻²⁰, a shift of 1e9 rounds nothing away.
    shifted = PREDICTORS | cs.by_name("y") if response == "gaussian" else PREDICTORS
    return table.with_columns((shifted * 2**20).round() / 2**20), given | {"weights": "w"}


@pytest.fixture(scope="module")
def table(case):
    return case[0]


@pytest.fixture(scope="module")
def tolerance(response):
    return 1e-8 if response == "gaussian" else 1e-6  # Other fits are iterative.


@pytest.fixture(scope="module")
def fit(case):
    def fit(table, method, **options):
        return uc.fit(table, "y", method, **case[1] | {"cv": FOLDS[: len(table)]} | options)

    return fit


@pytest.fixture(scope="module")
def compare(case):
    return lambda table, method, **options: uc.compare(table, "y", [method], **case[1] | options)


def outputs(model, table):
    return model.predict_proba(table) if hasattr(model, "classes") else model.predict(table)


@pytest.fixture(scope="module")
def default(fit, table, name):
    """The model with default settings."""
    return fit(table, name)


@pytest.fixture(scope="module")
def method(fit, table, name):
    return on_few_knobs(fit, table, name)


def on_few_knobs(fit, table, name):
    """The method on a fixed grid: both ends of its default one, and two values between."""
    method = METHODS[name]()
    if method.knob is None:
        return method
    # One split is quickest. No k may exceed the third of the rows that nested folds train on.
    share = 0.68 if name == "knn" else 0.33
    knobs = fit(table, name, cv="holdout", test_share=share).curve["knob"].to_numpy()
    return replace(method, grid=knobs[np.linspace(0, len(knobs) - 1, 4).astype(int)])


def refit_losses(model, method, train, knob):
    """Each row's weighted loss under one model, fitted alone, sharing nothing with other folds."""
    sample, loss = model._training.source.sample, model._training.source.loss
    prepared = method.prepare(Workspace.whole(sample, loss))
    path = prepared.fit(Partition(train.astype(int)).rows(1), np.array([knob], dtype=float))
    predicted = path.model(0).predict(sample.X, sample.design, sample.offset)
    return sample.w * plain_loss(model._fit.design.response.kind, sample.y, predicted)


def plain_loss(family, y, predicted):
    """The default loss, from the textbook's formula."""
    if family in ("classes", "ordinal"):
        return -np.log(np.maximum(predicted[np.arange(len(y)), y.astype(int)], 1e-15))
    if family == "gaussian":
        return (y - predicted) ** 2
    if family == "quantile":
        return np.maximum(0.8 * (y - predicted), 0.2 * (predicted - y))
    mean = np.maximum(predicted, 1e-100)
    if family == "binomial":
        mean = np.minimum(mean, 1 - 1e-15)
        return 2 * (rel_entr(y, mean) + rel_entr(1 - y, 1 - mean))
    if family == "tweedie":
        return 4 * (np.sqrt(y) - np.sqrt(mean)) ** 2 / np.sqrt(mean)
    return 2 * (y / mean - 1 - np.log(y / mean) if family == "gamma" else kl_div(y, mean))


@pytest.mark.every_case
def test_1_shared_folds_equal_plain_refits(fit, table, method, tolerance):
    model, w = fit(table, method), table["w"].to_numpy()
    for fold, knob, error in model.fold_errors.select("fold", "knob", "error").iter_rows():
        test = fold == FOLDS
        total = refit_losses(model, method, ~test, knob)[test].sum()
        assert_close(error, total * w.mean() / w[test].sum(), tolerance)


@pytest.mark.one_in(3)
def test_1_pairs_of_folds_equal_plain_nesting(compare, table, method, tolerance):
    result = compare(table, method, cv=FOLDS)
    knobs, error = result.best.curve["knob"], 0

    known = {}  # Two pairs of folds have each inner training set.

    def total(train, test, knob):
        if (key := (train.tobytes(), knob)) not in known:
            known[key] = refit_losses(result.best, method, train, knob)
        return known[key][test].sum()

    for i in range(3):
        rest = i != FOLDS
        inner = [
            sum(total(rest & (j != FOLDS), j == FOLDS, knob) for j in range(3) if j != i)
            for knob in knobs
        ]
        error += total(rest, ~rest, knobs[int(np.argmin(inner))]) / 90
    assert_close(result.error, error, tolerance)


@pytest.mark.one_in(3)
def test_1_leave_one_out_equals_a_fold_for_each_row(fit, table, name, response, tolerance):
    has_shortcut = name == "knn" or (response == "gaussian" and "pairwise" not in name)
    if not has_shortcut:  # A few refits will do.
        table = table[:16].drop("b", "count", "colour", "flag", strict=False)
    method = on_few_knobs(fit, table := table[:60], name)
    schemes = "loo", np.arange(len(table))
    shortcut, plain = (fit(table, method, cv=cv).curve["cv"] for cv in schemes)
    # Ridge's shortcut holds the columns' and weights' scales fixed; test_ridge has its twin.
    assert_close(shortcut, plain, 0.02 if "ridge" in name and response == "gaussian" else tolerance)


@pytest.mark.one_in(2)
@pytest.mark.parametrize(
    "moves",  # A shift and a scale for each column.
    [
        {"a": (1e9, 1), "b": (-7, -3), "count": (1e9, 1), "y": (1e9, 1)},
        {"a": (0, -1e-9), "b": (0, 1e9), "count": (0, 1e-9), "y": (0, -1e9)},
        {"a": (0, 1e9), "b": (0, 1e-9), "count": (-7, -3), "y": (0, 1e-9)},
    ],
    ids=["shifted", "large", "small"],
)
def test_2_units_change_only_the_units(fit, table, name, default, response, moves):
    if name == "compact":
        pytest.skip("its numbers are round in the table's own units")
    directed = name in ("tree", "step")  # Their ties go by direction.
    moved = table.with_columns(
        pl.col(column) * (abs(scale) if directed else scale) + shift
        for column, (shift, scale) in moves.items()
        if column in table and column != "y"
    )
    shift, scale = moves["y"]
    tolerance = 1e-5 if shift == 1e9 or response != "gaussian" else 1e-7  # Means round, to 1e-7.
    # A deviance under the variance μᵖ has the target's units to the power 2 − p.
    power = {"gaussian": 2, "poisson": 1, "tweedie": 0.5, "gamma": 0, "quantile": 1}.get(response)
    if response != "gaussian" or name == "pairwise-log":
        # Stepwise goes by AIC, and a Poisson's depends on the counts themselves.
        fixed = power is None or (name, response) == ("stepwise", "poisson")
        shift, scale = 0, 1 if fixed else abs(scale)
    if power is not None:
        moved = moved.with_columns(pl.col("y") * scale + shift)
    model, other = default, fit(moved, name)
    assert_close(other.curve["cv"] / scale ** (power or 0), model.curve["cv"], tolerance)
    assert_close(other.df, model.df, tolerance)
    assert_close((outputs(other, moved) - shift) / scale, outputs(model, table), tolerance)


def test_3_the_order_of_rows_and_the_spelling_of_labels_change_nothing(
    fit, table, name, default, classes, tolerance
):
    model, order = default, np.random.default_rng(0).permutation(90)
    renamed = table.with_columns(
        # As in glmnet, a penalty on three or more levels' dummies depends on which is first.
        cs.matches("colour").replace({"green": "z", "red": "c" if name in PENALISED else "a"}),
        cs.matches("flag").replace({"no": "z"}),
        (cs.string() & cs.by_name("y")).replace({"k0": "last"}),
    )
    given = {"classes": "last,k1,k2,k3"} if classes == 4 else {}
    other = fit(renamed[order], name, cv=FOLDS[order], **given)
    found = outputs(other, renamed.select(renamed.columns[::-1]))
    assert_close(other.curve["cv"], model.curve["cv"], tolerance)
    assert_close(
        np.roll(found, 1, axis=1) if classes in (2, 3) else found, outputs(model, table), tolerance
    )


def test_4_held_out_targets_do_not_reach_their_predictions(
    fit, table, name, method, response, classes, tolerance
):
    if name == "tree":  # Its pruning would go by the loss below.
        method = replace(method, prune="error")
    other = (
        pl.col("y").shuffle(0)
        if classes or response == "binomial"
        else 100 * pl.col("y").shuffle(0)
    )
    changed = table.with_columns(y=pl.when(pl.Series(FOLDS == 2)).then(other).otherwise("y"))

    def loss(y, predicted):  # It sees only the predictions.
        return np.sin(predicted[:, 0] if classes else predicted)

    before, after = (
        fit(rows, method, loss=loss).fold_errors.filter(fold=2)["error"]
        for rows in (table, changed)
    )
    assert_close(after, before, tolerance)


@pytest.mark.one_in(3)
def test_5_threads_change_nothing(compare, table, method, monkeypatch):
    # So small a table would not be worth threads.
    monkeypatch.setattr(crossval, "parallel_map", lambda f, items, worth: parallel_map(f, items))
    one, three = (compare(table, method, cv=3, seed=1, jobs=j) for j in (1, 3))
    assert one.to_dict() == three.to_dict()
    assert one.best.to_dict() == three.best.to_dict()


def test_6_a_saved_model_is_the_same_model(default, tmp_path):
    model, new = default, mixed(seed=10).with_columns(e=2.5)
    model.save(tmp_path / "m.ucurve")
    for copy in (uc.load(tmp_path / "m.ucurve"), pickle.loads(pickle.dumps(model))):
        assert outputs(copy, new).tolist() == outputs(model, new).tolist()
        assert copy.predict(new).tolist() == model.predict(new).tolist()
        assert copy.to_dict() == model.to_dict()
        assert copy.summary() == model.summary()
        assert copy.fold_errors.equals(model.fold_errors)


@pytest.mark.every_case
def test_7_a_model_is_the_sum_of_its_terms(table, name, default):
    model, design, X = default._fit.model, default._fit.design, default._training.source.sample.X
    assert isinstance(model, SumOfTerms) == (name not in ("knn", "tree"))
    if isinstance(model, SumOfTerms):
        eta = SumOfTerms.linear_predictor(model, X, design)
        predicted = model.link.predict(eta) * (table["e"].to_numpy() if "e" in table else 1)
        assert_close(predicted, outputs(default, table), 1e-10)


@pytest.mark.one_in(3)
def test_8_nan_never_wins(fit, compare, table, name, method, response, classes):
    with pytest.raises(uc.InputError, match="not finite"):
        compare(table, method, cv=3, loss=lambda y, predicted: np.nan * y)
    if METHODS[name].knob is None or name == "compact":  # Its knobs may all give one page.
        return
    method = replace(method, prune="error") if name == "tree" else method

    def mark(predicted):
        return (np.log(predicted.prod(axis=1) + 1e-300) if classes else predicted).round(5)

    def held_out(knob):
        seen = []
        fit(table, replace(method, grid=[knob]), loss=lambda y, p: seen.extend(mark(p)) or y * 0)
        return set(seen)

    def loss(y, predicted):  # Undefined for the predictions that the best knob alone makes.
        plain = plain_loss("classes" if classes else response, y, predicted)
        return np.where(np.isin(mark(predicted), spoilt), np.nan, plain)

    best = fit(table, method).knob
    spoilt = list(held_out(best) - (held_out(method.grid[0]) if best != method.grid[0] else set()))
    model = fit(table, method, loss=loss)
    assert model.knob != best
    assert model.figures["cv"] == model.curve["cv"].min()


def test_8_an_optimum_at_the_edge_says_so(fit, table, name, default):
    model = default
    if METHODS[name].knob is None:
        assert "edge" not in codes(model)
        return
    # Of two knobs well inside the range, either is at an edge.
    middle = model.curve["knob"][max(len(model.curve) // 10, 1) :][:2]
    assert "edge" in codes(fit(table, replace(METHODS[name](), grid=middle.to_list())))
