"""Kernels are compiled in several processes at once, which share Numba's cache."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from ucurve.api.fit import fit
from ucurve.api.setting import Setting
from ucurve.data.sample import Sample
from ucurve.engines.newton.solver import linear_predictor
from ucurve.methods.compact import Compact, compile_search
from ucurve.methods.kernels import uncompiled, with_kernels
from ucurve.methods.knn.index import Index, Metric
from ucurve.methods.pairwise import Pairwise
from ucurve.numerics.columns import first_positions
from ucurve.numerics.helper import Helper, process_count
from ucurve.options import RunOptions
from ucurve.responses.poisson import Poisson

# The small table's formulas. Some kernels differ for classes, and for categories.
_NUMBERS, _CLASSES = "y ~ . - two - three", "two ~ . - y - three"

_COMPILE = f"{__name__}:compile_share"

# A fit for each of the kernels that a comparison of numbers does not compile.
_OTHER_FITS: list[tuple[str, Any]] = [
    ("y ~ a | kind", "linear"),
    ("y ~ a", "knn"),
    ("y ~ a", "smoothing-spline"),
    ("y ~ s(a)", "additive"),
    ("y ~ a + b", Pairwise(monotone={"a": 1})),
    ("y ~ (a + b + c + d + e)^2", "best-subset"),
    ("three ~ a + b", "ridge"),
    *((_CLASSES, kind) for kind in ("knn", "tree", "pairwise", "compact")),
    *((target + " - kind", "tree") for target in (_NUMBERS, _CLASSES)),
]


@contextmanager
def compiled_side_by_side(kinds: Iterable[str], sample: Sample, jobs: int | None) -> Iterator[None]:
    """Compile this process's share of some methods, and let helpers go on with the rest."""
    target = _NUMBERS if sample.design.classes is None else _CLASSES
    target += "" if any(feature.levels for feature in sample.features) else " - kind"
    with _helpers(uncompiled(with_kernels(kinds, sample)), target, jobs):
        yield


def compile_all(jobs: int | None) -> None:
    """Compile every kernel that is not in the cache."""
    with _helpers(uncompiled(), _NUMBERS, jobs) as waits:
        for wait in waits:
            wait()
    for target, method in [*((_NUMBERS, kind) for kind in uncompiled()), *_OTHER_FITS]:
        _fit(target, method)
    first_positions(np.zeros((1, 1)), np.zeros(1), np.zeros(1))  # For streams.
    linear_predictor(np.ones((2, 2), np.float32, order="F"), np.ones(2))  # For large lassos.
    Poisson().weighted_losses(np.ones(1), np.ones(1), np.ones((1, 1)))
    points = np.arange(1_000.0)[:, None]  # Fewer need no kernel.
    Index(points, Metric(np.ones(1), np.ones(1))).search(points, 1)


@contextmanager
def _helpers(costs: dict[str, int], target: str, jobs: int | None) -> Iterator[list[Any]]:
    """Start helpers on their shares of some methods, and compile this process's own."""
    own, *shares = share_out(costs, process_count(jobs))
    with ExitStack() as stack:
        waits = [stack.enter_context(Helper()).start(_COMPILE, target, *share) for share in shares]
        if shares:
            compile_share(target, *own)
        yield waits


def share_out(costs: dict[str, int], cores: int) -> list[list[str]]:
    """The methods for each process, this one first. The slowest goes to the least loaded, in turn.

    This one takes just one if it can, since it has the comparison to run. Each does its quickest
    first, since a comparison needs those soonest.
    """
    loads = [0] * max(min(cores, len(costs)), 1)
    shares: list[list[str]] = [[] for _ in loads]
    for kind, cost in costs.items():
        least = loads.index(min(loads))
        shares[least].insert(0, kind)
        loads[least] += cost if least else sum(costs.values())
    return shares


def _fit(target: str, method: Any) -> None:
    """Compile a method's kernels by fitting it to a small table."""
    rng = np.random.default_rng(0)
    table: dict[str, Any] = dict(zip("abcdefgh", rng.normal(size=(8, 200)), strict=True))
    y = table["a"] * (1 + 2 * (table["b"] > 0)) + rng.normal(size=200) / 3
    table |= {"y": y, "two": y > 0, "three": np.digitize(y, [-1, 1]).astype(str)}
    table["kind"] = rng.choice(list("pqr"), 200)
    with warnings.catch_warnings(action="ignore"):
        if method == "compact":
            setting = Setting.of(table, target, RunOptions())
            compile_search(setting.study([Compact()], nest=False)[1].space)
        else:
            fit(table, target, method, cv=2, jobs=1)


def compile_share(target: str, *kinds: str) -> None:
    """Compile some methods' kernels, for one of the small table's formulas."""
    for kind in kinds:
        _fit(target, kind)
