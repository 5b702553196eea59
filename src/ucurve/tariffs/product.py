"""The product of two models with log links, such as a claim's frequency and its severity."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data.bases.bins import Bins, Dummies
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import MISSING, UNSEEN, Feature
from ucurve.errors import InputError
from ucurve.models.covariates import Covariate, CovariateRows
from ucurve.models.rating import Banding, Rating, RatingTable
from ucurve.models.sums import SumOfTerms, TermModel
from ucurve.models.tariff import Tariff, covariates_by_name, tariff_of
from ucurve.models.terms import Term
from ucurve.numerics.arrays import Floats
from ucurve.responses.links import LARGEST_LOG, Log
from ucurve.responses.tweedie import Tweedie
from ucurve.tariffs.fits import as_tariff, untested_fit
from ucurve.tariffs.rating import check_size
from ucurve.tariffs.variables import in_natural_order


def product(fits: Sequence[Fit]) -> Fit:
    """The product of two models. It has a table if both do."""
    models = [_check_log(fit) for fit in fits]
    offsets = [fit.design.offset for fit in fits if fit.design.offset]
    if len(offsets) > 1:
        raise InputError("Both models have an exposure or an offset, so their product has no rate.")
    alike = defaultdict(list)
    for feature in (feature for fit in fits for feature in fit.design.features):
        alike[feature.name].append(feature)
    features = tuple(map(_shared, alike.values()))
    design = Design(features, (), response=Tweedie(), offset=next(iter(offsets), None))
    first, second = (fit.recipe for fit in fits)
    recipe = replace(
        first,
        target=f"{first.target} * {second.target}",
        predictors=tuple(dict.fromkeys(first.predictors + second.predictors)),
        formula=None,
        weights=None,
        counts=None,
        exposure=first.exposure or second.exposure,
        offset=first.offset or second.offset,
        kinds=second.kinds | first.kinds,
        na_values=second.na_values | first.na_values,
        width=0,
    )
    tables = [
        fit if tariff_of(fit.model) else fit.rating and as_tariff(fit, fit.rating) for fit in fits
    ]
    rating = _rating([fit for fit in tables if fit]) if all(tables) else None
    tariffs = [tariff for model in models if (tariff := tariff_of(model))]
    if rating and len(tariffs) == len(fits):
        origin = f"It is the product of tariffs for {first.target} and {second.target}."
        edits = tuple(edit for tariff in tariffs for edit in tariff.edits)
        return untested_fit(Tariff(Log(), rating, origin, edits), recipe, design)
    moved = [_moved(t, fit.design, design) for fit in fits for t in fit.model.terms(fit.design)]
    level = sum((model.base() for model in models), sum(shift for _, shift in moved))
    model = TermModel(Log(), np.asarray(level), tuple(term for term, _ in moved))
    error = sum(fit.rating.error for fit in fits if fit.rating)
    fit = untested_fit(model, recipe, design, name="product")
    return replace(fit, rating=rating and replace(rating, error=error))


def _check_log(fit: Fit) -> SumOfTerms:
    model, name = fit.model, f"The {fit.method.label} model of {fit.recipe.target}"
    if not isinstance(model, SumOfTerms) or not isinstance(model.link, Log):
        raise InputError(
            f"{name} is no sum of terms under a log link, so it can't be multiplied.",
            hint='Use a linear, additive or pairwise model, with family="poisson" or "gamma".',
        )
    if fit.design.offset and fit.design.response.is_least_squares:
        raise InputError(f"{name} adds an offset, which a product can't keep.")
    if getattr(model.link, "ceiling", LARGEST_LOG) < LARGEST_LOG:
        raise InputError(
            f"{name} has a ceiling, which a product can't keep.", "Use model.banded()."
        )
    return model


def _shared(features: Sequence[Feature]) -> Feature:
    """One feature that can stand for several of its name, with all of their levels and gaps."""
    first, gaps = features[0], any(feature.gaps for feature in features)
    if len({(bool(f.levels), f.is_date, f.time_zone, f.cuts) for f in features}) > 1:
        raise InputError(
            f"The two models take {first.name!r} in different ways, as a number and a category.",
            hint="Fit both with the same categorical=.",
        )
    shares = {s: 0.0 for f in features for s in f.levels[: len(f.levels) - f.gaps]}
    shares |= dict.fromkeys([MISSING] * (gaps and bool(shares)), 0.0)
    shares |= dict(zip(first.levels, first.shares, strict=True))
    low, high = min(f.low for f in features), max(f.high for f in features)
    return replace(
        first, levels=(*shares,), shares=(*shares.values(),), gaps=gaps, low=low, high=high
    )


def _moved(term: Term, old: Design, new: Design) -> tuple[Term, Floats]:
    """A term in another design's features, and what that takes out of it for the base."""
    factors, positions = [], {feature.name: j for j, feature in enumerate(new.features)}
    for factor in term.factors:
        feature = old.features[factor.feature]
        moved = replace(factor, feature=positions[feature.name], full=True)
        if feature.levels:  # The last bin is for the levels that this model never saw.
            known = {level: k for k, level in enumerate(feature.levels)}
            x = np.array([known.get(level, UNSEEN) for level in new.features[moved.feature].levels])
            bins = factor.basis or Bins(len(known) + 1, groups=np.arange(len(known)))
            assert isinstance(bins, Bins)
            moved = replace(moved, basis=Bins(bins.size, groups=bins.positions(x)), label="")
        elif not (feature.gaps and isinstance(factor.basis, Dummies) and factor.basis.has_gap_bin):
            fill = Covariate.of(factor).values(np.array([feature.mean]), old)
            moved = replace(moved, fill=float(fill[0]))
        factors.append(moved)
    table = term.table(old)
    centre = term.centre if table.shape == term.coefficients.shape else None
    shift = -term.mean if centre is None else np.zeros(1)
    return replace(term, factors=tuple(factors), coefficients=table, centre=centre), shift


def _rating(fits: Sequence[Fit]) -> Rating:
    """The sum of some tariffs' tables. Those of the same variables become one, cut as both are."""
    alike, base = defaultdict(list), 0.0
    for fit in fits:
        assert isinstance(fit.model, Tariff)
        base += fit.model.rating.base
        for table, term in zip(fit.model.rating.tables, fit.model.terms(fit.design), strict=True):
            key = frozenset(banding.name for banding in table.bands)
            alike[key].append((table, replace(term, centre=None), fit.design))
    every = [b for parts in alike.values() for table, *_ in parts for b in table.bands]
    tables = []
    for parts in alike.values():
        names, given = [b.name for b in parts[0][0].bands], [b for t, *_ in parts for b in t.bands]
        bands = [_finest(name, given, every) for name in names]
        check_size([prod(map(len, bands))])
        points = sum(term.at(_grid(bands, design))[:, 0] for _, term, design in parts)
        tables.append(RatingTable.of(bands, np.asarray(points)))
    return Rating.of(base, tables)


def _finest(name: str, given: Sequence[Banding], every: Sequence[Banding]) -> Banding:
    """Bands that part all that the ``given`` ones do, and cover all that ``every`` one does."""
    given, every = ([b for b in some if b.name == name] for some in (given, every))
    if given[0].levels:
        levels = in_natural_order([*dict.fromkeys(level for b in every for level in b.levels)])
        keys = [tuple(b.band_of.get(level) for b in given) for level in levels]
        bands = {key: k for k, key in enumerate(dict.fromkeys(keys))}
        return Banding(name, levels, groups=tuple(bands[key] for key in keys))
    right = any(banding.right for banding in given)
    cuts = np.unique(np.concatenate([b.upper_ends if right else b.cuts for b in given]))
    return Banding(
        name, (), tuple(cuts.tolist()), right, any(b.gaps for b in every), given[0].is_date
    )


def _grid(bands: Sequence[Banding], design: Design) -> CovariateRows:
    """A row for each cell of some bands, in a design's own terms."""
    covariates = [covariates_by_name(design)[banding.name] for banding in bands]
    values: list[Sequence[float]] = []
    for banding, covariate in zip(bands, covariates, strict=True):
        known = {level: k for k, level in enumerate(covariate.describe(design).levels)}
        firsts = {band: level for level, band in reversed(banding.band_of.items())}
        x = [known.get(firsts[band], UNSEEN) for band in range(len(firsts))]
        values.append(x or [*banding.upper_ends, np.inf, *[np.nan] * banding.gaps])
    cells = (axis.ravel().astype(np.float64) for axis in np.meshgrid(*values, indexing="ij"))
    return CovariateRows.of(dict(zip(covariates, cells, strict=True)), design)
