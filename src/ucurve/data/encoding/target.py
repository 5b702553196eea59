"""What the target is: a number to estimate, or classes to tell apart."""

from typing import Any

import numpy as np
import polars as pl

from ucurve.data.encoding.classes import learn_classes, with_choices
from ucurve.data.encoding.features import LARGEST, check_cells, check_size
from ucurve.data.encoding.levels import positions_among
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.reading import values
from ucurve.data.reading.missing import is_among
from ucurve.data.reading.spelling import Spelling
from ucurve.data.reading.table import Table
from ucurve.errors import InputError, Note, listing
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.options import TargetOptions
from ucurve.responses.base import Response
from ucurve.responses.binomial import Binomial
from ucurve.responses.classes import Classes
from ucurve.responses.distribution import Distribution
from ucurve.responses.families import Numeric, is_rating, resolve_family
from ucurve.responses.gaussian import Gaussian
from ucurve.responses.ordinal import Ordinal

_FEW_VALUES = 10
_SKEWED = 0.4


class Target:
    """A target column. Text that is given apart from the table is taken as it is."""

    def __init__(self, table: Table, name: str, recipe: Recipe, is_named: bool) -> None:
        self.name, self.task, self.rule = recipe.target, recipe.task, recipe.levels
        self.doubts = None if recipe.target in recipe.verbatim else table.doubts
        self.cells, column = table.present(name), table.cells(name)
        if is_named or self.cells.typed is not None:
            try:
                column = table.column(name, may_be_codes=False)
            except InputError:
                if self.task != "classification":
                    raise
        self.column, self.is_text = column.alias(self.name), values.is_text(column)
        if self.is_text and self.task == "regression":
            hint = "Regression needs numbers; leave out task= to predict classes."
            raise _text_error(self.column, hint)
        self.is_ordered = self.cells.is_ordered or bool(values.declared_levels(self.cells.values))
        self.numbers = np.empty(0) if self.is_text else values.numbers(column)
        self.gaps: Flags = column.is_null().to_numpy() if self.is_text else np.isnan(self.numbers)
        may_hide_class = self.is_text and not table.na_values
        if may_hide_class and is_among(table.given(name).values, ["NA"])[self.gaps].any():
            table.doubts.add("na-target", name, "'NA'")

    def learn(
        self, rows: Ints, w: Floats, options: TargetOptions, *, is_cbind: bool
    ) -> tuple[Floats, Response, list[Note]]:
        """The target of these rows, as numbers or the positions of classes, and its response."""
        name, family = self.name, self._family(options, is_cbind)
        y = few = np.empty(0) if self.is_text else self.numbers[rows]
        check_size(y[:, None], [name], rows)
        if len(np.unique(y[:1000])) <= _FEW_VALUES:
            few = np.unique(y)
        if is_rating(options):
            y, classes = self._rating(rows, options.get("classes"))
            classes = with_choices(classes, options.get("positive"), options.get("costs"))
            return y, Ordinal.of(classes) if len(classes) > 2 else classes, []
        if options.get("classes") is not None:
            raise InputError("classes= is for a rating.", hint='Use family="ordinal".')
        if self._is_classes(family, few, w, is_cbind):
            is_declared = self.rule != "sorted" and values.declared_levels(self.column)
            ranks = self.column.to_physical().gather(rows) if is_declared else None
            y, classes = learn_classes(self._as_given().gather(rows), name, ranks, self.doubts)
            if family is not None and len(classes) > 2:
                raise InputError(
                    f"A binomial target has two classes, and {name!r} has {len(classes)}.",
                    hint="Leave out family=.",
                )
            return y, with_choices(classes, options.get("positive"), options.get("costs")), []
        if options.get("positive") is not None or options.get("costs") is not None:
            raise InputError(
                f"positive= and costs= are for classes, and {name!r} is taken as a number.",
                hint='Add task="classification".' if family is None else "",
            )
        if family is None:
            _check_varies(y, name)
            doubts = [] if self.task else _maybe_classes(few, len(y), name)
            response = Gaussian(is_floored=bool(y.min() >= 0)).learn(y)
            return y, response, doubts + _maybe_counts(y, name)
        self.check_support(rows, family)
        _check_varies(y, name)
        return y, family.learn(y) if isinstance(family, Distribution) else family, []

    def as_learnt(self, rows: Ints, response: Response, spelling: Spelling) -> Floats:
        """The target of these rows, for a response that was learnt from others."""
        name = self.name
        if isinstance(response, Numeric):
            check_size(self.numbers[rows, None], [name], rows)
            self.check_support(rows, response)
            return self.numbers[rows]
        assert isinstance(response, Classes)
        cells, labels = self.cells.values.gather(rows), response.labels
        y = positions_among(cells, labels, spelling)
        if response.type == "bool" and np.isnan(y).any():  # A database may give them as 0 and 1.
            y = np.where(np.isnan(y), positions_among(cells, ["0", "1"], spelling), y)
        if len(unknown := np.flatnonzero(np.isnan(y))):
            raise InputError(
                f"The target {name!r} is {cells[int(unknown[0])]!r} in row {rows[unknown[0]] + 1}, "
                "which is no class of the model.",
                hint=f"Its classes are {listing(labels)}.",
            )
        return y

    def check_support(self, rows: Ints, family: Numeric) -> None:
        if not isinstance(family, Distribution):
            return
        hint = f"For the {family.kind} family it must be {family.support}."
        check_cells(self.numbers, family.is_possible(self.numbers), rows, "target", self.name, hint)

    def _rating(self, rows: Ints, order: Any) -> tuple[Floats, Classes]:
        """Each row's rating, in the given order, the declared one, or that of the numbers."""
        if self.task == "regression":
            raise InputError("The ordinal family predicts classes.", hint="Leave out task=.")
        given = self._as_given().gather(rows)
        if order is None:
            ranks = self.cells.values.to_physical().gather(rows) if self.is_ordered else None
            y, classes = learn_classes(given, self.name, ranks, self.doubts)
            if ranks is None and classes.type == "text" and len(classes) > 2:
                raise InputError(
                    f"The rating {self.name!r} has no order: {listing(classes.labels)}.",
                    hint="List its classes from the lowest to the highest, in classes=.",
                )
            return y, classes
        names = [
            str(name).strip() for name in (order.split(",") if isinstance(order, str) else order)
        ]
        if len(set(names)) < len(names):
            raise InputError(f"classes= names a class twice: {listing(names)}.")
        positions = positions_among(given, names, Spelling())
        for row in np.flatnonzero(np.isnan(positions))[:1].tolist():
            raise InputError(
                f"The rating {self.name!r} is {given[row]!r} in row {rows[row] + 1}, which is not "
                f"among the classes {listing(names)}."
            )
        given = pl.Series(names).gather(positions.astype(np.int64)) if self.is_text else given
        return learn_classes(given, self.name, pl.Series(positions), None)

    def _as_given(self) -> pl.Series:
        """The classes in their own type; or as text, if reading it would lose how it is written."""
        text, typed = self.cells.values, self.cells.typed
        if text.dtype == pl.Enum:
            return text if typed is None else typed
        is_code = text.dtype == pl.String and text.str.contains(r"^0\d|[^-+.,\deE]").any()
        return text if is_code and self.column.dtype != pl.Boolean else self.column

    def _family(self, options: TargetOptions, is_cbind: bool) -> Numeric | None:
        family = resolve_family(options)
        family = Binomial() if family is None and is_cbind else family
        if family is None or (isinstance(family, Binomial) and not is_cbind):
            return family
        if is_cbind and not isinstance(family, Binomial):
            raise InputError(f"cbind is for the binomial family, not the {family.kind}.")
        if self.task == "classification":
            hint = "Leave out task=."
            raise InputError(f"The {family.kind} family predicts a number.", hint=hint)
        if self.is_text:
            raise _text_error(self.column, f"The {family.kind} family needs numbers.")
        return family

    def _is_classes(self, family: Numeric | None, few: Floats, w: Floats, is_cbind: bool) -> bool:
        """Whether the target is classes. As in R, a binomial's unweighted zeros and ones are."""
        if self.is_text or self.task is not None:
            return self.is_text or self.task == "classification"
        if family is None:
            return len(few) == 2
        plain = not is_cbind and np.array_equal(few, [0, 1]) and bool((w == 1).all())
        return plain and isinstance(family, Binomial)


def _text_error(column: pl.Series, hint: str) -> InputError:
    some = listing(column.drop_nulls().unique(maintain_order=True), most=3)
    return InputError(f"The target {column.name!r} holds text, such as {some}.", hint=hint)


def _maybe_counts(y: Floats, name: str) -> list[Note]:
    """A note on whole numbers from 0 or 1, with a right tail too long for a constant variance."""
    if y.min() not in (0, 1) or y.max() < 3 or (y[:1000] % 1).any() or (y % 1).any():
        return []
    z = (y - y.mean()) / y.std()
    if np.mean(z * z * z) < _SKEWED:
        return []
    message = (
        f'The target {name!r} looks like counts, and is fitted by least squares. family="poisson" '
        'makes effects multiply, and may predict better; so may "negative-binomial".'
    )
    return [Note("maybe-counts", message, (name,))]


def _maybe_classes(distinct: Floats, rows: int, name: str) -> list[Note]:
    if len(distinct) > min(_FEW_VALUES, rows // 4) or (distinct % 1).any():
        return []
    message = (
        f"The target {name!r} has only {len(distinct)} values, all whole, and is taken as a "
        'number. If they stand for classes, use task="classification", or family="ordinal".'
    )
    return [Note("maybe-classes", message, (name,))]


def _check_varies(y: Floats, name: str) -> None:
    if np.ptp(y) == 0:
        raise InputError(
            f"The target {name!r} is constant: it is {y[0]:g} in all {len(y):,} rows.",
            hint="There is nothing to predict; choose a column that varies.",
        )
    if np.ptp(y) < 1 / LARGEST:
        raise InputError(
            f"The target {name!r} varies by less than {1 / LARGEST:g}.", hint="Use smaller units."
        )
