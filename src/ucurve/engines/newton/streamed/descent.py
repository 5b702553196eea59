"""The passes that advance every training set's path together."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ucurve.engines.newton.proximal import SparseSolver
from ucurve.engines.newton.solver import newton
from ucurve.engines.newton.streamed.fits import StreamedFit
from ucurve.engines.newton.streamed.problem import RowSource
from ucurve.engines.newton.streamed.surrogate import Expansion
from ucurve.numerics.arrays import Floats

_MOST_PASSES = 60
# The folds start from the models of all rows, once those move by less than this in η.
_SETTLED = 0.1
# A pass finds Hessians at so many anchors, unless fits are slow, and of at most so many cells.
_ANCHORS, _HESSIAN_CELLS = 12, 10_000_000
# A point within this of an anchor, in η, needs no other.
_CLOSE = 0.01
# A fold's model at a losing knob may be off by this share of what it loses by, in η.
_LOSING = 0.1
# Of very many rows, so many give the Hessians for a step from the sketch's fit, and for later ones.
_ROWS_AT_FIRST, _ROWS_LATER = 200_000, 1_000_000


def descend(
    source: RowSource,
    whole: Sequence[StreamedFit],
    folds: Sequence[Sequence[StreamedFit]],
    name: str,
) -> None:
    """Fit a path on all rows, and paths on other training sets at its first so many knobs."""
    started, waiting, anchors = list(whole), list(folds), _ANCHORS
    if whole[0].form.factors.any():
        _start_on_sketch(whole)
    else:  # The intercept alone is known from the totals, or nearly.
        started, waiting = [*whole, *(fit for path in folds for fit in path)], []
    for _ in range(_MOST_PASSES):
        if not (moving := [fit for fit in started if not fit.converged]):
            break
        anchors = 2 * anchors if any(fit.is_slow for fit in moving) else _ANCHORS
        expansions = _expand(source, moving, anchors, f"for {name}")
        for form, steps in groupby(zip(moving, expansions, strict=True), lambda pair: pair[0].form):
            for fit, expansion in steps:
                fit.step(expansion)
            form.forget_rows()
        # With many rows, folds are so near that they may need no pass, once the Hessians are known.
        if all(fit.converged if source.is_large else fit.reach < _SETTLED for fit in whole):
            started += _follow(source, whole, waiting)
            waiting = []
    _follow(source, whole, waiting)


def _start_on_sketch(path: Sequence[StreamedFit]) -> None:
    form, theta, hessian = path[0].form, path[0].theta, None
    objective = form.on_sketch()
    if form.usable is None:
        for fit in path:
            minimum = newton(objective, theta, fit.l2 * form.factors, 1e-8, hessian)
            fit.theta, theta, hessian = minimum.theta, minimum.theta, minimum.hessian
    else:
        solver = SparseSolver(objective, form.factors, form.usable, theta)
        for fit in path:
            fit.theta = solver.solve(fit.l1, fit.l2)


def _follow(
    source: RowSource, whole: Sequence[StreamedFit], paths: Sequence[Sequence[StreamedFit]]
) -> list[StreamedFit]:
    if not paths:
        return []
    for path in paths:
        start = path[0].theta
        for fit, leader in zip(path, whole, strict=False):
            fit.follow(leader, start)
            start = fit.theta
        path[0].form.forget_rows()
    if source.is_large:
        # A knob can't win if its η is farther from the least penalised one's than noise explains.
        # The folds' steps give that noise, as in the jackknife.
        eta = np.array([fit.point @ source.probes.T for fit in whole[: len(paths[0])]])
        distances = np.sqrt(np.mean((eta - eta[-1]) ** 2, axis=(1, 2)))
        noise = np.linalg.norm([path[-1].size for path in paths])
        for path in paths:
            for fit, distance in zip(path, distances, strict=True):
                fit.allow(_LOSING * (distance - 3 * noise))
    return [fit for path in paths for fit in path]


def _expand(
    source: RowSource, fits: Sequence[StreamedFit], most: int, purpose: str
) -> list[Expansion]:
    """Make a pass at the fits' points. A fit that wants a new Hessian gets one from near them."""
    points = np.array([fit.point for fit in fits])
    eta = (points @ source.probes.T).reshape(len(fits), -1)
    room = max(_HESSIAN_CELLS // (len(source.reader.labels) * points[0].size ** 2), 2)
    wanting = np.flatnonzero([fit.wants_hessian for fit in fits])
    anchors = wanting[_far_apart(eta[wanting], min(most, room))].tolist()
    anchors += [k for k, fit in enumerate(fits) if fit.wants_own_hessian and k not in anchors]
    rows = _ROWS_AT_FIRST if fits[0].expansion is None else _ROWS_LATER
    rows *= (most // _ANCHORS) ** 3  # Slow fits soon get them all.
    sums, expansions = source.sums(points, points[anchors], rows, purpose), []
    for k, fit in enumerate(fits):
        if fit.expansion is None or fit.wants_hessian or k in anchors:
            blend = tuple((share, sums.hessians[a]) for a, share in _blend(eta[k], eta[anchors]))
        else:
            blend = fit.expansion.anchors
        expansions.append(Expansion(points[k], sums.losses[k], sums.gradients[k], blend))
    return expansions


def _far_apart(eta: Floats, most: int) -> list[int]:
    """Some rows, each the farthest from those before it (Gonzalez, 1985)."""
    chosen: list[int] = []
    distances = np.full(len(eta), np.inf)
    while len(chosen) < most and distances.max(initial=0) > _CLOSE:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.abs(eta - eta[chosen[-1]]).max(axis=1))
    return chosen


def _blend(eta: Floats, anchors: Floats) -> list[tuple[int, float]]:
    """The two nearest anchors, in the shares that come closest to η."""
    first, *rest = np.abs(anchors - eta).max(axis=1).argsort(kind="stable").tolist()
    if not rest:
        return [(first, 1.0)]
    along = anchors[rest[0]] - anchors[first]
    share = float(np.clip((eta - anchors[first]) @ along / (along @ along + 1e-300), 0, 1))
    return [(first, 1 - share), (rest[0], share)]
