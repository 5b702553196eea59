"""Where the table is among the rows of a text or a sheet."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from ucurve.data.reading.cells import BLANKS, ERRORS
from ucurve.data.reading.options import Reading
from ucurve.data.reading.spelling import Spelling
from ucurve.errors import InputError, Note, count, listing

HEAD = 50  # Rows in which to look for the header.

_TOTALS = ["total", "totals", "grand total", "sum", "합계", "合计", "总计"]
_AVERAGES = ["average", "mean"]
_MAY_BE_NAMES = ("total", "sum")
_MOST_EXTRA_HEADERS = 3
_NUMBER = re.compile(r"[^\w{\[<>]{0,3}\d[-+\d\s.,:/'eET]*[^\w]{0,3}")


@dataclass(frozen=True)
class Header:
    """The columns' ``names``, and the number of ``rows`` above the first of the data."""

    names: list[str]
    rows: int
    notes: list[Note]

    @classmethod
    def find(cls, head: list[list[str]], reading: Reading) -> "Header":
        """The header among a file's first rows: the first that is nearly as full as any."""
        filled, given = [sum(map(bool, row)) for row in head], reading.header_row
        if not any(filled) or (given is not None and given > len(head)):
            raise InputError("it is empty." if given is None else f"it has no row {given}.")
        if given == 0:
            return cls([f"x{j}" for j in range(max(map(len, head)))], 0, [])
        position, notes = _names_row(head, filled) if given is None else (given - 1, [])
        codes = {code for codes in reading.na_values.values() for code in codes}
        below = head[position + 1 :] if reading.may_have_headers else []
        if extra := _extra_headers(below, {"", *BLANKS, *ERRORS, *codes}):
            first = next(cell for row in head[position + 1 :] for cell in row if cell)
            message = (
                f"Skipped {count(extra, 'row')} below the header, from {first[:40]!r} on, as more "
                "of the header: there are words there where the other rows have numbers."
            )
            notes.append(Note("header", message))
        return cls(head[position], position + 1 + extra, notes)


def _names_row(head: list[list[str]], filled: list[int]) -> tuple[int, list[Note]]:
    width = max(filled)
    position = next(i for i, n in enumerate(filled) if n >= max(0.7 * (width - 1), min(width, 2)))
    names = pl.Series([name for name in head[position] if name])
    numbers = names.str.replace(",", ".").cast(pl.Float64, strict=False)
    if not numbers.null_count() and numbers.to_list() != list(range(len(names))):
        raise InputError(
            f"row {position + 1} should name the columns, but holds numbers.",
            hint="Give the header's row in header_row=, or 0 if there is none.",
        )
    above = sum(map(bool, filled[:position]))
    message = (
        f"Took row {position + 1} as the header, and skipped {count(above, 'line')} above it. "
        "header_row= overrides that."
    )
    return position, [Note("title", message)] * bool(above)


def numbers_in(row: list[str]) -> set[int]:
    """The positions of the cells that look like numbers or dates."""
    return {j for j, cell in enumerate(row) if _NUMBER.fullmatch(cell)}


def _extra_headers(below: list[list[str]], blanks: set[str]) -> int:
    """How many rows, of units or questions, have only words where the rest have only numbers."""

    def filled(row: list[str]) -> set[int]:
        return {j for j, cell in enumerate(row) if cell not in blanks}

    rest, numeric, wordy = below[_MOST_EXTRA_HEADERS:], set[int](), set[int]()
    for row in rest:
        numeric |= (numbers := numbers_in(row))
        wordy |= filled(row) - numbers
    numeric -= wordy
    extra = 0
    for k, row in enumerate(below[:_MOST_EXTRA_HEADERS]):
        if not any(row):
            continue
        words = [row[j] for j in filled(row) & numeric]
        # One word, the same mark again and again, or a bound such as <5 is likelier to be data.
        is_data = numbers_in(row) & numeric or any(word[0] in "<>≤≥" for word in words)
        if is_data or len(words) < len(numeric) / 2 or len(set(words)) < 2:
            break
        extra = k + 1
    return extra


def data_rows(
    text: Sequence[pl.Series], names: list[str], notes: list[Note], reading: Reading, *, ends: bool
) -> pl.Series:
    """Which rows are data: not blanks, the header again, or a total where the file ``ends``."""
    frame = pl.DataFrame([column.alias(str(j)) for j, column in enumerate(text)])
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    kept = filled.clone()
    if reading.to_predict or len(text) == 1:  # In one column, a blank row is a missing value.
        kept = filled.cum_max(reverse=True) if ends else filled | True
        if len(text) > 1 and len(blank := (kept & ~filled).arg_true()):
            message = (
                f"The data has {count(len(blank), 'blank row')}: {listing(blank + 1)}. Each gets a "
                "prediction, as if all its values were missing, so that the rest stay in line."
            )
            notes.append(Note("blank-rows", message))
        if len(text) > 1 and (cut := len(kept) - int(kept.sum())):
            notes.append(Note("blank-rows", f"Left out {count(cut, 'blank row')} at the end."))
    named = [(j, name) for j, name in enumerate(names) if name][:10]
    if len(named) > 1:
        same = (pl.col(str(j)).eq_missing(name) for j, name in named)
        if (again := frame.select(pl.all_horizontal(same)).to_series()).any():
            message = f"Left out {count(int(again.sum()), 'row')} where the header is repeated."
            notes.append(Note("header", message))
            kept &= ~again
    if ends and (totals := _totals(text, kept, reading.labels)):
        rows = "row" if len(totals) == 1 else "rows"
        notes.append(Note("total", f"Left out the last {rows}, headed {listing(totals.values())}."))
        kept = kept.scatter(sorted(totals), False)
    return kept


def _totals(text: Sequence[pl.Series], kept: pl.Series, levels: Collection[str]) -> dict[int, str]:
    """The last rows, but for notes of one cell, if they are headed Total and perhaps Average."""
    totals, columns = {}, [column for column in text if column.count()]
    for row in reversed(kept.arg_true()[2:][-8:].to_list()):
        cells = [(column, column[row]) for column in columns if column[row] is not None]
        labels = (
            cell
            for column, cell in cells[:2]
            if _word(cell) in (*_TOTALS, *_AVERAGES) and (column == cell).sum() == 1
        )
        label = next(labels, None)
        may_be_name = label is not None and label.lower() in _MAY_BE_NAMES
        if label is not None and (not may_be_name or _sums_up(columns, kept, row, label, levels)):
            totals[row] = label
        elif len(cells) > 1 or len(columns) == 1:
            break
    return totals if any(_word(label) in _TOTALS for label in totals.values()) else {}


def _sums_up(
    columns: Sequence[pl.Series], kept: pl.Series, row: int, label: str, levels: Collection[str]
) -> bool:
    """Whether a row sums those above it, or has a gap or a word where they have numbers."""
    if label.lower() in levels:
        return False
    for column in columns:
        cells = column.head(row + 1).filter(kept.head(row + 1))
        if cells[-1] is None and cells.null_count() == 1:
            return True
        with suppress(InputError):
            read = Spelling().read(cells)
            if cells[-1] == label and read.null_count() == 1:
                return True
            x = read.to_numpy() if read.dtype.is_float() else np.zeros(2)
            total, largest = np.nansum(x[:-1]), np.nanmax(np.abs(x[:-1]), initial=0)
            # Of a long file, only the last batch is here to be summed.
            if abs(x[-1] - total) < 0.02 * abs(total) or x[-1] > total > 5 * largest:
                return True
    return False


def _word(cell: str) -> str:
    return cell.lower().strip(":")


def column_names(names: list[str], columns: Sequence[pl.Series]) -> dict[int, str]:
    """The name of each column that has a name or a cell."""
    used = [j for j, column in enumerate(columns) if names[j] or column.count()]
    labels = {j: names[j] or f"column {k + 1}" for k, j in enumerate(used)}
    if repeated := [name for name, times in Counter(labels.values()).items() if times > 1]:
        raise InputError(
            f"it has more than one column named {listing(repeated)}.",
            hint="Give each column its own name.",
        )
    return labels
