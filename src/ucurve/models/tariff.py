"""A tariff: a model that is its rating table, exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ucurve.data import calendar
from ucurve.data.bases.bins import Bins
from ucurve.data.encoding.design import Design, Factor
from ucurve.data.encoding.features import MISSING
from ucurve.models.base import FittedModel
from ucurve.models.covariates import Covariate
from ucurve.models.rating import OTHER, Banding, Rating, RatingTable
from ucurve.models.sums import SumOfTerms, TermModel
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Tariff(SumOfTerms):
    """A ``rating``, which of its training rows keeps only how many each cell has.

    ``origin`` says how it was made, and ``edits`` what was changed since. ``cost`` has the share by
    which banding raised the held-out loss, and the ends of its 95% interval.
    """

    kind = "tariff"
    new_level = f"They get the points of {OTHER}, or without that row the average effect."

    rating: Rating
    origin: str
    edits: tuple[str, ...] = ()
    cost: tuple[float, ...] = ()

    def base(self) -> Floats:
        means = (_shares(table) @ table.points for table in self.rating.tables)
        return np.array([self.rating.base + sum(means)])

    def terms(self, design: Design) -> Sequence[Term]:
        covariates = covariates_by_name(design)
        coded = cache(lambda banding: _coded(banding, covariates[banding.name], design))
        terms = []
        for table in self.rating.tables:
            factors, lasts = zip(*map(coded, table.bands), strict=True)
            points, centre = table.points.reshape(table.shape), _shares(table).reshape(table.shape)
            for k, (factor, last) in enumerate(zip(factors, lasts, strict=True)):
                if design.factor_width(factor) > points.shape[k]:
                    extra = np.expand_dims(np.tensordot(points, last, (k, 0)), k)
                    points = np.concatenate([points, extra], k)
            centre = np.pad(centre, [(0, more) for more in np.subtract(points.shape, table.shape)])
            terms.append(Term(factors, points[None], centre, df=table.points.size - 1.0))
        return terms

    def check(self, design: Design) -> None:
        covariates = covariates_by_name(design)
        for banding in (banding for table in self.rating.tables for banding in table.bands):
            if banding.name not in covariates:
                raise ValueError("a table names no feature")
            if bool(banding.levels) != bool(covariates[banding.name].describe(design).levels):
                raise ValueError("a table's bands do not suit their feature")
        TermModel(self.link, self.base(), tuple(self.terms(design))).check(design)


def tariff_of(model: FittedModel) -> Tariff | None:
    return model if isinstance(model, Tariff) else None


def covariates_by_name(design: Design) -> dict[str, Covariate]:
    """The features, and the parts of any dates that are not features already."""
    dates = (j for j, feature in enumerate(design.features) if feature.is_date)
    parts = [Covariate(j, part) for j in dates for part in ("weekday", *calendar.RANGES)]
    return {
        c.describe(design).name: c for c in (*parts, *map(Covariate, range(len(design.features))))
    }


def _shares(table: RatingTable) -> Floats:
    """Each cell's share of the training rows, or zeros if those are not known."""
    return np.asarray(np.nan_to_num(table.totals[0] / table.totals[0].sum()))


def _coded(banding: Banding, covariate: Covariate, design: Design) -> tuple[Factor, Floats]:
    """A banding as bins, and the mixture of its bands that gaps or new levels get."""
    feature, size = covariate.describe(design), len(banding)
    if banding.levels:
        other = banding.band_of.get(MISSING if covariate.part else OTHER, size)
        groups = np.array([banding.band_of.get(level, other) for level in feature.levels])
        bins, last = Bins(size + 1, groups=groups), np.bincount(groups, feature.shares, size + 1)
        last = np.eye(size)[other] if other < size else last[:size] / last[:size].sum()
    else:
        gap = covariate.values(np.array([np.nan]), design)  # The mean, if training had no gaps.
        bins = Bins(len(banding.cuts) + 2, banding.upper_ends)
        last = np.eye(size)[banding.positions(gap)[0]]
    return Factor(covariate.feature, bins, full=True, part=covariate.part), last
