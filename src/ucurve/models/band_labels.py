"""A variable's bands in words."""

import math
from collections import defaultdict

import numpy as np
import polars as pl

from ucurve.data.encoding.features import MISSING
from ucurve.models.rating import OR, Banding


def describe(banding: Banding) -> pl.DataFrame:
    """Each band in words, and its ends, of which the outer ones are open."""
    members = defaultdict(list)
    for level, band in banding.band_of.items():
        members[band].append(level)
    labels = [OR.join(members[band]) for band in sorted(members)]
    low = high = [math.nan] * len(labels)
    if not labels:
        low, high = [-math.inf, *banding.cuts], [*banding.cuts, math.inf]
        labels = [_band(banding, *ends) for ends in zip(low, high, strict=True)]
        if banding.gap_band is not None:
            labels[banding.gap_band] += OR + MISSING
        elif banding.gaps:
            labels, low, high = [*labels, MISSING], [*low, math.nan], [*high, math.nan]
    return pl.DataFrame({"level": labels, "low": low, "high": high}).fill_nan(None)


def _band(banding: Banding, low: float, high: float) -> str:
    above, below = ("over", "up to") if banding.right else ("from", "below")
    ends = [(word, end) for word, end in ((above, low), (below, high)) if math.isfinite(end)]
    return ", ".join(f"{word} {_end(end, banding.is_date)}" for word, end in ends) or "any"


def _end(cut: float, is_date: bool) -> str:
    if not is_date:
        return f"{cut:.12g}"
    return str(np.datetime64(round(cut * 1440), "m")).replace("T", " ").removesuffix(" 00:00")
