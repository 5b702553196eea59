"""A page as a worksheet, whose formulas are its lines."""

import math
from typing import Any

import numpy as np

from ucurve.assess.records import Fit
from ucurve.data.bases.bins import Gaps
from ucurve.data.bases.lines import Hinge, LevelSet, Threshold
from ucurve.data.encoding.design import Factor
from ucurve.data.encoding.features import MISSING
from ucurve.errors import AbsentError
from ucurve.explain.wording import BASE, sum_names, words_of
from ucurve.export.inputs import DAYS_TO_1970, InputCells
from ucurve.models.covariates import Covariate, CovariateRows
from ucurve.models.page import Page, product
from ucurve.numerics.arrays import Floats
from ucurve.responses.links import CappedLog, Identity, Log


def write_page(book: Any, sheet: Any, fit: Fit, page: Page) -> None:
    """Write the results, the inputs and the lines, from the top down."""
    design, bold, is_log = fit.design, book.add_format({"bold": True}), isinstance(page.link, Log)
    if design.response.has_thresholds:
        raise AbsentError("A rating's page has no workbook.", hint="Print it, or export it as SQL.")
    sheet.set_column(0, 0, 70)
    sheet.set_column(1, 3, 16, book.add_format({"align": "right"}))
    sheet.write(0, 0, f"The {fit.method.label} model of {fit.recipe.target}", bold)
    sheet.write(1, 0, "Change the yellow cells. The formulas give the model's own predictions.")
    inputs = InputCells(book, sheet, 4 + len(page.start), fit)
    cells, values = dict[Covariate, str](), dict[int | Covariate, Floats]()
    for factor in (factor for line in page.lines for factor in line.factors):
        feature = (covariate := Covariate.of(factor)).describe(design)
        x = float(np.argmax(feature.shares)) if feature.levels else factor.fill or 0.0
        inputs.add(feature.name, x, feature.levels, is_date=feature.is_date)
        cells[covariate], x = inputs[feature.name]
        values[covariate] = np.array([x])
    row, offset = inputs.row, "0"
    if design.offset is not None:
        name, is_exposure = (
            " and ".join(design.offset.describe()).capitalize(),
            design.offset.is_exposure,
        )
        inputs.add(name, float(is_exposure))
        row, offset = inputs.row, f"LN({inputs[name][0]})" if is_exposure else inputs[name][0]

    rows, totals = CovariateRows.of(values, design), []
    eta = page.intercepts + page.slopes @ np.array(
        [product(line.factors, rows)[0] for line in page.lines]
    )
    for k, name in enumerate(sum_names(page, design, fit.recipe.target)):
        sheet.write_row(
            row := row + 2, 0, [name, "Percent" if is_log else "Points", "Times", "Gives"], bold
        )
        sheet.write_row(row := row + 1, 0, [BASE, page.start[k]])
        sheet.write_formula(row, 3, f"=B{row + 1}", None, page.start[k])
        first = row + 1
        for line in (line for line in page.lines if line.predictor == k):
            sheet.write_row(row := row + 1, 0, [words_of(line, design), line.points])
            times, at = product(line.factors, rows)[0].item(), row + 1
            factors = (_factor(f, cells[Covariate.of(f)], fit) for f in line.factors)
            sheet.write_formula(row, 2, f"=1*{'*'.join(factors)}", None, times)
            if is_log:
                sheet.write_formula(
                    row, 3, f"=(1+B{at}/100)^C{at}", None, (1 + line.points / 100) ** times
                )
            else:
                sheet.write_formula(row, 3, f"=B{at}*C{at}", None, line.points * times)
        totals.append(f"{'PRODUCT' if is_log else 'SUM'}(D{first}:D{row + 1})")
    predicted = design.response.floored(page.link.predict(eta[None])).ravel()
    for k, output in enumerate(page.link.outputs):
        entry = design.response.shown.entries[output]
        sheet.write(3 + k, 0, f"Probability of {entry}" if entry else "Prediction", bold)
        sheet.write_formula(
            3 + k, 1, f"={_result(page, fit, totals, k, offset)}", bold, predicted[output]
        )


def _factor(factor: Factor, cell: str, fit: Fit) -> str:
    basis, feature = factor.basis, Covariate.of(factor).describe(fit.design)
    if isinstance(basis, Gaps):
        return f'({cell}{"<>" if basis.is_known else "="}"")'
    if isinstance(basis, LevelSet):
        gap = MISSING if factor.fill is None else feature.levels[int(factor.fill)]
        label = f'IF({cell}="",{_quoted(gap)},{cell})'
        among = ",".join(f"EXACT({label},{_quoted(feature.levels[k])})" for k in basis.levels)
        return f"OR({among})" if basis.is_among else f"NOT(OR({among}))"
    # Text gives an error, where a comparison would take it for a large number.
    x = f'IF({cell}="",{factor.fill!r},{cell}-{DAYS_TO_1970 * feature.is_date})'
    if isinstance(basis, Threshold):
        return f"({x}{'>' if basis.is_above else '<='}{basis.cut!r})"
    assert isinstance(basis, Hinge)
    return f"ABS(MEDIAN({x},{basis.knot!r},{basis.end!r})-({basis.knot!r}))/{basis.unit!r}"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _result(page: Page, fit: Fit, totals: list[str], k: int, offset: str) -> str:
    link, total = page.link, totals[k]
    if isinstance(link, Identity):
        is_floored = getattr(fit.design.response, "is_floored", False)
        return f"MAX(0,{total}+{offset})" if is_floored else f"{total}+{offset}"
    if isinstance(link, Log):
        total = f"MIN({total},{math.exp(link.ceiling)!r})" if isinstance(link, CappedLog) else total
        return f"{total}*EXP({offset})"
    if len(totals) > 1:
        return f"1/({'+'.join(f'EXP({other}-{total})' for other in totals)})"
    if (scale := page.scale) is not None:
        return (
            f"1/(1+{scale.odds!r}*2^(({total}-({scale.score!r}))/{scale.double!r})*EXP(-{offset}))"
        )
    return f"1/(1+EXP(-{total}-{offset}))"
