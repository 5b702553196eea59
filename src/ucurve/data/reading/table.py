"""One interface for every kind of table: a file, a data frame, a mapping or an array."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl

from ucurve.data.reading import values
from ucurve.data.reading.cells import BLANKS, ERRORS, TEXT_TYPES, Cells
from ucurve.data.reading.kinds import DATES, LABELS, ColumnKind
from ucurve.data.reading.meaning import Doubts, TextColumn
from ucurve.data.reading.missing import blank_words, has_na_level, is_among, is_coded
from ucurve.data.reading.options import EVERY_COLUMN, MissingCodes
from ucurve.data.reading.spelling import Spelling
from ucurve.errors import InputError, Note, count, listing, suggest
from ucurve.numerics.arrays import Flags, Floats, Ints
from ucurve.options import Names

_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


class Table:
    """Named columns. A numeric array stays one ``matrix``, so that it is never copied.

    A column is read when it is asked for, and only then is anything doubted of it. New rows for a
    model are read as the ``expected`` kinds, which are numbers unless they are listed. ``sizes``
    has the largest size that some columns had in training.
    """

    def __init__(
        self,
        columns: Mapping[str, Cells] | None = None,
        *,
        matrix: Floats | None = None,
        typed: bool = True,
        named: bool = True,
    ) -> None:
        self._columns, self._matrix = list((columns or {}).values()), matrix
        self.typed, self.named = typed, named
        self.spelling, self.doubts = Spelling(), Doubts()
        self.na_values: MissingCodes = {}
        self.expected: Mapping[str, ColumnKind] | None = None
        self.sizes: Mapping[str, float] = {}
        self.source_notes: list[Note] = []
        self.source_rows: Ints | None = None  # Its rows' positions, if it is from a larger one.
        if matrix is None:
            self.height = len(self._columns[0].values) if columns else 0
            self._positions = {name: j for j, name in enumerate(columns or ())}
        else:
            self.height = len(matrix)
            self._positions = {f"x{j}": j for j in range(matrix.shape[1])}
        self.ignored: Flags = np.zeros(self.height, dtype=np.bool_)
        self._cells: dict[str, Cells] = {}
        self._meant: dict[str, pl.Series | None] = {}
        self._kinds: dict[str, ColumnKind] = {}

    @property
    def names(self) -> list[str]:
        """The columns' names, but for an index that pandas saved with them."""
        return [name for name in self._positions if not _PANDAS_INDEX.fullmatch(name)]

    @property
    def notes(self) -> list[Note]:
        return self.source_notes + self.doubts.notes()

    @property
    def is_matrix(self) -> bool:
        return self._matrix is not None

    def __contains__(self, name: str) -> bool:
        return name in self._positions

    def require(self, name: str, role: str) -> None:
        """Refuse a name that is no column's; ``role`` says what it was wanted for."""
        if name not in self:
            raise InputError(
                f"There is no column {name!r} {role}.", hint=suggest(name, self._positions)
            )

    def resolve(self, name: str, role: str) -> str:
        """A column's own name, from one that may differ in case or in the spaces around it."""
        name = self._alike(name) or name
        self.require(name, role)
        return name

    def _alike(self, name: str) -> str | None:
        if name in self:
            return name
        alike = [column for column in self._positions if folded(column) == folded(name)]
        return alike[0] if len(alike) == 1 else None

    def name_columns(self, names: Sequence[str]) -> None:
        """Give an array's columns these names, in order."""
        self._positions = {name: j for j, name in enumerate(names)}

    def provide(self, names: Sequence[str]) -> None:
        """Make sure of the columns that a model needs, under their own names."""
        wanted = set(names)
        for name in [name for name in names if name not in self][:100]:
            if (alike := self._alike(name)) is not None and alike not in wanted:
                self._positions[name] = self._positions.pop(alike)
        if absent := [name for name in names if name not in self]:
            spare = [name for name in self._positions if name not in wanted]
            raise InputError(
                f"The data lacks {count(len(absent), 'column')} that the model uses: "
                f"{listing(absent)}.",
                hint=f"Its other columns are {listing(spare)}." if spare else "",
            )

    def ignore(self, rows: Flags) -> None:
        """Rows that will be left out have no say in what the columns are."""
        self.ignored = self.ignored | rows

    def add_missing(self, codes: MissingCodes) -> None:
        """Take more codes for missing values, even in columns that have been read."""
        for name, more in codes.items():
            known = self.na_values.get(name)
            if (merged := tuple(dict.fromkeys([*(known or ()), *more]))) != known:
                self.na_values = self.na_values | {name: merged}
                for cache in (self._cells, self._meant):
                    cache.pop(name, None)

    def has_no_codes(self, name: str) -> bool:
        """Whether the caller has said that no number stands for a missing value in a column."""
        return () in (self.na_values.get(EVERY_COLUMN), self.na_values.get(name))

    def read_as_times(self, name: str) -> None:
        """Take a column's text for times, though as a predictor it might be labels."""
        if self._matrix is None and values.is_text(self.cells(name)):
            self._meant[name] = self.quantities(name, as_dates=True)

    def times(self, name: str) -> pl.Series | None:
        """A column's numbers or dates, if it is all of those. Nothing is doubted or remembered."""
        cells = self.given(name)
        if (dtype := cells.values.dtype) != pl.String:
            is_time = dtype.is_numeric() or dtype in (pl.Date, pl.Datetime)
            return cells.values if is_time else None
        with suppress(InputError):
            if replace(self.spelling).read(cells.values.head(50), as_dates=True).count():
                text = TextColumn(name, cells, replace(self.spelling), Doubts())
                return text.quantities(as_dates=True)
        return None

    def afresh(self) -> "Table":
        """The same cells, for another model to read in its own way."""
        table = copy(self)
        table._positions, table.spelling = dict(self._positions), replace(self.spelling)
        table._cells, table._meant, table._kinds = {}, {}, {}
        table.doubts, table.source_notes = Doubts(), []
        return table

    def beside(self, cells: Cells, name: str) -> "Table":
        """A table of one more column for these rows, which is read as their own are."""
        table = Table({name: cells})
        table.spelling, table.doubts, table.ignored = self.spelling, self.doubts, self.ignored
        table.na_values = self.na_values
        return table

    def given(self, name: str) -> Cells:
        """A column as it was given."""
        j = self._positions[name]
        cells = self._columns[j] if self._matrix is None else Cells(pl.Series(self._matrix[:, j]))
        # Polars takes such a name for a pattern.
        alias = f"{name} " if name.startswith("^") and name.endswith("$") else name
        return cells.transformed(lambda column: column.alias(alias))

    def present(self, name: str) -> Cells:
        """A column as it was given, with its missing values made null."""
        if name not in self._cells:
            cells = self.given(name)
            cells = cells.without(self._missing(name, cells))
            text, typed = cells.values, cells.typed
            if typed is not None and text.dtype == pl.String and typed.count() == text.count():
                cells = Cells(typed)  # All of its text stood for missing values.
            self._cells[name] = cells
        return self._cells[name]

    def cells(self, name: str) -> pl.Series:
        return self.present(name).values

    def column(self, name: str, *, may_be_codes: bool = True) -> pl.Series:
        """A column as what it means: a file's text may be numbers, booleans, dates or durations."""
        if (cells := self.cells(name)).dtype == pl.String and name not in self._meant:
            self._meant[name] = self._meaning(name, may_be_codes)
        return cells if (meant := self._meant.get(name)) is None else meant

    def quantities(self, name: str, *, as_dates: bool = False) -> pl.Series:
        """A column that must hold numbers, dates or durations."""
        column, unit = self.cells(name), ""
        expected = None if self.expected is None else self.expected.get(name, ColumnKind())
        as_dates |= expected is not None and expected.holds == DATES
        has_format = self.spelling.date_format or self.spelling.usual_date_format
        if values.is_text(column) or (as_dates and has_format and column.dtype.is_integer()):
            text = self._text(name)
            if (meant := self._meant.get(name)) is None:
                meant = self._completed(name, text.quantities(as_dates=as_dates))
            column, unit = meant, text.unit(meant)
        self._kinds[name] = ColumnKind.of(column, unit)
        if expected is not None:
            column = expected.conform(name, column, unit, self.sizes.get(name, 0))
            if difference := self.spelling.differences.get(name):
                self.doubts.add("unlike-training", name, difference)
        return column

    def numbers(self, name: str) -> Floats:
        """A column's quantities as floats, with NaN for a missing value."""
        if (floats := self._floats(name)) is not None:
            return floats.to_numpy()
        return values.numbers(self.quantities(name))

    def is_numeric(self, name: str) -> bool:
        if self._matrix is not None or self._floats(name) is not None:
            return True
        return not values.is_text(self.column(name))

    def _floats(self, name: str) -> pl.Series | None:
        """A column that needs no reading. A stream asks for thousands of them."""
        if self._matrix is not None or self._codes(name) or name in (self.expected or ()):
            return None
        column = self._columns[self._positions[name]].values
        return column if isinstance(column.dtype, pl.Float64) else None

    def kinds(self) -> dict[str, ColumnKind]:
        """What each column that was read turned out to be, unless that is plain numbers."""
        by_name = {}
        for name, cells in self._cells.items():
            if name in self._kinds:
                by_name[name] = self._kinds[name]
            elif self._meant.get(name) is None and cells.values.dtype in TEXT_TYPES:
                by_name[name] = ColumnKind(LABELS, words=blank_words(cells.values))
        return {name: kind for name, kind in by_name.items() if kind != ColumnKind()}

    def to_polars(self) -> pl.DataFrame:
        return pl.DataFrame([self.column(name).alias(name) for name in self.names])

    def view(self, names: Sequence[str]) -> Floats | None:
        """These columns as a matrix, if the table is just that already."""
        is_plain = not self.na_values and not (self.expected or {}).keys() & set(names)
        return self._matrix if is_plain and list(names) == list(self._positions) else None

    def _codes(self, name: str) -> tuple[str, ...] | None:
        lists = [self.na_values[key] for key in (EVERY_COLUMN, name) if key in self.na_values]
        return sum(lists, ()) if lists else None

    def _missing(self, name: str, cells: Cells) -> Flags:
        """Which cells are missing: the caller's codes, and a file's usual words, unless levels."""
        column, codes = cells.values, self._codes(name)
        coded = is_coded(cells, codes) if codes else np.zeros(self.height, dtype=np.bool_)
        if self.typed or column.dtype != pl.String:
            return coded
        plain = column.cast(pl.Float64, strict=False).to_numpy()
        if np.count_nonzero(~np.isnan(plain)) == column.count():  # It has no words at all.
            return coded
        if len(rows := np.flatnonzero(errors := is_among(column, ERRORS) & ~coded)):
            more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
            detail = f"{column[int(rows[0])]} in row {rows[0] + 1}{more}"
            self.doubts.add("error-cells", name, detail)
        levels: Sequence[str] = ()
        if self.expected is not None:
            levels = self.expected.get(name, ColumnKind()).words
        elif (
            codes == ()
            and not column.filter(~is_among(column, BLANKS)).str.contains(r"^\W*\d").all()
        ):
            levels = BLANKS
        elif "NA" not in (codes or ()) and has_na_level(column):
            levels = ["NA"]
            self.doubts.add("na-level", name)
        return coded | errors | is_among(column, [word for word in BLANKS if word not in levels])

    def _text(self, name: str) -> TextColumn:
        cells = self.present(name).without(self.ignored)
        return TextColumn(name, cells, self.spelling, self.doubts)

    def _meaning(self, name: str, may_be_codes: bool) -> pl.Series | None:
        if self.expected is not None and self.expected.get(name, ColumnKind()).holds == LABELS:
            return None
        may_be_codes &= self.expected is None
        meant = self._text(name).meaning(is_typed=self.typed, may_be_codes=may_be_codes)
        return None if meant is None else self._completed(name, meant)

    def _completed(self, name: str, read: pl.Series) -> pl.Series:
        """A column without the caller's codes. An ignored cell is no gap, so it gets any value."""
        if codes := self._codes(name):
            read = Cells(read).without(is_coded(Cells(read), codes)).values
        if not self.ignored.any() or not read.count():
            return read
        positions = np.arange(self.height)
        stand_in = read.is_not_null().to_numpy().argmax()
        positions[self.ignored & self.cells(name).is_not_null().to_numpy()] = stand_in
        return read.gather(positions)


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def stack(columns: Sequence[Floats], rows: int) -> Floats:
    """Columns as a matrix that is stored by row."""
    X = np.empty((rows, len(columns)))
    for left in range(0, len(columns), 64):  # A tile is turned over within the cache.
        for top in range(0, rows, 2000):
            tile = np.array([column[top : top + 2000] for column in columns[left : left + 64]])
            X[top : top + 2000, left : left + 64] = tile.T
    return X


def column_names(table: Table, given: Names | None, role: str) -> list[str]:
    """Names of columns. One that is no column's may be a list with commas."""
    names: list[str] = []
    for name in [given] if isinstance(given, str) else map(str, () if given is None else given):
        names += [name] if name in table else [part.strip() for part in name.split(",")]
    return list(dict.fromkeys(table.resolve(name, role) for name in names))
