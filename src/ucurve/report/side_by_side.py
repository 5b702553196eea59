"""Several models' coefficients in one table, as text, HTML or LaTeX."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from ucurve.assess.records import Fit
from ucurve.data.encoding.design import INTERCEPT
from ucurve.errors import AbsentError, InputError, suggest
from ucurve.report import tables, text
from ucurve.report.inference import STARS, kind_of_errors, robust_errors

_LATEX = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "θ": r"$\theta$",
    "²": r"\textsuperscript{2}",
}
_FIGURES = {
    "r2": "R²",
    "adj_r2": "Adjusted R²",
    "within_r2": "Within R²",
    "pseudo_r2": "Pseudo R²",
    "theta": "θ",
    "deviance": "Deviance",
    "aic": "AIC",
}
_FOOTER = (
    "Target",
    "Rows",
    "Method",
    "Standard errors",
    "Clustered by",
    "Clusters",
    *_FIGURES.values(),
)
_BETWEEN_FACTORS = re.compile(r":(?![^[(]*[])])")
_LEVEL = re.compile(r"\[.*?\](?=:|$)|(?<=\))(?:\d+|[(\[][^:]*)(?=:|$)")
_STARS = STARS[:3]
_NOTE = "Standard errors are in parentheses. " + ", ".join(f"{s} p < {p}" for p, s in _STARS[::-1])


class CoefficientTable:
    """The coefficients of several models, from :func:`ucurve.table`. ``print`` shows it as text."""

    def __init__(
        self,
        fits: Mapping[str, Fit],
        digits: int,
        keep: Sequence[str] = (),
        omit: Sequence[str] = (),
    ) -> None:
        spellings: dict[tuple[str, ...], str] = {}
        columns = [_coefficients(fit, digits, spellings) for fit in fits.values()]
        terms = sorted(dict.fromkeys(t for column in columns for t in column), key=INTERCEPT.__eq__)
        omitted = _named(omit, terms, fits.values())
        terms = [t for t in _named(keep, terms, fits.values()) or terms if t not in omitted]
        self._header, self._body = ["", *fits], []
        for term in terms:
            cells = (column.get(term, ("", "")) for column in columns)
            estimates, errors = zip(*cells, strict=True)
            self._body += [[term, *estimates], *([["", *errors]] if any(errors) else [])]
        footers = [_footer(fit, digits) for fit in fits.values()]
        effects = dict.fromkeys(name for fit in fits.values() for name in fit.design.fixed_effects)
        self._footer = [
            [
                f"{name} fixed effects",
                *("Yes" if name in f.design.fixed_effects else "No" for f in fits.values()),
            ]
            for name in effects
        ]
        for name in (name for name in _FOOTER if any(name in footer for footer in footers)):
            self._footer.append([name, *(footer.get(name, "") for footer in footers)])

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
        if (term := _plain(row["term"], fit)) not in fit.recipe.predictors:
            term = spellings.setdefault(tuple(sorted(_BETWEEN_FACTORS.split(term))), term)
        term = f"{row['class']}: {term}" if "class" in row else term
        stars = next((s for bar, s in _STARS if row.get("p") is not None and row["p"] < bar), "")
        estimate = "dropped" if row["estimate"] is None else text.number(row["estimate"], digits)
        error = "" if row.get("se") is None else f"({text.number(row['se'], digits)})"
        cells[term] = estimate + stars, error
    return cells


def _plain(label: str, fit: Fit) -> str:
    """A label without the C(...) around any category."""
    for feature in (feature for feature in fit.design.features if feature.levels):
        label = label.replace(feature.name, str(feature.expression or feature.name))
    return label


def _named(names: Sequence[str], labels: Sequence[str], fits: Collection[Fit]) -> list[str]:
    """The labels that some names stand for, in their order. A term stands for all its columns."""

    def spellings(label: str) -> set[str]:
        bare = label.partition(": ")[2] if any(f.design.classes for f in fits) else ""
        whole = {label, bare or label}
        return set(map(_spelling, whole | {_LEVEL.sub("", text) for text in whole}))

    chosen = []
    for name in names:
        wanted = {_spelling(_plain(name, fit)) for fit in fits}
        if not (matches := [label for label in labels if wanted & spellings(label)]):
            raise InputError(f"No model has a coefficient {name!r}.", hint=suggest(name, labels))
        chosen += matches
    return list(dict.fromkeys(chosen))


def _spelling(label: str) -> str:
    return ":".join(sorted(_BETWEEN_FACTORS.split("".join(label.split()))))


def _footer(fit: Fit, digits: int) -> dict[str, str]:
    statistics, robust = fit.model.statistics(), robust_errors(fit)
    rows = (
        int(statistics["rank"] + statistics["df_residual"])
        if fit.design.absorbed and statistics
        else fit.rows
    )
    footer = {"Target": fit.recipe.target, "Rows": f"{rows:,}"}
    if not statistics:
        footer["Method"] = fit.method.label
    elif robust is None or not robust.clusters:
        footer["Standard errors"] = kind_of_errors(fit)
    else:
        by = "period" if robust.se == "serial" else " and ".join(fit.recipe.groups)
        footer["Standard errors"] = f"clustered{' (CR2)' * (robust.se != 'cluster')}"
        footer |= {"Clustered by": by} if by else {}
        footer["Clusters"] = " and ".join(f"{size:,}" for size in robust.ways or [robust.clusters])
    figures = ((name, statistics.get(key, math.nan)) for key, name in _FIGURES.items())
    return footer | {name: text.number(x, digits) for name, x in figures if math.isfinite(x)}


def _latex(cell: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in text.clean(cell))
