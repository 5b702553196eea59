"""A result in the reader's words: what drives the target, and how far off it will be."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from ucurve.assess.records import Fit, Ranking
from ucurve.errors import Note
from ucurve.numerics.arrays import Floats
from ucurve.report import classification, phrases, tables
from ucurve.report.text import brief
from ucurve.summaries.outline import Driver, Span

# The warnings that bear on whether the conclusion holds, the gravest first.
_GRAVE = (
    *("leak", "saved", "ordered", "few-rows", "dominant-rows", "separation", "imbalance"),
    *("not-converged", "sampled"),
)
# A curve is called straight if it strays from its chord by less than this share of its rise.
_STRAIGHT = 0.1


def opening(fit: Fit, ranking: Ranking | None) -> list[str]:
    helps = ranking.beats_baseline if ranking else not fit.cv >= fit.baseline
    no_help = f"None of the columns clearly helps to predict {fit.subject}."
    words = _what_matters(fit) if helps else [no_help]
    if ranking and phrases.page_comes_first(ranking):
        words = [*phrases.price_of_page(ranking), *words]
    if helps and fit.outline and fit.outline.drivers:
        words.append(of_driver(fit, fit.outline.drivers[0]))
    return [*words, *how_far_off(fit), *classification.decision(fit.evidence, fit.design.classes)]


def grave(notes: Iterable[Note]) -> list[Note]:
    return sorted((n for n in notes if n.code in _GRAVE), key=lambda note: _GRAVE.index(note.code))


def _what_matters(fit: Fit) -> list[str]:
    if (ranks := tables.importance(fit)) is None:
        return []
    chief = [name for name, _, share in ranks.head(3).rows() if (share or 0) >= 0.03]
    return [f"What matters most for {fit.subject}: {joined(chief)}."] if chief else []


def joined(items: Sequence[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]] if len(items) > 1 else items)


def how_far_off(fit: Fit) -> list[str]:
    if fit.evidence is not None:
        counts, labels = fit.evidence.confusion, fit.evidence.classes.labels
        commonest = int(counts.sum(axis=1).argmax())
        has_costs = fit.evidence.classes.costs is not None
        return [
            "On rows that it had not seen, the model chose the right class for "
            f"{percent(counts.trace() / counts.sum())}. Always saying {labels[commonest]!r} is "
            f"right for {percent(counts[commonest].sum() / counts.sum())}."
            + " But the model aims at the least cost, not at the most right answers."
            * has_costs
        ]
    if fit.outline is not None and fit.outline.below is not None:
        return [
            f"On rows that the model had not seen, {fit.subject} was at or below the prediction "
            f"for {percent(fit.outline.below)}."
        ]
    if fit.outline is None or not fit.outline.misses:
        return []
    median, most, without = (amount(fit, miss, 2, is_change=True) for miss in fit.outline.misses)
    return [
        f"A prediction is typically off by {median}: on rows that the model had not seen, half of "
        f"the predictions were within that, and 9 in 10 within {most}. Guessing the average is "
        f"typically off by {without}."
    ]


def is_share(fit: Fit) -> bool:
    return fit.design.response.shown.is_share


def chief_entry(fit: Fit, driver: Driver) -> int:
    """The positive class, or the class whose probability a driver moves most."""
    return max(fit.design.response.shown.entries, key=lambda k: np.ptp(driver.means[..., k]))


def quantity(fit: Fit, entry: int | None = None) -> str:
    """The name of the quantity that the drivers' figures show."""
    if (offset := fit.design.offset) is not None and offset.is_exposure:
        return f"{fit.subject} per unit of {fit.recipe.exposure or 'exposure'}"
    return fit.design.response.shown.quantity(fit.subject, entry)


def rounded(value: float, digits: int) -> str:
    return brief(float(f"{value:.{digits}g}"), digits)


def percent(share: float) -> str:
    """A share as a percentage, to two digits, but never 100% of what is less."""
    return f"{rounded(100 * share, 2 if share < 0.995 else 4)}%"


def amount(fit: Fit, value: float, digits: int = 3, *, is_change: bool = False) -> str:
    if not is_share(fit):
        return rounded(value, digits)
    return f"{rounded(100 * value, 2)} percentage points" if is_change else percent(value)


def values_of(span: Span) -> list[str]:
    if span.variable.levels:
        return span.labels
    if span.variable.is_date:
        return [str(np.datetime64(math.floor(day), "D")) for day in span.x]
    is_year = span.x[0] >= 1000 and span.x[-1] < 3000 and "year" in span.variable.name.lower()
    return [f"{x:.10g}" if is_year else brief(float(f"{x:.10g}"), 10) for x in span.x]


def of_driver(fit: Fit, driver: Driver) -> str:
    (span,), entry = driver.spans, chief_entry(fit, driver)
    means, what = driver.means[:, entry], quantity(fit, entry)
    what = what if is_share(fit) else f"predicted {what}"
    return (_of_levels if span.variable.levels else _of_number)(
        fit, span, means, driver.band(entry), what
    )


def _of_levels(fit: Fit, span: Span, means: Floats, band: Floats, what: str) -> str:
    """A sentence on the highest and lowest levels, beside the reference."""
    name, labels = span.variable.name, span.labels
    ends = [k for k in dict.fromkeys((int(means.argmax()), int(means.argmin()))) if k]
    margins = (band[1] - band[0]) / 2
    if not (means[:, None] - means > np.hypot(margins[:, None], margins)).any():
        return f"The data show no clear difference in the {what} between the levels of {name}."
    if is_share(fit):
        others = (f"{percent(means[k])} for {labels[k]!r}" for k in ends)
        reference = f"{percent(means[0])} where {name} is {labels[0]!r} (the reference level)"
        return f"The {what} averages {joined([reference, *others])}."
    changes = [
        f"{labels[k]!r} {_adds(means[k] - means[0], what if k == ends[0] else '')}" for k in ends
    ]
    return f"For {name}, compared with the reference level {labels[0]!r}, {joined(changes)}."


def _of_number(fit: Fit, span: Span, means: Floats, band: Floats, what: str) -> str:
    usual, values = slice(span.low, span.high + 1), values_of(span)
    x, y, name = span.x[usual], means[usual], span.variable.name
    low, high, rise = values[span.low], values[span.high], y[-1] - y[0]
    where = f"{percent(span.inside)} of the rows lie"
    # Only a rise, a peak or a trough that stands clear of the band is spoken of.
    least, most = band[:, usual]
    beyond = np.maximum(least - max(most[0], most[-1]), min(least[0], least[-1]) - most)
    has_extreme = beyond.max() > (0 if (least < most).any() else _STRAIGHT * np.ptp(y))
    if least.max() <= most.min():
        return (
            f"As {name} goes from {low} to {high}, where {where}, the {what} shows no clear change."
        )
    is_straight = np.abs(y - np.interp(x, x[[0, -1]], y[[0, -1]])).max() < _STRAIGHT * abs(rise)
    if is_straight and len(span.x) > 2 and not is_share(fit) and not span.variable.is_date:
        step = 10.0 ** math.floor(math.log10(np.ptp(x) / 3))
        step = max(step, float(f"{np.diff(span.x).min():.1g}"))  # No finer than its values.
        return (
            f"Each further {brief(step)} of {name} {_adds(rise / np.ptp(x) * step, what)}. "
            f"That holds for {name} from {low} to {high}, where {where}."
        )
    # Enough digits to tell the two ends apart.
    digits = int(np.clip(np.log10(np.abs(y).max() / (np.ptp(y) or 1)) + 3, 3, 8)) if y.any() else 3
    words = (
        f"As {name} goes from {low} to {high}, where {where}, the {what} "
        f"goes from {amount(fit, y[0], digits)} to {amount(fit, y[-1], digits)} on average."
    )
    excess = np.maximum(y - max(y[0], y[-1]), min(y[0], y[-1]) - y) * (beyond > 0)
    if has_extreme and excess.max() > _STRAIGHT * np.ptp(y):
        k = span.low + int(excess.argmax())
        extreme = "highest" if means[k] > y[0] else "lowest"
        words += f" It is {extreme} near {_near(span, k)}, at {amount(fit, means[k], digits)}."
    return words


def _near(span: Span, k: int) -> str:
    if span.variable.is_date or not span.x[k] % 1:
        return values_of(span)[k]
    return brief(round(float(span.x[k]), 2 - math.floor(math.log10(np.ptp(span.x)))), 10)


def _adds(change: float, what: str) -> str:
    verb, preposition = ("adds", "to") if change > 0 else ("subtracts", "from")
    words = f"{verb} about {rounded(abs(change), 2)}"
    return f"{words} {preposition} the {what}" if what else words


def of_pair(fit: Fit, pair: Driver) -> str:
    """A sentence on one change in the first variable, where the second makes it most and least."""
    (first, second), entry = pair.spans, chief_entry(fit, pair)
    means, start, end = pair.means[..., entry], first.low, first.high
    if first.variable.levels:
        end = int(np.ptp(means - means[0], axis=1).argmax())
    changes = means[end] - means[start]
    along, lines = (
        [repr(value) if span.variable.levels else value for value in values_of(span)]
        for span in pair.spans
    )
    parts = [
        f"{'-' if changes[k] < 0 else '+'}{amount(fit, abs(changes[k]), 2, is_change=True)} where "
        f"{second.variable.name} is {lines[k]}"
        for k in dict.fromkeys((int(changes.argmax()), int(changes.argmin())))
    ]
    return (
        f"Taking {first.variable.name} from {along[start]} to {along[end]} changes the "
        f"{'' if is_share(fit) else 'predicted '}{quantity(fit, entry)} by {joined(parts)}."
    )
