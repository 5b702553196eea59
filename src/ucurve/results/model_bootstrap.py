"""``model.bootstrap``: the uncertainty of a model's coefficients, terms, curve and error."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ucurve.assess.bootstrap.counts import CountRefitter
from ucurve.assess.bootstrap.refits import Refits, Refitter, ResidualDraws, prediction_errors
from ucurve.assess.bootstrap.resampling import Resampler, block_for, in_batches
from ucurve.assess.bootstrap.summary import INTERVALS, Replicates
from ucurve.assess.records import Fit
from ucurve.assess.splits.columns import codes_of, times_of
from ucurve.assess.tuning.crossval import Progress
from ucurve.data.encoding.features import Encoded
from ucurve.data.sample import Sample
from ucurve.errors import InputError, Note, check_choice
from ucurve.models.linear import least_squares_of
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.threads import parallel_map
from ucurve.options import Column
from ucurve.results.bootstrap import Bootstrap, OfModel
from ucurve.results.source import Source


@dataclass(frozen=True)
class Resampling:
    replicates: int
    level: float
    interval: str | None
    residuals: bool
    block: int | None
    seed: int
    strata: Ints | None = None
    groups: Ints | None = None
    times: Floats | None = None

    def within(self, fit: Fit, source: Source, strata: Column, group: Column, time: Column) -> Self:
        """This resampling, with the given strata, groups and times, or else the model's own."""
        table, rows, plan = source.table, source.sample.table_rows, source.plan
        assert table is not None
        groups = codes_of(table, group, "group", rows)
        groups = plan.clusters[0] if groups is None and plan and plan.clusters else groups
        if groups is None and fit.validation.grouped:
            raise InputError("The model's rows come in groups.", hint="Name them again, as group=.")
        is_forgotten = time is None and plan is None and fit.validation.scheme == "time"
        if is_forgotten and ((time := fit.recipe.time) is None or time not in table):
            raise InputError("The model's rows are a series in time.", "Give their times as time=.")
        times = plan.times if time is None and plan else times_of(table, time, rows)
        codes = codes_of(table, strata, "stratum", rows)
        return replace(self, strata=codes, groups=groups, times=times)


def bootstrap_model(
    fit: Fit, source: Source, at: Encoded, how: Resampling, progress: Progress | None
) -> Bootstrap:
    sample, loss = source.sample, source.loss
    if loss is None:
        raise InputError("The model was tuned by your own loss, which a file does not hold.")
    if how.residuals and how.groups is not None:
        raise InputError("Residuals can't be resampled by group.")
    n, (resampler, said) = len(sample), _resampler(sample, how)
    residuals = ResidualDraws(fit, sample, resampler) if how.residuals else None
    plain = Refitter(fit, sample, loss, at, how.groups)
    refitter = _by_counts(plain) or plain
    selects = fit.selection is not None or fit.method.selects
    smooth = fit.select == "given" and not selects and residuals is None and plain.has_coefficients
    kind = how.interval or ("bca" if smooth else "percentile")
    check_choice("interval", kind, INTERVALS)

    def work(rngs: list[np.random.Generator]) -> Refits:
        draws: list[tuple[Ints, Floats | None]] = [
            (np.arange(n), residuals.draw(rng)) if residuals else (resampler.draw(rng), None)
            for rng in rngs
        ]
        return refitter.run(draws, [int(rng.integers(2**32)) for rng in rngs])

    size = 10 if refitter is plain else int(np.clip(2_000_000 // n, 4, 64))
    total, values, used = Refits(np.empty(0), np.zeros(n), np.zeros(n)), [], Counter[str]()
    for batch in in_batches(work, how.replicates, how.seed, size, progress):
        values.append(batch.values)
        used.update(term for terms in batch.used for term in terms)
        total.out_loss += batch.out_loss
        total.out_count += batch.out_count
        total.why = total.why or batch.why
    jackknife = None
    if smooth:
        rests = resampler.jackknife()

        def leave_out(start: int) -> Floats:
            some = rests[start : start + size]
            return refitter.run([(rest(), None) for rest in some], [0] * len(some)).values

        jackknife = np.concatenate(list(parallel_map(leave_out, range(0, len(rests), size))))
    names = (*_coefficient_names(fit, plain), *(f"row {i + 1}" for i in range(len(at.X))))
    estimate, replicates = plain.estimate.copy(), np.concatenate(values)
    for part in (estimate, replicates) if len(at.X) else ():
        part[..., -len(at.X) :] = sample.response.floored(part[..., -len(at.X) :])
    summary, notes = Replicates.of(names, estimate, replicates, jackknife, total.why)
    terms = fit.design.names if getattr(fit.method, "by_column", False) else fit.design.term_names
    shares = {term: used[term] / len(summary.values) for term in dict.fromkeys([*terms, *used])}
    errors = prediction_errors(fit, sample, loss, total.out_loss, total.out_count)
    extras = OfModel(len(at.X), shares if selects else None, errors)
    return Bootstrap(summary, kind, how.level, [*said, *notes], extras)


def _resampler(sample: Sample, how: Resampling) -> tuple[Resampler, list[Note]]:
    strata, n = how.strata, len(sample)
    if how.times is None or strata is not None or how.groups is not None:
        if strata is None and how.groups is None and how.block is None:
            strata = sample.response.strata(sample.y)
        message = (
            "The strata or groups are drawn without regard to time, so the errors may be too small."
        )
        notes = [] if how.times is None else [Note("blocks", message)]
        return Resampler(n, strata, how.groups, how.block), notes
    block = block_for(how.times) if how.block is None else how.block
    message = (
        f"The rows are in time order, so blocks of {block:,} consecutive rows were drawn. If their "
        "likeness lasts longer, raise block=."
    )
    resampler = Resampler(n, None, None, block, np.argsort(how.times, kind="stable"))
    return resampler, [] if how.block else [Note("blocks", message)]


def _coefficient_names(fit: Fit, refitter: Refitter) -> list[str]:
    if not refitter.has_coefficients:
        return []
    table = fit.model.tables(fit.design)["coefficients"]
    if "class" in table:
        return [f"{label}: {term}" for label, term in table["class", "term"].iter_rows()]
    return table["term"].to_list()


def _by_counts(plain: Refitter) -> CountRefitter | None:
    """The fast path, for least squares on fixed columns. Their gaps keep the fill of all rows."""
    tested, design = least_squares_of(plain.fit.model), plain.fit.design
    if tested is None or tested[0].own_terms is not None:
        return None
    hat, origin = tested[1].hat, tested[0].predictors[0].origin
    basis, at = (
        hat[0] + (design.matrix(X) - origin) @ hat[1:] for X in (plain.sample.X, plain.at.X)
    )
    coefficients = np.vstack([hat[0] - origin @ hat[1:], hat[1:]])[int(not design.intercept) :]
    return CountRefitter(plain, basis, np.vstack([coefficients, at]))
