"""The record of a model that is a table, and the sample that goes with it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ucurve.assess.records import Curve, Fit, Validation
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.features import Feature
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.methods.tabled import Tabled
from ucurve.models.rating import Banding, Rating
from ucurve.models.sums import SumOfTerms
from ucurve.models.tariff import Tariff, covariates_by_name, tariff_of
from ucurve.numerics.arrays import frozen
from ucurve.responses.links import Link, Log
from ucurve.tariffs.rating import check_rated


def untested_fit(
    model: SumOfTerms, recipe: Recipe, design: Design, loss: str = "", name: str = "tariff"
) -> Fit:
    """The record of a model that claims no error."""
    df = 1 + sum(term.df or term.coefficients.size for term in model.terms(design))
    point = {"knob": np.nan, "df": float(df), "train": np.nan}
    curve = Curve({key: np.array([value]) for key, value in point.items()}, None, (), None)
    loss, validation = loss or design.response.loss().name, Validation("none", 0, 1, False, 0)
    tariff, method = tariff_of(model), Tabled(name=name)
    fit = Fit(
        method, recipe, design, model, curve, point, "given", loss, validation, np.nan, 0, "", ()
    )
    return replace(fit, rating=tariff.rating if tariff else None)


def as_tariff(fit: Fit, rating: Rating, origin: str = "") -> Fit:
    """A model's rating as a model. A column that was only in transforms becomes a feature."""
    bandings = {banding.name: banding for table in rating.tables for banding in table.bands}
    known = covariates_by_name(fit.design)
    more = [_feature(banding) for name, banding in bandings.items() if name not in known]
    recipe, design = _with_features(fit.recipe, fit.design, more)
    origin = origin or f"It is the rating table of a {fit.method.label} model."
    link = _uncapped(check_rated(fit).link)
    tariff = untested_fit(Tariff(link, without_sums(rating), origin), recipe, design, fit.loss)
    return replace(tariff, rows=fit.rows)


def with_rows(fit: Fit, sample: Sample, table: Table | None) -> tuple[Fit, Sample]:
    """A tariff with the training rows of the model that it came from, in its own features."""
    more, X = [], sample.X
    for feature in fit.design.features[len(sample.features) :]:
        assert table is not None
        x = table.numbers(feature.name)[sample.table_rows]
        known, X = ~np.isnan(x), np.column_stack([X, x])
        mean, ends = np.average(x[known], weights=sample.w[known]), (np.nanmin(x), np.nanmax(x))
        more.append(replace(feature, mean=float(mean), low=float(ends[0]), high=float(ends[1])))
    design = replace(fit.design, features=(*sample.features, *more))
    sample = replace(sample, recipe=fit.recipe, design=design, X=frozen(X))
    return replace(fit, design=design, fingerprint=sample.fingerprint(), rating=None), sample


def without_sums(rating: Rating) -> Rating:
    """A rating that says of its training rows only how many each cell has."""
    blank = np.array([1, np.nan, np.nan, np.nan])
    tables = (
        replace(table, totals=table.totals * blank[:, None], errors=0 * table.errors)
        for table in rating.tables
    )
    return Rating(rating.base, rating.totals * blank, 0.0, tuple(tables))


def bare(fit: Fit) -> Fit:
    """A tariff without its summaries of the training rows, or the features that it does not use."""
    used = sorted(fit.model.features(fit.design))
    design = replace(fit.design, features=tuple(fit.design.features[j] for j in used))
    model = check_rated(fit)
    return replace(
        untested_fit(model, fit.recipe, design, fit.loss),
        curve=fit.curve,
        point=fit.point,
        validation=fit.validation,
        baseline=fit.baseline,
        rows=fit.rows,
        estimate=fit.estimate,
    )


def _feature(banding: Banding) -> Feature:
    """A number that only its bands tell of."""
    cuts = banding.cuts or (0.0,)
    return Feature(
        banding.name, cuts[len(cuts) // 2], gaps=banding.gaps, low=cuts[0], high=cuts[-1]
    )


def _with_features(
    recipe: Recipe, design: Design, more: Iterable[Feature]
) -> tuple[Recipe, Design]:
    for feature in more:
        recipe = replace(recipe, formula=f"{recipe.formula} + `{feature.name}`")
        design = replace(design, features=(*design.features, feature))
    return recipe, replace(design, terms=())


def _uncapped(link: Link) -> Link:
    """A link with no ceiling, which a table could not show."""
    return Log() if isinstance(link, Log) else link
