"""A table and a target, made into the numbers that every method fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from ucurve.data.encoding.columns import LeftOut, read_counts, read_outcome, read_predictors
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import Feature
from ucurve.data.encoding.learning import check_text, learn_features, with_clock
from ucurve.data.encoding.offset import ROLES, Offset
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.reading.table import Table
from ucurve.data.rows import Rows
from ucurve.data.stream.stream import Stream
from ucurve.errors import InputError, Note, count
from ucurve.numerics.arrays import Flags, Floats, Ints, frozen, slices
from ucurve.numerics.memory import check_memory
from ucurve.options import TargetOptions
from ucurve.responses.base import Response, averaged
from ucurve.responses.likelihood import Likelihood


@dataclass(frozen=True, eq=False)
class Sample:
    """The usable rows of a table. ``X`` has a column a feature, and ``w`` has mean 1.

    They are the ``kept`` ones, each repeated if it stands for so many ``copies``.
    Rows that are one case recorded again share a number in ``originals``. With a ``stream``, the
    arrays hold only its sketch, and all else is of every row.
    """

    recipe: Recipe
    design: Design
    X: Floats
    y: Floats
    w: Floats
    mean_weight: float
    kept: Flags
    notes: tuple[Note, ...]
    source_rows: Ints | None = None
    stream: Stream | None = None
    offset: Floats | None = None
    copies: Ints | None = None
    originals: Ints | None = None

    def __len__(self) -> int:
        return len(self.y) if self.stream is None else int(self.stream.partition.sizes.sum())

    @property
    def passes(self) -> int | None:
        """The number of passes made over a stream so far."""
        return None if self.stream is None else self.stream.readers.passes

    @property
    def table_rows(self) -> Ints:
        """Each row's position in the table that was encoded."""
        rows = np.flatnonzero(self.kept)
        return rows if self.copies is None else rows.repeat(self.copies)

    @property
    def row_numbers(self) -> Ints:
        """Each row's position in the caller's table, from 0."""
        return self.table_rows if self.source_rows is None else self.source_rows[self.table_rows]

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.design.features

    @property
    def response(self) -> Response:
        return self.design.response

    @cached_property
    def rates(self) -> tuple[Floats, Floats]:
        """Targets and weights that need no offset, for the methods that only take means."""
        if self.offset is None:
            return self.y, self.w
        y, w = averaged(self.response).without_offset(self.y, self.w, self.offset)
        return frozen(y), frozen(w)

    def offset_of(self, index: Ints) -> Floats | None:
        return None if self.offset is None else self.offset[index]

    def with_offset(self, predicted: Floats, index: Ints) -> Floats:
        """Predictions for these rows, from those that leave their offsets out."""
        if self.offset is None:
            return predicted
        return self.response.with_offset(predicted, self.offset[index])

    def likelihood(self, index: Ints) -> Likelihood:
        w = self.w[index] * self.mean_weight
        return self.response.likelihood(self.y[index], w, self.offset_of(index))

    def likelihood_of(self, rows: Rows) -> Likelihood:
        """A training set's likelihood. A stream's holds none of its rows."""
        if self.stream is None:
            return self.likelihood(rows.index)
        return self.response.likelihood(np.empty(0), np.empty(0), None, self.totals_of(rows))

    def totals_of(self, rows: Rows) -> Floats:
        """What the likelihood of a part of a training set needs of the whole set."""
        if self.stream is not None:
            return self.stream.totals(rows)
        w = self.w[index := rows.index] * self.mean_weight
        return self.response.totals(self.y[index], w, self.offset_of(index))

    def with_response(self, response: Response) -> "Sample":
        return replace(self, design=replace(self.design, response=response))

    def take(self, index: Ints) -> "Sample":
        """A sample of these rows, which may repeat, encoded as they are here."""
        mean = float(self.w[index].mean())
        X, y, w = (frozen(part) for part in (self.X[index], self.y[index], self.w[index] / mean))
        weight = self.mean_weight * mean
        originals = index if self.originals is None else self.originals[index]
        offset = self.offset_of(index)
        return replace(self, X=X, y=y, w=w, mean_weight=weight, offset=offset, originals=originals)

    def fingerprint(self) -> str:
        """A hash of the targets, the means and some rows: cheap, and enough to catch a slip.

        Values count to 24 bits, which forgives the last digit of a file that was written anew.
        """
        few = self.X[:: max(1, len(self.y) // 64)]
        # The means of a centred column are all rounding, so they count beside its values.
        sizes = np.fmax.reduce(np.abs(few))
        means = [abs(f.mean) + size for f, size in zip(self.features, sizes, strict=True)]
        offset = () if self.offset is None else self.offset
        rest = np.nan_to_num(np.concatenate([few.ravel(), means, offset]), nan=np.pi)
        digest, exponents = sha256(), []
        for cells in (x[some] for x in (self.y, self.w, rest) for some in slices(len(x))):
            mantissa, exponent = np.frexp(cells + 0.0)
            digest.update(mantissa.astype("<f4").data)
            exponents.append(exponent.astype("<i2"))
        digest.update(np.concatenate(exponents).data)
        digest.update(repr([feature.levels for feature in self.features]).encode())
        return digest.hexdigest()


def make_sample(
    table: Table,
    recipe: Recipe,
    given: Mapping[str, Any],
    options: TargetOptions,
    among: Flags | None = None,
) -> Sample:
    """Encode a table. Values may be ``given`` in place of a column that the recipe names.

    Its keys are "target", "weights", "counts", "exposure" and "offset". Only rows ``among`` those
    flagged are kept.
    """
    formula = recipe.parse()
    table.add_missing(recipe.na_values)
    if recipe.time in recipe.predictors and recipe.time not in recipe.categorical:
        table.read_as_times(recipe.time)
    target, weights, counts, exposure, offset = (
        getattr(recipe, role) if given.get(role) is None else given[role]
        for role in ("target", "weights", "counts", *ROLES)
    )
    outcome, w = read_outcome(table, recipe, formula, target, weights)
    copies = None if counts is None else read_counts(table, counts, outcome.gaps)
    formula = formula.scaled_on(table)
    X, levels = read_predictors(table, formula.variables, recipe)
    present = w if copies is None else w * copies
    needed = [recipe.missing == "drop" or variable.is_absorbed for variable in formula.variables]
    kept, left_out = LeftOut.among(X, outcome.gaps, present, np.array(needed, dtype=np.bool_))
    notes = left_out.notes(recipe.target, formula.variables)
    if among is not None and (lost := int((kept & ~among).sum())):
        message = f"Left out {count(lost, 'row')} that another formula can't use."
        notes.append(Note("missing", message))
        kept = kept & among
    rows = np.flatnonzero(kept)
    if copies is not None:
        copies = copies[kept]
        check_memory(32.0 * copies.sum() * (X.shape[1] + 4), "Counting so many cases", "")
        rows = rows.repeat(copies)
    check_enough(len(rows), len(kept), notes)
    if copies is not None or not kept.all():
        X, w = X[rows], w[rows]
    y, response, target_notes = outcome.learn(rows, w, options, is_cbind=formula.is_cbind)
    mean_weight = float(w.mean())
    w = w / mean_weight
    check_text(table, X, formula.variables, levels)
    X, features, feature_notes = learn_features(X, w, formula.variables, levels, rows, recipe)
    features = {j: with_clock(feature, table) for j, feature in features.items()}
    design, offsets = Design.learn(formula, features, X, response), None
    parts = {r: v for r, v in zip(ROLES, (exposure, offset), strict=True) if v is not None}
    if parts or formula.offsets:
        response.check_offset(is_exposure=exposure is not None)
        recorded = Offset(formula.offsets, {role: getattr(recipe, role) for role in parts})
        design = replace(design, offset=recorded)
        offsets = recorded.read(table, parts, rows, response)
    return Sample(
        recipe=recipe.spelt_like(table),
        design=design,
        X=frozen(X),
        y=frozen(y),
        w=frozen(w),
        mean_weight=mean_weight,
        kept=kept,
        notes=(*table.notes, *notes, *target_notes, *feature_notes),
        source_rows=table.source_rows,
        offset=offsets,
        copies=copies,
    )


def check_enough(usable: int, rows: int, notes: Sequence[Note]) -> None:
    if usable < 2:
        raise InputError(
            f"Too few rows: {usable} of {rows:,} can be used.",
            hint=" ".join(map(str, notes)) or "A model needs at least 2.",
        )
