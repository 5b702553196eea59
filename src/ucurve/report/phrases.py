"""The plain words in which every report speaks of a result."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ucurve.assess.records import Entry, Estimate, Fit, Ranking, Validation
from ucurve.errors import count
from ucurve.models.page import Line, page_of
from ucurve.models.sums import SumOfTerms
from ucurve.models.tariff import tariff_of
from ucurve.report.text import brief, number

_EDITS = 20
_RULES = {
    "min": "the least cross-validated error",
    "1se": "the one-standard-error rule",
    "loocv": "the least leave-one-out error",
    "gcv": "generalised cross-validation",
    "cp": "Mallows' Cp",
    "aic": "AIC",
    "bic": "BIC",
    "adj_r2": "adjusted R²",
}
_LOSSES = {
    "squared": "mean squared error",
    "absolute": "mean absolute error",
    "deviance": "mean deviance",
    "pinball": "mean pinball loss",
    "log": "log loss",
    "brier": "Brier score",
    "misclassification": "misclassification rate",
    "cost": "mean cost",
}
_MEANINGS = {
    "squared": (
        "RMSE is the root of the mean squared error: a typical error, in which large misses "
        "count for more."
    ),
    "deviance": (
        "Deviance measures misfit in the way that suits this kind of target. Lower is better."
    ),
    "pinball": (
        "The pinball loss weighs misses above and below so that the true quantile does best. Lower "
        "is better."
    ),
    "log": "Log loss scores probabilities: 0 is perfect, and a confident mistake costs most.",
    "brier": "The Brier score is the mean squared error of the probabilities. Lower is better.",
}


def meaning(loss: str) -> list[str]:
    return [_MEANINGS[loss]] if loss in _MEANINGS else []


def as_shown(error: float, loss: str) -> float:
    """An error as a reader thinks of it: the root of a squared one."""
    return math.sqrt(max(error, 0)) if loss == "squared" and not math.isnan(error) else error


def loss_name(loss: str) -> str:
    return _LOSSES.get(loss, "mean loss")


def scheme(validation: Validation) -> str:
    """How rows were held out, as in "estimated by ..."."""
    folds, repeats = validation.folds, validation.repeats
    words = {
        "k-fold": f"{folds}-fold cross-validation",
        "loo": f"leave-one-{'group-' if validation.grouped else ''}out cross-validation",
        "holdout": "a validation set",
        "time": f"{count(folds, 'fold')} forward in time",
        "given": f"the {count(folds, 'given split')}",
    }.get(validation.scheme, "no cross-validation")
    if validation.grouped and validation.scheme in ("k-fold", "holdout"):
        words += " by group"
    return f"{words}, repeated {repeats} times" if repeats > 1 else words


def setting(fit: Fit) -> str:
    """The knob, as in "λ = 0.25"."""
    return "" if fit.method.knob is None else f"{fit.method.knob.symbol} = {brief(fit.knob)}"


def family(fit: Fit) -> list[str]:
    """A sentence on the family and any offset, if there is either."""
    label, offset = fit.design.response.shown.label, fit.design.offset
    parts = [*([f"the family is {label}"] if label else []), *(offset.describe() if offset else [])]
    if effects := [
        f"{f.name} ({len(f.levels):,})"
        for f in map(fit.design.features.__getitem__, fit.design.absorbed)
    ]:
        parts.append(f"there are fixed effects for {' and '.join(effects)}")
    text = ", and ".join(parts)
    return [f"{text[0].upper()}{text[1:]}."] if parts else []


def flexibility(fit: Fit) -> str:
    """The knob and the degrees of freedom, as in "with k = 5 (52.6 degrees of freedom)"."""
    if math.isnan(fit.point["df"]):
        return f"with {setting(fit) or 'its own settings'}"
    if page_of(fit.model):
        return f"with {count(len(lines_of(fit)), 'line')}"
    one, many = fit.method.df_unit
    size = f"{brief(fit.point['df'], 3)} {one if fit.point['df'] == 1 else many}"
    if fit.method.knob is None or (fit.method.knob.symbol == "df" and not fit.method.knob.whole):
        return f"with {size}"
    return f"with {setting(fit)} ({size})"


def choice(fit: Fit) -> str:
    if fit.method.knob is None or fit.select not in _RULES:
        return ""
    values = count(len(fit.curve), "value")
    return f"{fit.method.knob.symbol} was chosen from {values} by {_RULES[fit.select]}."


def why_untested(fit: Fit) -> str:
    """Why a model has no standard errors or p-values."""
    if not fit.method.untestable and fit.point["df"] >= fit.rows:
        return "it fits every row exactly, which leaves nothing to measure the noise by"
    return fit.method.untestable or f"a {fit.method.kind} model has no coefficients"


def in_units(error: float, loss: str) -> str:
    return number(as_shown(error, loss))


def measure(loss: str) -> str:
    return "RMSE" if loss == "squared" else loss_name(loss)


def explained(error: float, baseline: float) -> float:
    """The share of the baseline's error that a model removes: R², under squared error."""
    return 1 - error / baseline if baseline > 0 and error >= 0 else math.nan


def against_baseline(error: float, baseline: float, fit: Fit) -> str:
    loss, guess = fit.loss, f"Always predicting {fit.design.response.shown.baseline}"
    guess = "Ignoring the predictors" if fit.design.offset else guess
    is_r2 = loss == "squared" and not fit.season
    if fit.season:
        moment = "time" if fit.season == "day" else "day"
        guess = f"Predicting the same {moment} of the last {fit.season}"
    text = f"{guess} gives {in_units(baseline, loss)}"
    share = explained(error, baseline)
    if error >= baseline:
        r2 = f" (R² = {share:.2f})" if is_r2 else ""
        return f"{text}, so the predictors did not help{r2}."
    if math.isnan(share):
        return f"{text}."
    if is_r2:
        return f"{text}, so R² is {share:.{2 if share < 0.99 else 4}f}."
    share = explained(as_shown(error, loss), as_shown(baseline, loss))
    return f"{text}, so the model removes {share:.0%} of that."


def verdict(ranking: Ranking) -> list[str]:
    """Sentences on who won, what error to expect, and how that compares with the baseline."""
    winner, estimate = ranking.winner, ranking.estimate
    loss, target = winner.fit.loss, winner.fit.recipe.target
    units = f" in the units of {target}" if loss in ("squared", "absolute") else ""
    opening = f"{winner.label} predicts {target} best, {flexibility(winner.fit)}."
    if not ranking.beats_baseline:
        opening = (
            f"No method is clearly better at predicting {target} than ignoring the predictors. "
            f"{winner.label} comes first, {flexibility(winner.fit)}."
        )
    return [
        opening,
        *family(winner.fit),
        f"On new rows, expect {'an' if loss == 'squared' else 'a'} {measure(loss)} of "
        f"{in_units(estimate.error, loss)}{units}{interval(estimate, loss)}.",
        against_baseline(estimate.error, ranking.baseline.error, winner.fit),
        *meaning(loss),
        *_ties(ranking),
        *([] if page_comes_first(ranking) else price_of_page(ranking)),
    ]


def lines_of(fit: Fit) -> Sequence[Line]:
    return page.lines if (page := page_of(fit.model)) else ()


def page_comes_first(ranking: Ranking) -> bool:
    """Whether the page is as good as the winner, and that is better than guessing."""
    return ranking.beats_baseline and ranking.page is not None and ranking.page.is_tied


def page_excess(ranking: Ranking, page: Entry) -> list[float]:
    """The share by which the page's error, as shown, is above the winner's; and its interval."""
    error, excess, loss = ranking.estimate.error, page.excess, page.fit.loss
    ends = (as_shown(error + more, loss) for more in (excess.error, excess.low, excess.high))
    return [end / as_shown(error, loss) - 1 if error > 0 else math.nan for end in ends]


def price_of_page(ranking: Ranking) -> list[str]:
    """A sentence on how the page's error compares with the winner's."""
    if (page := ranking.page) is None:
        return []
    size, loss = f"page of {count(len(lines_of(page.fit)), 'line')}", page.fit.loss
    if page is ranking.winner:
        return [f"The winner is a {size}."]
    name, (more, *ends) = measure(loss), page_excess(ranking, page)
    if not abs(more) < 1:  # Percentages say little of a winner with next to no error.
        amount = f"of {in_units(page.estimate.error, loss)}{interval(page.estimate, loss)}"
    else:
        digits = int(max(map(abs, ends)) < 0.02)
        low, high = sorted(round(100 * (end if more >= 0 else -end), digits) + 0 for end in ends)
        within = "" if math.isnan(low) else f" (95% interval {low:,g}% to {high:,g}%)"
        side = "higher" if more >= 0 else "lower"
        amount = f"{abs(more):.{int(digits or abs(more) < 0.01)}%} {side} than the winner's{within}"
    has = f"has {'an' if loss == 'squared' else 'a'} {name} {amount}"
    if not page.is_tied:
        return [f"A {size} {has}."]
    how = (
        "better than the winner"
        if page.excess.high < 0
        else "as well as the winner, as far as the data can tell"
    )
    return [f"A {size} predicts {how}. It {has}."]


def leaks(fit: Fit) -> list[str]:
    return [f"BEWARE: {note}" for note in fit.notes if note.code == "leak"]


def label(ranking: Ranking, entry: Entry) -> str:
    """An entry's label, and how many more methods gave its model."""
    twins = sum(other.same_as == entry.label for other in ranking.entries)
    return f"{entry.label} +{twins}" if twins else entry.label


def standing(ranking: Ranking, entry: Entry) -> str:
    mark = "winner" if entry is ranking.winner else "tied" if entry.is_tied else ""
    return f"{mark}, simplest" if entry is ranking.simplest and _ties(ranking) else mark


def _ties(ranking: Ranking) -> list[str]:
    if not (tied := sum(entry.is_tied for entry in ranking.distinct[1:])):
        return []
    simplest = ranking.simplest
    which = "none that is near it is simpler"
    if simplest is not ranking.winner:
        which = f"the simplest is {simplest.label}, {flexibility(simplest.fit)}"
    return [f"The data can't tell it from {count(tied, 'other model')}; {which}."]


def skipped(ranking: Ranking) -> list[str]:
    """A sentence for each reason that methods have no row on the leaderboard."""
    dear = "Too much work for the budget. Name one in methods=, or raise budget=."
    by_reason: dict[str, list[str]] = {}
    for method in (method for method in ranking.skipped if not method.is_stopped):
        by_reason.setdefault(dear if method.over_budget else method.reason, []).append(method.label)
    lines = [
        f"The same model as {first.label}: {', '.join(twins)}."
        for first in ranking.distinct
        if (twins := [entry.label for entry in ranking.entries if entry.same_as == first.label])
    ]
    lines += [f"Skipped {', '.join(labels)}: {reason}" for reason, labels in by_reason.items()]
    if stopped := [method.label for method in ranking.skipped if method.is_stopped]:
        lines.append(
            f"Stopped {', '.join(stopped)} early: Behind a finished method on the first folds. "
            "race=False runs every method to the end."
        )
    return lines


def interval(estimate: Estimate, loss: str) -> str:
    if math.isnan(estimate.low):
        return ""
    return f" (95% interval {in_units(estimate.low, loss)} to {in_units(estimate.high, loss)})"


def legend(ranking: Ranking) -> str:
    """The legend of the leaderboard's figures."""
    fit = ranking.winner.fit
    nesting = f" It comes from {ranking.splits} folds." if fit.validation.scheme == "loo" else ""
    return (
        f"Errors are the {measure(fit.loss)} on {count(fit.rows, 'row')}, by "
        f"{scheme(fit.validation)}. The knob sets how flexible a method is, and df (degrees of "
        "freedom) is about how many numbers it learns. cv is the error that chose the knob and the "
        "winner, which flatters them. error chooses the knob again without the rows that test it, "
        f"and has the 95% interval low to high.{nesting} The baseline ignores the predictors."
        f"{_passes(fit)}"
    )


def _passes(fit: Fit) -> str:
    if fit.passes is None:
        return ""
    return f" The run made {fit.passes} {'pass' if fit.passes == 1 else 'passes'} over the files."


def fitted(fit: Fit) -> list[str]:
    """Sentences on what a model is, and how well it does."""
    heading = f"{fit.method.label} model of {fit.recipe.target}, {flexibility(fit)}"
    if not fit.method.is_fitted:
        return [" ".join([f"{heading}.", *family(fit) * bool(fit.rows)]), *of_tariff(fit)]
    heading += f", fitted on {count(fit.rows, 'row')}.{_passes(fit)}"
    words = " ".join([heading, *family(fit), choice(fit)])
    return [words.strip(), " ".join([_accuracy(fit), *meaning(fit.loss)]).strip()]


def of_tariff(fit: Fit) -> list[str]:
    """Sentences on where a model that was not fitted came from, and what is known of its error."""
    unknown = "Its error is not known; evaluate it on new rows."
    if (tariff := tariff_of(fit.model)) is None:
        return [unknown]
    if edits := tariff.edits:
        more = f"; and {len(edits) - _EDITS:,} more" * (len(edits) > _EDITS)
        listed = f"It has {count(len(edits), 'edit')}: {'; '.join(edits[:_EDITS])}{more}."
        return [f"{tariff.origin} {listed}", unknown]
    if not tariff.cost:
        return [f"{tariff.origin} {unknown}"]
    change, low, high = (f"{100 * share:+.2g}%" for share in tariff.cost)
    cost = f"On held-out rows, bands change the {loss_name(fit.loss)} by {change}"
    return [f"{tariff.origin} {cost} (95% interval {low} to {high}).", _accuracy(fit)]


def _accuracy(fit: Fit) -> str:
    name = measure(fit.loss)
    text = ""
    if math.isfinite(fit.cv):
        text = f"Its {name} by {scheme(fit.validation)} is {in_units(fit.cv, fit.loss)}. "
        text += f"{against_baseline(fit.cv, fit.baseline, fit)} "
        if fit.select != "given":
            text += "Choosing the knob flatters this a little; compare allows for that. "
    if math.isfinite(train := fit.point["train"]):
        text += f"On its own rows the {name} is {in_units(train, fit.loss)}."
    return text.strip()


def leaf(node: Mapping[str, Any], fit: Fit, shorten: Callable[[str], str] = str) -> str:
    """A tree's prediction at a node."""
    shown = fit.design.response.shown
    return shown.leaf(node, lambda x: shorten(x) if isinstance(x, str) else number(x))


def scale_of_sum(fit: Fit, label: str | None = None) -> str:
    """The name of what a row's contributions add up to, for the class with any ``label``."""
    link = fit.model.link if isinstance(fit.model, SumOfTerms) else None
    return fit.design.response.shown.sum_name(fit.recipe.target, link, label)
