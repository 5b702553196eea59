"""Rows that stay in their files, and the sums that linear methods take from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ucurve.data.encoding.columns import read_outcome, read_predictors
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import matrix_of
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.formula.terms import Formula
from ucurve.data.reading.dataset import Batch, Dataset
from ucurve.data.reading.sources import table_of
from ucurve.data.reading.table import Table
from ucurve.data.rows import Partition, Rows
from ucurve.data.stream.hashing import Folding, row_ids
from ucurve.data.stream.passes import PassError, Readers, Sum
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.numerics.moments import Moments, pool_roots, triangular_root, weighted_rows
from ucurve.numerics.threads import Memo
from ucurve.responses.base import Response


@dataclass(frozen=True)
class Block:
    """A batch's rows of one fold, at ``index`` in its arrays. Weights are on the caller's scale."""

    fold: str
    index: Ints
    X: Floats
    y: Floats
    w: Floats
    offset: Floats | None
    groups: Ints | None

    def outcomes(self, index: Ints) -> tuple[Floats, Floats, Floats | None]:
        """The targets, weights and any offsets at these places in its arrays."""
        return self.y[index], self.w[index], None if self.offset is None else self.offset[index]


def blocks_of(
    folding: Folding,
    table: Table,
    ids: Ints,
    kept: Flags,
    arrays: Sequence[Floats],
    offset: Floats | None = None,
) -> list[Block]:
    """Assign the kept rows of X, y and w to their folds. Any offsets are of those rows."""
    codes, labels, groups = folding.assign(table, ids, kept)
    X, y, w = arrays if kept.all() else (part[kept] for part in arrays)
    if not len(codes):
        return []
    order = codes.astype(np.uint8).argsort(kind="stable")  # A radix sort, as folds are few.
    positions = np.split(order, np.bincount(codes, minlength=len(labels)).cumsum()[:-1])
    return [
        Block(label, index, X, y, w, offset, groups)
        for label, index in zip(labels, positions, strict=True)
        if len(index)
    ]


@dataclass(frozen=True)
class Summaries:
    """Each fold's totals for the response, and its moments or roots for each request."""

    moments: dict[tuple[int, str], Moments] = field(default_factory=dict)
    roots: dict[tuple[int, str], Floats] = field(default_factory=dict)
    totals: dict[str, Floats] = field(default_factory=dict)

    def __add__(self, other: "Summaries") -> "Summaries":
        def merge(a: dict[Any, Any], b: dict[Any, Any], pool: Any) -> dict[Any, Any]:
            return a | {key: pool([a[key], new]) if key in a else new for key, new in b.items()}

        return Summaries(
            merge(self.moments, other.moments, Moments.pool),
            merge(self.roots, other.roots, pool_roots),
            merge(self.totals, other.totals, sum),
        )


@dataclass(frozen=True)
class Request:
    """What is wanted of [X, y] − origin, where X is a design's matrix, or so many plain columns."""

    columns: Design | int
    origin: Floats
    roots: bool = False

    def read(self, block: Block, index: Ints, origin: Floats) -> Floats:
        if isinstance(self.columns, int) or self.columns.is_plain:
            X = block.X if len(origin) > 1 else block.X[:, :0]
            return weighted_rows(X, block.y, block.w, index, origin)
        X = self.columns.matrix(block.X[index])
        return weighted_rows(X, block.y[index], block.w[index], np.arange(len(index)), origin)

    def pivot(self, block: Block) -> Floats:
        row = block.index[block.w[block.index].argmax()]
        X = block.X[row : row + 1]
        X = X[:, : self.columns] if isinstance(self.columns, int) else self.columns.matrix(X)
        return np.append(X, block.y[row])


def summarise(requests: Sequence[Request], blocks: Sequence[Block]) -> Summaries:
    summaries = Summaries()
    for k, request in enumerate(requests):
        for block in blocks:
            read, index, origin = partial(request.read, block), block.index, request.origin
            moments = Moments.of(read, index, request.pivot(block), origin)
            summaries.moments[k, block.fold] = moments
            if request.roots:
                root = moments.root()
                if root is None:
                    root = triangular_root(read, index, origin)
                summaries.roots[k, block.fold] = root
    return summaries


def _survey(response: Response, requests: Sequence[Request], blocks: Sequence[Block]) -> Summaries:
    totals = {block.fold: response.totals(*block.outcomes(block.index)) for block in blocks}
    return replace(summarise(requests, blocks), totals=totals)


@dataclass(frozen=True)
class Encoder:
    """Encodes a batch's usable rows as the features that the first pass found."""

    dataset: Dataset
    recipe: Recipe
    formula: Formula
    folding: Folding
    design: Design

    def __call__(self, of: Callable[[Sequence[Block]], Sum], batch: Batch) -> Sum:
        recipe, design = self.recipe, self.design
        table = recipe.prime(table_of(batch.contents, self.dataset.reading))
        outcome, w = read_outcome(table, recipe, self.formula, recipe.target, recipe.weights)
        kept = ~outcome.gaps & (w > 0)
        if recipe.missing == "drop":
            cells = read_predictors(table, self.formula.variables, recipe)[0]
            kept &= ~np.isnan(cells).any(axis=1)
        X, y, offset = matrix_of(table, design.features), outcome.numbers, None
        if not (response := design.response).is_least_squares:
            y, rows = np.zeros(len(w)), np.flatnonzero(kept)
            y[rows] = outcome.as_learnt(rows, response, table.spelling)
            if design.offset is not None:
                offset = design.offset.read(table, {}, rows, response)
        return of(blocks_of(self.folding, table, row_ids(batch), kept, (X, y, w), offset))


@dataclass(frozen=True)
class _Counted:
    rows: int
    value: Any

    def __add__(self, other: "_Counted") -> "_Counted":
        if self.rows and other.rows:
            return _Counted(self.rows + other.rows, self.value + other.value)
        return self if self.rows else other


def _counted(of: Callable[[Sequence[Block]], Any], blocks: Sequence[Block]) -> _Counted:
    return _Counted(sum(len(block.index) for block in blocks), of(blocks) if blocks else None)


class Stream:
    """Passes over the rows, each made once. Its ``weights`` are each fold's Σw and Σ log w.

    They and the summaries that it gives are for weights of mean 1. ``centre`` is a typical [x, y].
    """

    def __init__(
        self,
        encoder: Encoder,
        readers: Readers,
        labels: list[str],
        partition: Partition,
        weights: Floats,
        centre: Floats,
    ) -> None:
        self.encoder, self.readers, self.design = encoder, readers, encoder.design
        self.labels, self.partition, self.centre = labels, partition, centre
        self.mean_weight = mean = float(weights[0].sum() / partition.sizes.sum())
        self.weights = np.array([weights[0] / mean, weights[1] - partition.sizes * np.log(mean)])
        self.null = replace(self.design, terms=(), intercept=True)
        self._known = Memo()

    def total(
        self,
        of: Callable[[Sequence[Block]], Sum],
        purpose: str,
        on_arrival: Callable[[Sum], Any] = lambda part: part,
    ) -> Sum:
        """The sum of a function of each batch's blocks. See :meth:`Readers.total`."""

        def arrive(part: _Counted) -> _Counted:
            return _Counted(part.rows, on_arrival(part.value)) if part.rows else part

        encoder, rows = self.encoder, int(self.partition.sizes.sum())
        lean = replace(encoder, dataset=encoder.dataset.without_files())
        of_batch = partial(lean, partial(_counted, of))
        counted = self.readers.total(encoder.dataset, of_batch, purpose, arrive)
        if counted.rows != rows:
            raise PassError(
                f"The files have changed: they had {rows:,} usable rows, and have {counted.rows:,}."
            )
        return counted.value  # type: ignore[no-any-return]

    def expect(self, designs: Sequence[Design]) -> None:
        """Find the moments of several designs in one pass."""
        if designs := [design for design in designs if not self.has_moments(design)]:
            requests = [Request(design, self._origin(design)) for design in designs]
            summaries = self.total(partial(summarise, requests), "for moments")
            self.remember(designs, requests, summaries)

    def survey(self, designs: Sequence[Design]) -> None:
        """Find the totals that likelihoods need, and in the same pass some designs' moments."""
        designs = [design for design in designs if not self.has_moments(design)]
        requests = [Request(design, self._origin(design)) for design in designs]
        summaries = self.total(partial(_survey, self.design.response, requests), "for totals")
        self.remember(designs, requests, summaries)
        totals = [summaries.totals[label] for label in self.labels]
        self._known.get("totals", partial(np.array, totals))

    def totals(self, rows: Rows) -> Floats:
        """The response's totals over some folds."""
        if "totals" not in self._known:
            self.survey([])
        return np.asarray(rows.chosen @ self._known.get("totals", lambda: np.empty(0)))

    def has_moments(self, design: Design) -> bool:
        return (design, "moments") in self._known

    def remember(
        self, designs: Sequence[Design], requests: Sequence[Request], summaries: Summaries
    ) -> None:
        for k, (design, request) in enumerate(zip(designs, requests, strict=False)):
            for name in ("moments", "roots")[: 1 + request.roots]:
                parts = [getattr(summaries, name)[k, label] for label in self.labels]
                self._known.get((design, name), partial(tuple, (request.origin, parts)))

    def moments(self, design: Design, origin: Floats, fold: int) -> Moments:
        centre, parts = self._summaries(design, "moments")
        part, mean = parts[fold], self.mean_weight
        return Moments(part.weight / mean, part.mean + (centre - origin), part.scatter / mean)

    def root(self, design: Design, origin: Floats, fold: int) -> Floats:
        """The triangular root of a fold's √w·[1, X − origin, y − origin]."""
        centre, parts = self._summaries(design, "roots")
        root: Floats = parts[fold] / np.sqrt(self.mean_weight)
        root[0, 1:] += root[0, 0] * (centre - origin)
        return root

    def _summaries(self, design: Design, name: str) -> tuple[Floats, list[Any]]:
        def find() -> tuple[Floats, list[Any]]:
            request = Request(design, self._origin(design), roots=name == "roots")
            by_fold = getattr(self.total(partial(summarise, [request]), f"for {name}"), name)
            return request.origin, [by_fold[0, label] for label in self.labels]

        return self._known.get((design, name), find)

    def _origin(self, design: Design) -> Floats:
        return np.append(design.matrix(self.centre[None, :-1]), self.centre[-1])
