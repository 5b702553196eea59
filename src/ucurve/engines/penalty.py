"""Penalties on coefficients, as methods state them and engines apply them."""

from dataclasses import dataclass

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.engines.constraints import Constraints
from ucurve.engines.reml import Penalties
from ucurve.engines.training import TrainingSet
from ucurve.errors import InputError
from ucurve.numerics.arrays import Flags, Floats, Ints

# A lasso's path is at its limit by this share of the penalty that lets no term in.
LEAST_SHARE = 1e-8


@dataclass(frozen=True, eq=False)
class Penalty:
    """Each column's penalty factor. It is on the standardised coefficient, unless ``raw``."""

    factors: Floats
    raw: Flags | None = None

    @classmethod
    def in_units(cls, design: Design) -> "Penalty":
        """A squared penalty on the coefficients of bases and dummies as they are."""
        raw = np.zeros(design.width, dtype=np.bool_)
        for term, span in zip(design.terms, design.spans, strict=True):
            raw[span.start : span.stop] = len(term.factors) == 1 and not design.is_number(term)
        # Any other column counts as much as the difference between two even levels.
        return cls(np.where(raw, 1.0, 2.0), raw)

    def on(self, training: TrainingSet) -> Floats:
        """The factors on a training set's standardised coefficients."""
        if self.raw is None:
            return self.factors
        return self.factors / np.where(self.raw, np.maximum(training.sd, 1e-100) ** 2, 1)


@dataclass(frozen=True, eq=False)
class Blocks:
    """Ridge penalties whose sizes REML chooses: one for each ``block`` of columns, or none for −1.

    The penalty is on a ``raw`` column's own coefficient, and on any other's standardised one.
    ``shrink`` says that every term has one. REML ignores any ``constraints``, and the fit obeys.
    """

    block: Ints
    raw: Flags
    shrink: bool
    constraints: Constraints | None = None

    def discount(self, n: int, penalties: Penalties) -> float:
        """The rows that REML may count: n / γ, with mgcv's γ set to 1 + penalties / n.

        With a penalty for every term and few rows, plain REML can fit them exactly. γ > 1 rules
        that out, and fades as rows are added.
        """
        return n / (1 + (int(penalties.block.max()) + 1) / n) if self.shrink else n

    def free(self, columns: Ints) -> Ints:
        return columns[self.block[columns] < 0]

    def usable(self, training: TrainingSet) -> tuple[Ints, int]:
        """The penalised columns and the free ones that are not redundant; and how many are free."""
        live = training.live
        free = training.reduced(self.free(live)).kept
        if len(free) + training.intercept >= training.n:
            raise InputError(
                f"Its unpenalised columns alone would fit {training.n:,} rows exactly.",
                hint="Let it shrink them, with shrink=True.",
            )
        return np.union1d(free, live[self.block[live] >= 0]), len(free)

    def penalties(self, columns: Ints, sd: Floats) -> Penalties:
        """The penalties on some standardised columns. Each block's least weight is 1."""
        block = np.unique(np.append(self.block[columns], -1), return_inverse=True)[1][:-1] - 1
        weight = np.where(self.raw[columns], sd[columns] ** -2.0, 1.0)
        least = np.full(len(columns) + 1, np.inf)
        np.minimum.at(least, block, weight)
        return Penalties(block, weight / least[block])


def with_warm_starts(l1: Floats, top: float) -> tuple[Floats, np.ndarray]:
    """Add penalties wherever the path would leap. Returns all, and where those asked for are.

    Zero is approached from above too, so that it gives the least-squares fit of least ‖β‖₁.
    """
    steps, wanted, last, least = [], [], top, LEAST_SHARE * top
    for penalty in l1:
        while (last := last * (0.75 if last > 1e-3 * top else 0.2)) > max(penalty, least):
            steps.append(last)
        wanted.append(len(steps))
        steps.append(last := penalty)
    return np.array(steps), np.array(wanted)
