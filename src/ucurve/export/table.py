"""A rating as a frame, with a row for the base and for each level or band."""

import math

import numpy as np
import polars as pl

from ucurve.data.encoding.features import MISSING
from ucurve.summaries.rating import TOTALS, Banding, Rating


def rating_frame(rating: Rating, *, has_factors: bool) -> pl.DataFrame:
    """A rating as a frame. A pair's second variable is in ``level2``, ``low2`` and ``high2``."""
    base = {"term": ["(base)"], "points": [rating.base], "error": [rating.error]}
    frames = [pl.DataFrame(base | dict(zip(TOTALS, rating.totals[:, None], strict=True)))]
    places = dict.fromkeys(("level", "low", "high"))
    for table in rating.tables:
        columns: dict[str, object] = {"points": table.points, "error": table.errors}
        cells = np.indices([len(bands) for bands in table.bands]).reshape(len(table.bands), -1)
        for k, (banding, positions) in enumerate(zip(table.bands, cells, strict=True)):
            for column in describe(banding)[positions]:
                columns[name := f"{column.name}{k + 1 if k else ''}"] = column
                places[name] = None
        columns |= dict(zip(TOTALS, table.totals, strict=True))
        frames.append(pl.DataFrame(columns | {"term": table.name}))
    frame = pl.concat([*frames, describe(Banding("")).clear()], how="diagonal").fill_nan(None)
    factor = [pl.col("points").exp().alias("factor")] if has_factors else []
    frame = frame.select("term", *places, "points", *factor, *TOTALS, "error")
    return frame.cast({"rows": pl.Int64})


def describe(banding: Banding) -> pl.DataFrame:
    """Each band in words, and its ends, of which the outer ones are open."""
    labels = list(banding.levels)
    low = high = [math.nan] * len(labels)
    if not labels:
        low, high = [-math.inf, *banding.cuts], [*banding.cuts, math.inf]
        labels = [_band(banding, *ends) for ends in zip(low, high, strict=True)]
        if banding.gaps:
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
