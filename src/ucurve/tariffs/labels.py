"""The numbers that a band's label stands for, as people write it: <25, 25-29, over 30, 65+."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

_DATE = r"\d{4}-\d\d-\d\d(?: \d\d:\d\d)?"
_NUMBER = r"[$€£]?-?(?:\d{1,3}(?:,\d{3})+|\d*\.?\d+)(?:\.\d+)?(?:e[-+]?\d+)?"
_END = rf"({_DATE}|{_NUMBER})\s*(?:[^\W\d]{{1,6}}\b(?<!\bto)(?<!\bor)(?<!\band))?"  # With any unit.
_OPEN_LOW, _CLOSED_LOW = "over|above|more than|>", "from|at least|>=|≥"
_OPEN_HIGH, _CLOSED_HIGH = "under|below|less than|<", "up to|at most|<=|≤"
_WORDED = re.compile(
    rf"(?:(?:({_CLOSED_LOW})|{_OPEN_LOW})\s*{_END})?[\s,]*"
    rf"(?:(?:({_CLOSED_HIGH}|to)|{_OPEN_HIGH})\s*{_END})?"
)
_BETWEEN = re.compile(rf"{_END}(?:\s*(?:-|–|—|to)\s*{_END})?")
_BRACKETED = re.compile(rf"([(\[])\s*({_NUMBER}|-inf)\s*,\s*({_NUMBER}|inf)\s*([)\]])")
_ONWARD = re.compile(rf"{_END}\s*(?:\+|(?:or|and) (?:more|over|above|older|(less|under|below)))")


class Range(NamedTuple):
    """The ends of a band, and whether each is in it. Dates are days from 1970."""

    low: float
    high: float
    has_low: bool = True
    has_high: bool = True


def range_of(label: str) -> Range | None:
    """The range that a label spells, if it spells one."""
    label = label.strip().lower()
    if label == "any":
        return Range(-math.inf, math.inf)
    if match := _BETWEEN.fullmatch(label):
        return Range(_value(match[1]), _value(match[2] or match[1]))
    if match := _ONWARD.fullmatch(label):
        return Range(-math.inf, _value(match[1])) if match[2] else Range(_value(match[1]), math.inf)
    if match := _BRACKETED.fullmatch(label):
        return Range(_value(match[2]), _value(match[3]), match[1] == "[", match[4] == "]")
    if label and (match := _WORDED.fullmatch(label)) and (match[2] or match[4]):
        low, high = _value(match[2] or "-inf"), _value(match[4] or "inf")
        return Range(low, high, bool(match[1]), bool(match[3]))
    return None


def joined_up(ranges: Sequence[Range]) -> list[Range]:
    """Ranges of whole numbers such as 25-29 and 30-34, as from 25 to below 30 and so on."""
    ends = np.array([end for ends in ranges for end in ends[:2] if math.isfinite(end)])
    is_counted = any(r.has_low and r.has_high and math.isfinite(r.low + r.high) for r in ranges)
    pairs = pairwise(ranges)
    is_shared = any(a.high == b.low and a.has_high and b.has_low for a, b in pairs)
    if (ends % 1).any() or not is_counted or is_shared:
        return list(ranges)
    return [Range(r.low + (not r.has_low), r.high + r.has_high, True, False) for r in ranges]


def _value(text: str) -> float:
    if re.fullmatch(_DATE, text):
        return float(np.datetime64(text, "m").astype(np.int64) / 1440)
    return float(re.sub("[,$€£]", "", text))
