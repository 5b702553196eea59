"""What a pass sums. A point is the coefficients of [1, X − origin], for each linear predictor."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.stream.stream import Block
from ucurve.engines.newton.solver import Objective
from ucurve.numerics.arrays import Flags, Floats, Ints, chunks, some_rows
from ucurve.numerics.moments import weighted_rows
from ucurve.responses.base import Response
from ucurve.responses.likelihood import Likelihood

# So many rows meet so many points at a time, which keeps their η in the cache.
_ROWS, _POINTS = 2048, 32


@dataclass(frozen=True)
class Cases:
    """Some rows of [1, X − origin], their outcomes, and the positions of their folds."""

    Z: Floats
    y: Floats
    w: Floats
    offset: Floats | None
    folds: Ints

    @classmethod
    def joined(cls, parts: Sequence["Cases"]) -> "Cases":
        Z, y, w, offset, folds = zip(*(vars(part).values() for part in parts), strict=True)
        offsets = None if offset[0] is None else np.concatenate(offset)
        return cls(np.vstack(Z), np.hstack(y), np.hstack(w), offsets, np.hstack(folds))

    def __getitem__(self, rows: Flags | Ints) -> "Cases":
        offset = None if self.offset is None else self.offset[rows]
        return Cases(self.Z[rows], self.y[rows], self.w[rows], offset, self.folds[rows])

    def likelihood(self, response: Response, totals: Floats) -> Likelihood:
        return response.likelihood(self.y, self.w, self.offset, totals)


@dataclass(frozen=True)
class Sums:
    """The ``losses`` and ``gradients`` by point and fold, and ``hessians`` by anchor and fold.

    They leave out the rare rows, which the first pass brings back as they are.
    """

    losses: Floats
    gradients: Floats
    hessians: Floats
    rare: tuple[Cases, ...] = ()

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(
            self.losses + other.losses,
            self.gradients + other.gradients,
            self.hessians + other.hessians,
            self.rare + other.rare,
        )


@dataclass(frozen=True)
class Reader:
    """A reader of each batch's part of the likelihood of all rows, which have these ``totals``.

    A row is rare if w·|z·``leverage``|² is above 1, as it is in a level that has few rows.
    """

    design: Design
    origin: Floats
    labels: Sequence[str]
    totals: Floats
    leverage: Floats

    def cases(self, block: Block, index: Ints) -> Cases:
        if self.design.is_plain:
            Z = weighted_rows(block.X, block.y, np.ones(len(block.y)), index, self.origin)
        else:
            Z = np.insert(self.design.matrix(block.X[index]) - self.origin, 0, 1, axis=1)
        return Cases(Z, *block.outcomes(index), np.full(len(index), self.labels.index(block.fold)))

    def leverages(self, cases: Cases) -> Floats:
        whitened = cases.Z @ self.leverage
        return np.asarray(cases.w * np.einsum("ij,ij->i", whitened, whitened))

    def total(
        self, of: Callable[[Objective], Floats], axes: Floats, blocks: Sequence[Block]
    ) -> Floats:
        """A function's sum over all rows, rare or not, in the parameters of some ``axes``."""
        parts = (Objective(rows.Z @ axes, self._likelihood(rows)) for rows in self._chunks(blocks))
        return np.asarray(sum(map(of, parts)))

    def sums(
        self, points: Floats, anchors: Floats, share: float, keep: bool, blocks: Sequence[Block]
    ) -> Sums:
        """A batch's sums, and its rare rows if ``keep``.

        The Hessians, at the ``anchors``, are estimated from a random ``share`` of the rows.
        """
        sums, rare = self._zeros(points, anchors), []
        for cases in self._chunks(blocks):
            is_rare = self._is_rare(cases)
            rare += [cases[is_rare]] * keep
            if len((cases := cases[~is_rare] if is_rare.any() else cases).y):
                self._add(sums, cases, points)
        if len(anchors):
            for block in blocks:
                self._add_hessians(sums, block, anchors, share)
        return replace(sums, rare=(Cases.joined(rare),) if keep else ())

    def losses(self, cases: Cases, points: Floats) -> Floats:
        """The losses of rows in memory, by point and fold."""
        sums = self._zeros(points, points[:0])
        for fold in np.unique(cases.folds):
            self._add(sums, cases[cases.folds == fold], points)
        return sums.losses

    def _chunks(self, blocks: Sequence[Block]) -> Iterator[Cases]:
        for block in blocks:
            yield from (self.cases(block, index) for index in chunks(block.index, _ROWS))

    def _is_rare(self, cases: Cases) -> Flags:
        return self.leverages(cases) > 1

    def _likelihood(self, cases: Cases) -> Likelihood:
        return cases.likelihood(self.design.response, self.totals)

    def _zeros(self, points: Floats, anchors: Floats) -> Sums:
        (n, outputs, width), folds = points.shape, len(self.labels)
        size = outputs * width
        shapes = (n, folds), (n, folds, size), (len(anchors), folds, size, size)
        return Sums(np.zeros(shapes[0]), np.zeros(shapes[1]), np.zeros(shapes[2]))

    def _add(self, sums: Sums, cases: Cases, points: Floats) -> None:
        """Add the losses and gradients of some rows of one fold."""
        Z, fold, likelihood = cases.Z, cases.folds[0], self._likelihood(cases).uncontrasted()[0]
        for start in range(0, len(points), _POINTS):
            some = points[span := slice(start, start + _POINTS)]
            eta = np.dot(some.reshape(-1, Z.shape[1]), Z.T).reshape(len(some), -1, len(Z))
            losses, slopes = likelihood.at_each(eta)
            sums.losses[span, fold] += losses
            gradients = np.dot(slopes.reshape(-1, len(Z)), Z)
            sums.gradients[span, fold] += gradients.reshape(len(some), -1)

    def _add_hessians(self, sums: Sums, block: Block, anchors: Floats, share: float) -> None:
        n, fold = len(block.index), self.labels.index(block.fold)
        drawn = block.index[some_rows(n, ceil(share * n))]
        for index in chunks(drawn, _ROWS):
            cases = self.cases(block, index)
            if len((cases := cases[~self._is_rare(cases)]).y):
                Z = np.asfortranarray(cases.Z)
                objective = Objective(Z, self._likelihood(cases).uncontrasted()[0])
                for hessian, anchor in zip(sums.hessians, anchors, strict=True):
                    hessian[fold] += objective.hessian(objective.at(anchor)) * (n / len(drawn))
