"""The mean of held-out losses, or of their differences, from rows in memory or from a stream."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import add
from typing import TypeAlias

import numpy as np
import polars as pl

from ucurve.assess.intervals import Mean
from ucurve.assess.tuning.crossval import Study
from ucurve.data.encoding.design import Design
from ucurve.data.stream.stream import Block, Stream
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats
from ucurve.numerics.losses import SQUARED, Loss
from ucurve.summaries.held_out import HeldOut

Contrast: TypeAlias = tuple[int, int | None]
"""The losses of one set of predictions, less those of another if there is one."""

# More groups than this are merged at random into this many, which keeps their variance.
_MOST_GROUPS = 2**17


def measure(study: Study, predictions: Sequence[HeldOut], wanted: Sequence[Contrast]) -> list[Mean]:
    """Each contrast between predictions of the same rows."""
    sample, groups, index = study.sample, study.plan.groups, predictions[0].index
    if sample.stream is not None:
        return _of_stream(sample.stream, study.loss, predictions, wanted)
    y, w, unit = sample.y[index], sample.w[index], index if groups is None else groups[index]

    def losses(k: int) -> Floats:
        return study.loss.of(y, predictions[k].predicted[:, None])[:, 0]

    subtracted = cache(losses)
    return [Mean.of(losses(a) - (0 if b is None else subtracted(b)), w, unit) for a, b in wanted]


@dataclass(frozen=True)
class _Sums:
    """Σ u, Σ u² and Σ u·u₀ over units, with u = Σ w·[1, each contrast] in a unit."""

    units: int
    sums: Floats

    @classmethod
    def of(cls, u: Floats) -> "_Sums":
        """The sums of u, which has a column for each unit."""
        return cls(u.shape[1], np.array([u.sum(axis=1), np.vecdot(u, u), u @ u[0]]))

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(self.units + other.units, self.sums + other.sums)

    def means(self) -> list[Mean]:
        total, squares, products = self.sums
        mean, n = total[1:] / total[0], self.units
        scatter = np.maximum(squares[1:] - 2 * mean * products[1:] + mean**2 * squares[0], 0)
        se = np.sqrt(scatter * n / (n - 1)) / total[0]
        return [Mean(*pair, n) for pair in zip(mean.tolist(), se.tolist(), strict=True)]


@dataclass(frozen=True)
class _Groups:
    """Each group's u. Its rows may be in any batch, so nothing can be squared until the end."""

    totals: pl.DataFrame
    merged: bool = False

    def __add__(self, other: "_Groups") -> "_Groups":
        totals = pl.concat([self.totals, other.totals])
        merged = self.merged or other.merged or totals["group"].n_unique() > _MOST_GROUPS
        key = pl.col("group") % _MOST_GROUPS if merged else pl.col("group")
        return _Groups(totals.group_by(key, maintain_order=True).sum(), merged)

    def means(self) -> list[Mean]:
        totals = (self + _Groups(self.totals.clear())).totals
        return _Sums.of(totals.drop("group").to_numpy().T).means()


@dataclass(frozen=True)
class _Scorer:
    design: Design
    loss: Loss
    models: dict[str, Sequence[FittedModel]]  # By fold.
    signs: Floats  # From the models' losses to the contrasts.

    def __call__(self, blocks: Sequence[Block]) -> _Sums | _Groups:
        if (groups := blocks[0].groups) is None:
            return reduce(add, (_Sums.of(self._units(block)) for block in blocks))
        u = np.hstack([self._units(block) for block in blocks])
        groups = groups[np.concatenate([block.index for block in blocks])]
        return _Groups(pl.DataFrame({"group": groups}).hstack(pl.DataFrame(u, orient="col")))

    def _units(self, block: Block) -> Floats:
        y, w, offset = block.outcomes(block.index)
        models, X = self.models[block.fold], block.X.take(block.index, 0)
        if self.loss == SQUARED and len({type(model) for model in models}) == 1:
            predicted = models[0].predict_each(models, X, self.design)
        else:
            predicted = np.stack([model.predict(X, self.design, offset) for model in models], 1)
        u: Floats = self.signs.T @ self.loss.of(y, self.design.response.floored(predicted)).T
        u[0] = 1
        u *= w
        return u


def _of_stream(
    stream: Stream, loss: Loss, predictions: Sequence[HeldOut], wanted: Sequence[Contrast]
) -> list[Mean]:
    signs = np.zeros((len(predictions), 1 + len(wanted)))
    for k, (a, b) in enumerate(wanted, start=1):
        signs[a, k] += 1
        if b is not None:
            signs[b, k] -= 1
    by_fold = zip(*(held_out.models for held_out in predictions), strict=True)
    scorer = _Scorer(stream.design, loss, dict(zip(stream.labels, by_fold, strict=True)), signs)
    return stream.total(scorer, "for held-out errors").means()
