"""Several models' coefficients in one table, as text, HTML or LaTeX."""

import math
import re
from collections.abc import Mapping

from ucurve.assess.records import Fit
from ucurve.data.encoding.design import INTERCEPT
from ucurve.errors import AbsentError
from ucurve.report import tables, text
from ucurve.report.inference import STARS, kind_of_errors

_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "²": r"\textsuperscript{2}",
}
_FIGURES = {"r2": "R²", "adj_r2": "Adjusted R²", "deviance": "Deviance", "aic": "AIC"}
_BETWEEN_FACTORS = re.compile(r":(?![^[(]*[])])")
_STARS = STARS[:3]
_NOTE = "Standard errors are in parentheses. " + ", ".join(f"{s} p < {p}" for p, s in _STARS[::-1])


class CoefficientTable:
    """The coefficients of several models, from :func:`ucurve.table`. ``print`` shows it as text."""

    def __init__(self, fits: Mapping[str, Fit], digits: int) -> None:
        spellings: dict[tuple[str, ...], str] = {}
        columns = [_coefficients(fit, digits, spellings) for fit in fits.values()]
        terms = sorted(dict.fromkeys(t for column in columns for t in column), key=INTERCEPT.__eq__)
        self._header, self._body = ["", *fits], []
        for term in terms:
            cells = (column.get(term, ("", "")) for column in columns)
            estimates, errors = zip(*cells, strict=True)
            self._body += [[term, *estimates], *([["", *errors]] if any(errors) else [])]
        footers = [_footer(fit, digits) for fit in fits.values()]
        names = dict.fromkeys(name for footer in footers for name in footer)
        self._footer = [[name, *(footer.get(name, "") for footer in footers)] for name in names]

    def to_html(self) -> str:
        """The table as an HTML ``<table>`` element."""
        from ucurve.report.layout import template  # Matplotlib is slow to import.

        page, parts = template("coefficients.html"), (self._body, self._footer)
        return str(page.render(header=self._header, parts=parts, note=_NOTE))

    def to_latex(self) -> str:
        """The table as a LaTeX ``tabular`` environment, which needs no package."""

        def row(cells: list[str]) -> str:
            # The braces keep a first [ or * from being read as an argument of the line break.
            return "{}" + " & ".join(map(_latex, cells)) + r" \\"

        lines = [rf"\begin{{tabular}}{{l{'c' * (len(self._header) - 1)}}}", r"\hline"]
        for part in ([self._header], self._body, self._footer):
            lines += [*map(row, part), r"\hline"]
        note = rf"\multicolumn{{{len(self._header)}}}{{l}}{{\footnotesize {_latex(_NOTE)}}}"
        return "\n".join([*lines, note, r"\end{tabular}"])

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        rows = [*self._body, [""] * len(self._header), *self._footer]
        return f"{text.table(self._header, rows)}\n{_NOTE}"


def _coefficients(
    fit: Fit, digits: int, spellings: dict[tuple[str, ...], str]
) -> dict[str, tuple[str, str]]:
    """Each term's estimate with its stars, and its standard error.

    An interaction goes by the first of its ``spellings``, whatever the order of its factors.
    """
    if (table := tables.findings(fit).get("coefficients")) is None:
        raise AbsentError(f"A {fit.method.label} model has no coefficients to put in a table.")
    cells = {}
    for row in table.iter_rows(named=True):
        if (term := row["term"]) not in fit.recipe.predictors:
            term = spellings.setdefault(tuple(sorted(_BETWEEN_FACTORS.split(term))), term)
        term = f"{row['class']}: {term}" if "class" in row else term
        stars = next((s for bar, s in _STARS if row.get("p") is not None and row["p"] < bar), "")
        estimate = "dropped" if row["estimate"] is None else text.number(row["estimate"], digits)
        error = "" if row.get("se") is None else f"({text.number(row['se'], digits)})"
        cells[term] = estimate + stars, error
    return cells


def _footer(fit: Fit, digits: int) -> dict[str, str]:
    statistics = fit.model.statistics()
    footer = {"Target": fit.recipe.target, "Rows": f"{fit.rows:,}"}
    footer["Standard errors" if statistics else "Method"] = (
        kind_of_errors(fit) if statistics else fit.method.label
    )
    figures = ((name, statistics.get(key, math.nan)) for key, name in _FIGURES.items())
    return footer | {name: text.number(x, digits) for name, x in figures if math.isfinite(x)}


def _latex(cell: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in text.clean(cell))
