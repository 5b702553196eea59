"""A linear model's coefficients and tests as text."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from ucurve.assess.records import Fit
from ucurve.errors import count, listing
from ucurve.models.inference import RobustErrors
from ucurve.models.linear import regression_of
from ucurve.report import phrases, tables
from ucurve.report.text import Figure, clean, frame, number, paragraph, table

_MOST_ROWS, _ENOUGH_CLUSTERS = 60, 30
_DOUBT = 0.05
STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))


def p_value(p: float | None) -> Figure:
    if p is None or math.isnan(p):
        return Figure("")
    return Figure("<2e-16" if p < 2e-16 else f"{p:.1e}" if p < 1e-4 else f"{p:.4f}")


def coefficient_sections(fit: Fit, coefficients: pl.DataFrame) -> list[str]:
    if "se" in coefficients:
        tests = table(*test_rows(fit, coefficients))
        key = "p is below: *** 0.001, ** 0.01, * 0.05, . 0.1"
        figures = fit.model.statistics()
        overall = (
            _overall if "rss" in figures else _deviances if "deviance" in figures else _pinball
        )(fit)
        return [f"{tests}\n{key}", overall, paragraph(about_errors(fit))]
    zero = coefficients["estimate"].eq_missing(0)
    others = f"\n{count(int(zero.sum()), 'other coefficient')}: 0." if zero.any() else ""
    return [
        frame(coefficients.filter(~zero), _MOST_ROWS, "model.coefficients") + others,
        paragraph(f"There are no p-values: {phrases.why_untested(fit)}."),
    ]


def test_rows(fit: Fit, coefficients: pl.DataFrame) -> tuple[list[str], list[tuple[object, ...]]]:
    """The header and the cells of a table of tests."""
    names = coefficients.columns
    first, ratios = names[: names.index("estimate")], names[names.index("high") + 1 :]
    last = ratios or ["low", "high"]
    rows: list[tuple[object, ...]] = [
        (
            *(str(row[name]) for name in first),
            Figure("dropped") if row["estimate"] is None else row["estimate"],
            row["se"],
            Figure("" if row["statistic"] is None else f"{row['statistic']:.2f}"),
            p_value(row["p"]),
            next((stars for bar, stars in STARS if row["p"] is not None and row["p"] < bar), ""),
            *(row[name] for name in last),
        )
        for row in coefficients.iter_rows(named=True)
    ]
    model = regression_of(fit.model)
    is_t = model is not None and not np.isinf(model.degrees_of_freedom()).all()
    middle = ["t" if is_t else "z", "p", "", *(name.replace("_", " ") for name in ratios[:1])]
    return [*first, "estimate", "se", *middle, "2.5%", "97.5%"], rows


def _pinball(fit: Fit) -> str:
    s = fit.model.statistics()
    return f"Total pinball loss: {number(s['pinball'])}, pseudo R²: {s['pseudo_r2']:.4f}"


def rating_grids(fit: Fit) -> Iterator[tuple[pl.DataFrame, str]]:
    """Any thresholds, and any test that the odds are proportional, each with its caption."""
    said = tables.findings(fit)
    if "thresholds" in said:
        rule = "The chance of being below a threshold is 1 / (1 + exp(score - threshold))."
        yield said["thresholds"], f"The terms add up to a score. {rule}"
    if (checks := said.get("proportionality")) is not None:
        doubtful = checks[:-1].filter(pl.col("p") < _DOUBT / len(checks))["term"].to_list()
        finding = "No term plainly differs."
        if doubtful:
            finding = f"It plainly differs for {listing(doubtful)}: try the model without an order."
        yield checks, f"These test that a term acts alike at every threshold. {finding}"


def _deviances(fit: Fit) -> str:
    s = fit.model.statistics()
    lines = [
        clean(fit.design.response.shown.reading_guide),
        f"Deviance: {s['deviance']:,.2f} on {s['df_residual']:,} degrees of freedom; null: "
        f"{s['null_deviance']:,.2f}"
        + (f", p {p_value(s['chi2_p'])}" if math.isfinite(s["chi2_p"]) else ""),
    ]
    if "theta" in s:
        lines.append(f"θ: {number(s['theta'])}, so the variance is μ + μ²/θ")
    if "dispersion" in s:
        lines.append(f"Dispersion: {number(s['dispersion'])}, which the standard errors allow for")
    if math.isfinite(s["aic"]):
        lines.append(f"AIC: {s['aic']:,.1f}, BIC: {s['bic']:,.1f}")
    return "\n".join(lines)


def _overall(fit: Fit) -> str:
    s = fit.model.statistics()
    about = "" if fit.design.intercept else " (about zero, as there is no intercept)"
    about = f", within: {s['within_r2']:.4f}" if "within_r2" in s else about
    lines = [
        f"Residual standard error: {number(s['sigma'])} on {s['df_residual']:,} degrees of freedom",
        f"R²: {s['r2']:.4f}, adjusted: {s['adj_r2']:.4f}{about}",
    ]
    if math.isfinite(s["f"]):
        robust = robust_errors(fit)
        spare = (robust.overall if robust and robust.overall else s)["df_residual"]
        lines.append(
            f"F: {number(s['f'])} on {s['f_df']:,} and {round(spare, 1):,.10g} degrees of freedom, "
            f"p {p_value(s['f_p'])}"
        )
    if math.isfinite(s["loglik"]):
        lines.append(
            f"Log-likelihood: {s['loglik']:,.1f}, AIC: {s['aic']:,.1f}, BIC: {s['bic']:,.1f}"
        )
    if s["r2"] > 1 - 1e-15:
        lines.append("The fit is all but exact, so the tests may rest on rounding alone.")
    return "\n".join(lines)


def kind_of_errors(fit: Fit) -> str:
    if (robust := robust_errors(fit)) is None:
        if "pinball" in fit.model.statistics():
            return "from each row's density"
        return "quasi" if getattr(fit.method, "se", "") == "quasi" else "classical"
    if robust.se == "serial":
        return f"clustered in {count(robust.clusters, 'period')} (CR2)"
    if robust.clusters:
        if len(robust.ways) > 1:
            return f"clustered two ways, in {robust.ways[0]:,} and {robust.ways[1]:,} groups"
        return f"clustered in {count(robust.clusters, 'group')}{' (CR2)' * (robust.se == 'cr2')}"
    return robust.se.upper()


def about_errors(fit: Fit) -> str:
    """Which standard errors the tests use, and why."""
    robust, words = robust_errors(fit), f"Standard errors are {kind_of_errors(fit)}"
    if robust is None:
        is_chosen = getattr(fit.method, "se", "") == "auto" and words.endswith("classical")
        return f"{words}{', as nothing in the data speaks against them' * is_chosen}."
    words += f", because {robust.reason}." if robust.reason else "."
    if robust.se == "cluster" and robust.clusters < _ENOUGH_CLUSTERS:
        words += " From so few they can be far too small."
    coefficients = fit.model.tables(fit.design)["coefficients"].drop_nulls("estimate")
    if robust.clusters and robust.df is not None and coefficients["se"].has_nulls():
        words += " A coefficient that rests on a single one of them has no test."
    return words


def robust_errors(fit: Fit) -> RobustErrors | None:
    model = regression_of(fit.model)
    return model.inference.robust if model and model.inference else None
