"""A linear model's coefficients and tests as text."""

import math

import polars as pl

from ucurve.assess.records import Fit
from ucurve.engines.sandwich import ROBUST
from ucurve.errors import count
from ucurve.models.linear import LinearModel
from ucurve.report import phrases
from ucurve.report.text import Figure, clean, frame, number, paragraph, table

_MOST_ROWS = 60
STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))


def p_value(p: float | None) -> Figure:
    if p is None or math.isnan(p):
        return Figure("")
    return Figure("<2e-16" if p < 2e-16 else f"{p:.1e}" if p < 1e-4 else f"{p:.4f}")


def coefficient_sections(fit: Fit, coefficients: pl.DataFrame) -> list[str]:
    if "se" in coefficients:
        overall = (
            _overall(fit, coefficients) if "rss" in fit.model.statistics() else _deviances(fit)
        )
        return [_tests(fit, coefficients), overall, paragraph(_robust_errors(fit, coefficients))]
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
    is_t = fit.model.statistics().keys() & {"sigma", "dispersion"}
    middle = ["t" if is_t else "z", "p", "", *(name.replace("_", " ") for name in ratios[:1])]
    return [*first, "estimate", "se", *middle, "2.5%", "97.5%"], rows


def _tests(fit: Fit, coefficients: pl.DataFrame) -> str:
    return f"{table(*test_rows(fit, coefficients))}\np is below: *** 0.001, ** 0.01, * 0.05, . 0.1"


def _deviances(fit: Fit) -> str:
    s = fit.model.statistics()
    lines = [
        clean(fit.design.response.reading_guide()),
        f"Deviance: {s['deviance']:,.2f} on {s['df_residual']:,} degrees of freedom; null: "
        f"{s['null_deviance']:,.2f}" + (f", p {p_value(s['chi2_p'])}" if s["chi2_df"] else ""),
    ]
    if "dispersion" in s:
        lines.append(f"Dispersion: {number(s['dispersion'])}, which the standard errors allow for")
    if math.isfinite(s["aic"]):
        lines.append(f"AIC: {s['aic']:,.1f}, BIC: {s['bic']:,.1f}")
    return "\n".join(lines)


def _overall(fit: Fit, coefficients: pl.DataFrame) -> str:
    s = fit.model.statistics()
    about = "" if fit.design.intercept else " (about zero, as there is no intercept)"
    lines = [
        f"Residual standard error: {number(s['sigma'])} on {s['df_residual']:,} degrees of freedom",
        f"R²: {s['r2']:.4f}, adjusted: {s['adj_r2']:.4f}{about}",
    ]
    if math.isfinite(s["f"]):
        lines.append(
            f"F: {number(s['f'])} on {s['f_df']:,} and {s['df_residual']:,} degrees of freedom, "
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
    se = str(getattr(fit.method, "se", "classical"))
    if se == "cluster" and isinstance(fit.model, LinearModel) and fit.model.inference:
        return f"clustered in {count(fit.model.inference.clusters, 'group')}"
    return se.upper() if se in ROBUST else se


def _robust_errors(fit: Fit, coefficients: pl.DataFrame) -> str:
    if getattr(fit.method, "se", "") not in ROBUST:
        return ""
    if coefficients["se"].is_null().all():
        return "HC3 standard errors are undefined, since a row has leverage 1."
    return (
        f"Standard errors are {kind_of_errors(fit)}. The test of the whole model does not allow "
        "for that; those of model.anova() do."
    )
