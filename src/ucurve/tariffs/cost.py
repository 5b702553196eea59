"""A model in bands, and what they cost: the model is fitted and banded again in each fold."""

from dataclasses import replace
from typing import Any

import numpy as np

from ucurve.assess.intervals import Mean
from ucurve.assess.records import Curve, Estimate, Fit
from ucurve.assess.splits.plan import Plan
from ucurve.assess.splits.schemes import Split
from ucurve.assess.tuning.crossval import Study
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import InputError
from ucurve.models.band_labels import describe
from ucurve.models.covariates import CovariateRows
from ucurve.models.rating import Rating
from ucurve.models.sums import SumOfTerms
from ucurve.models.tariff import Tariff
from ucurve.numerics.arrays import Floats
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import parallel_map
from ucurve.summaries.held_out import HeldOut
from ucurve.tariffs.banded import banded_rating
from ucurve.tariffs.bands import Wishes
from ucurve.tariffs.fits import as_tariff, with_rows, without_sums
from ucurve.tariffs.rating import check_rated, rating
from ucurve.tariffs.variables import grouped_terms


def banded(
    fit: Fit, sample: Sample, table: Table | None, plan: Plan, loss: Loss, bands: Any, least: Any
) -> tuple[Fit, Sample, HeldOut]:
    """A model's tariff, its sample, and its held-out predictions."""
    model, label = check_rated(fit), fit.method.label
    study = Study.of(sample, replace(plan, nested=()), loss, "min")
    prepared = fit.method.for_resamples().prepare(study.space)
    signs = getattr(fit.method, "monotone", None) or {}
    rows = CovariateRows(sample.X, sample.design)
    variables = grouped_terms(model.terms(sample.design), rows, table, sample.table_rows)[0]
    wishes = Wishes.of(bands, least, variables)
    rates = banded_rating(model, sample, table, sample.table_rows, wishes, signs)
    if not fit.model.statistics() or plan.groups is not None or plan.times is not None:
        rates = replace(rates, tables=tuple(replace(t, margins=None) for t in rates.tables))
    origin = f"It is a {label} model in bands."
    tariff, wider = with_rows(as_tariff(fit, rates, origin), sample, table)
    counted = rating(check_rated(tariff), wider, table)
    _check_own_cuts(counted, wishes)

    def held_out(split: Split) -> Floats:
        train, test = split.train.index, split.test.index
        whole = prepared.fit(split.train, np.array([fit.point["knob"]])).plain_model(0)
        assert isinstance(whole, SumOfTerms)
        given = sample.take(train), table, sample.table_rows[train], wishes, signs
        cut, rows = with_rows(as_tariff(fit, banded_rating(whole, *given)), sample, table)
        offset = sample.offset_of(test)
        predicted = [
            m.predict(s.X[test], s.design, offset) for m, s in ((cut.model, rows), (whole, sample))
        ]
        return sample.response.floored(np.stack(predicted, axis=1))

    splits = plan.rounds[0]
    index = np.concatenate([split.test.index for split in splits])
    predicted = np.concatenate(list(parallel_map(held_out, splits)))
    ours, theirs = loss.of(sample.y[index], predicted).T
    w, units = sample.w[index], index if plan.groups is None else plan.groups[index]
    error, before = Mean.of(ours, w, units), abs(np.average(theirs, weights=w)) or np.nan
    excess = Mean.of(ours - theirs, w, units).difference(len(index) / len(splits[0].train))
    cost = excess.error / before, excess.low / before, excess.high / before
    assert isinstance(tariff.model, Tariff)
    model = replace(tariff.model, rating=without_sums(counted), cost=tuple(map(float, cost)))
    fitted = sample.response.floored(model.predict(wider.X, wider.design, sample.offset))
    train = float(np.average(loss.of(sample.y, fitted[:, None])[:, 0], weights=sample.w))
    point = tariff.point | {"train": train, "cv": error.value, "se": error.se}
    rows_out = HeldOut(index, predicted[:, 0])
    tariff = replace(
        tariff,
        model=model,
        curve=Curve({name: np.array([x]) for name, x in point.items()}, None, (), None),
        point=point,
        validation=replace(plan.validation, repeats=1),
        baseline=fit.baseline,
        evidence=rows_out.evidence(sample),
        baseline_evidence=fit.baseline_evidence,
        estimate=fit.estimate and _plus(fit.estimate, excess.error),
        rating=counted,
    )
    return tariff, wider, rows_out


def _plus(estimate: Estimate, more: float) -> Estimate:
    return Estimate(estimate.error + more, estimate.low + more, estimate.high + more, estimate.se)


def _check_own_cuts(rates: Rating, wishes: Wishes) -> None:
    for table in (t for t in rates.tables if len(t.bands) == 1 and wishes.has_cuts(t.name)):
        shares = table.totals[1] / rates.totals[1]
        if (share := shares[k := int(shares.argmin())]) < wishes.least * (1 - 1e-9):
            raise InputError(
                f"The band {describe(table.bands[0])['level'][k]!r} of {table.name!r} has "
                f"{share:.2%} of the exposure, and a band needs {100 * wishes.least:g}%.",
                hint="Leave out a cut, or lower least=.",
            )
