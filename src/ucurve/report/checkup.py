"""A check on new rows as words, a table and JSON."""

from typing import Any

import polars as pl

from ucurve.assess.monitoring import Checkup, NewScore
from ucurve.errors import count
from ucurve.report import classification, duel, phrases, plain
from ucurve.report.drift import drift_table
from ucurve.report.text import Summary, frame, number, paragraph, sections


def verdict(checkup: Checkup) -> list[str]:
    words = [] if checkup.score is None else _of_score(checkup, checkup.score)
    words += duel.verdict(checkup.against, checkup.loss) if checkup.against else []
    if checkup.shifts is not None:
        rows = count(checkup.rows, "row")
        differ = f"The {rows} have drifted" if checkup.drifted else f"The {rows} show no drift"
        words.append(f"{differ} from the training rows.")
    return words or ["Neither the error nor drift could be checked."]


def _of_score(checkup: Checkup, score: NewScore) -> list[str]:
    estimate, expected, loss, fit = score.estimate, checkup.expected, checkup.loss, checkup.fit
    words = (
        f"On {count(score.rows, 'new row')}, the model's {phrases.measure(loss)} "
        f"is {phrases.in_units(estimate.error, loss)}{phrases.interval(estimate, loss)}."
    )
    if expected is not None:
        standing = "in line with"
        if estimate.low > expected.high or estimate.high < expected.low:
            standing = "worse than" if estimate.error > expected.error else "better than"
        words += (
            f" That is {standing} the {phrases.in_units(expected.error, loss)} that was expected"
            f"{phrases.interval(expected, loss)}."
        )
    if score.below is not None:
        return [words, f"{fit.recipe.target} is at or below the prediction in {score.below:.1%}."]
    if score.means is not None:
        predicted, actual = map(number, score.means)
        means = f"The mean prediction is {predicted}, and the mean {fit.recipe.target} is {actual}."
        return [words, means]
    return [words, *classification.decision(score.classified, fit.design.classes)]


def calibration(checkup: Checkup, score: NewScore) -> pl.DataFrame:
    if score.classified is not None:
        return classification.calibration(score.classified)
    tenths = pl.DataFrame(score.calibration, ["rows", "predicted", "observed"], orient="row")
    return tenths.cast({"rows": pl.Int64})


def drift(checkup: Checkup) -> pl.DataFrame | None:
    return None if checkup.shifts is None else drift_table(checkup.shifts, checkup.drifted)


def to_text(checkup: Checkup) -> Summary:
    parts, score = ["\n".join(map(paragraph, verdict(checkup)))], checkup.score
    if score is not None and score.classified is not None:
        parts += classification.to_text(score.classified, None, "new rows")
    if (
        score is not None
        and len(checkup.fit.design.response.shown.entries) == 1
        and not checkup.against
    ):
        parts.append(frame(calibration(checkup, score).drop("class", strict=False), 10, ""))
    parts += duel.to_text(checkup.against) if checkup.against else []
    if checkup.drifted and (table := drift(checkup)) is not None:
        parts.append(frame(table.filter("drifted").drop("drifted", "p"), 20, "its drift table"))
    return sections(parts)


def to_dict(checkup: Checkup) -> dict[str, Any]:
    score, expected, table = checkup.score, checkup.expected, drift(checkup)
    classified = None
    if score is not None and score.classified is not None:
        classified = classification.to_dict(score.classified, None)
    record = {
        "target": checkup.fit.recipe.target,
        "method": checkup.fit.method.label,
        "loss": checkup.loss,
        "rows": checkup.rows,
        "scored": score.rows if score else 0,
        "error": score and score.estimate.error,
        "interval": score and [score.estimate.low, score.estimate.high],
        "expected": expected and expected.error,
        "calibration": score and calibration(checkup, score).to_dicts(),
        "classification": classified,
        **({} if score is None or score.below is None else {"below": score.below}),
        "against": checkup.against and duel.to_dict(checkup.against),
        "drift": None if table is None else table.to_dicts(),
        "warnings": plain.of_notes(checkup.notes),
    }
    return plain.finite(record)
