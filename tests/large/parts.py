"""Tables in several files, and the comparison of two results."""

import numpy as np
import polars as pl
from support import assert_close

from ucurve.methods.registry import METHODS, resolve_method

STREAMED = [name for name in METHODS if resolve_method(name).streams(by_moments=True)]
WITHOUT_BASIS = [
    *("linear", "ridge", "lasso", "elastic-net", "relaxed-lasso"),
    *("best-subset", "forward", "backward", "stepwise"),
]


def numbers(n=3_000, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, n))
    y = a + b**2 + 0.2 * c + rng.normal(size=n)
    return pl.DataFrame({"a": a, "b": b, "c": c + a, "y": y, "fold": rng.integers(5, size=n)})


def awkward(n=3_000, seed=0):
    """With gaps, rows to leave out, weights, and a level and gaps that only late rows have."""
    rng, row = np.random.default_rng(seed + 1), np.arange(n)
    kind = np.where(row > 0.9 * n, "late", rng.choice(["red", "green", "blue"], n))

    def gappy(name, where):
        return pl.when(pl.Series(~where)).then(pl.col(name))

    table = numbers(n, seed).with_columns(
        kind=pl.Series(kind), w=pl.Series(rng.uniform(1, 9, n) * (row % 97 > 0))
    )
    return table.with_columns(pl.col("y") + (pl.col("kind") == "red")).with_columns(
        gappy("a", (row > n / 2) & (row % 11 == 0)),
        gappy("kind", row % 53 == 7),
        gappy("y", row % 101 == 3),
    )


def policies(n=2_000, seed=0):
    """As awkward, with an exposure and a target of each kind."""
    rng, table = np.random.default_rng(seed + 2), awkward(n, seed)
    eta = (table["y"].fill_null(0).to_numpy() - 1) / 4
    exposure = rng.uniform(0.2, 2, n)
    claims = rng.poisson(exposure * np.exp(eta))
    return table.drop("y").with_columns(
        exposure=exposure,
        sold=eta + rng.logistic(size=n) / 2 > 0.5,
        plan=np.array(["gold", "plain", "silver"])[np.digitize(eta + rng.normal(size=n), [0, 1])],
        claims=claims,
        size=rng.gamma(2, np.exp(eta) / 2),
        cost=rng.gamma(2.0 * claims, 1.0),
    )


_TARGETS = {
    "two classes": ("sold", {}),
    "three classes": ("plan", {}),
    "poisson": ("claims", {"family": "poisson", "exposure": "exposure"}),
    "gamma": ("size", {"family": "gamma"}),
    "tweedie": ("cost", {"family": "tweedie", "power": 1.4, "exposure": "exposure"}),
}
RESPONSES = {
    name: {"target": f"{target} ~ a + b + c + kind", "weights": "w", "fold": "fold", **more}
    for name, (target, more) in _TARGETS.items()
}


def write(table, folder, suffix="parquet", files=3):
    folder.mkdir(exist_ok=True)
    for k, part in enumerate(table.iter_slices(-(-len(table) // files))):
        getattr(part, f"write_{suffix}")(folder / f"part-{k:02}.{suffix}")
    return folder


def assert_same_table(found, expected, tolerance=1e-8):
    """Each column that was found is as expected, to within a share of its largest entry."""
    for name in found.columns:
        if found[name].dtype.is_float():
            assert_close(found[name], expected[name], tolerance, name)
        else:
            assert found[name].to_list() == expected[name].to_list(), name


def assert_same_model(found, expected, rows, tolerance=1e-8):
    assert set(expected.curve.columns) - set(found.curve.columns) <= {"loocv"}
    assert_same_table(found.curve, expected.curve, tolerance)
    assert_same_table(found.fold_errors, expected.fold_errors, tolerance)
    predict = "predict_proba" if hasattr(found, "classes") else "predict"
    assert_close(*(getattr(model, predict)(rows) for model in (found, expected)), tolerance)


def assert_same_comparison(found, expected, rows, tolerance=1e-8):
    def board(result):
        return result.leaderboard.sort("method")

    assert found.skipped == expected.skipped
    # Methods that fit the same model tie, and rounding may say either way whether they differ.
    assert_same_table(board(found).drop("tied"), board(expected), tolerance)
    figures = ([r.error, *r.interval, r.baseline] for r in (found, expected))
    assert_close(*figures, tolerance)
    for name, model in found.models.items():
        assert_same_model(model, expected.models[name], rows, tolerance)
