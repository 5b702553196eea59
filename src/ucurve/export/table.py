"""A rating as a frame, with a row for the base and for each level or band."""

import numpy as np
import polars as pl

from ucurve.models.band_labels import describe
from ucurve.models.rating import TOTALS, Banding, Rating

# The hidden sheet of a workbook that holds its model file, as text.
MODEL_SHEET = "ucurve model"
# What ends the names of the columns of a table's first, second and third variable.
SIDES = ("", "2", "3")
_INTERVAL = ("points_low", "points_high")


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
        if table.margins is not None:
            ends = table.points - table.margins, table.points + table.margins
            columns |= dict(zip(_INTERVAL, ends, strict=True))
        columns |= dict(zip(TOTALS, table.totals, strict=True))
        frames.append(pl.DataFrame(columns | {"term": table.name}))
    frame = pl.concat([*frames, describe(Banding("")).clear()], how="diagonal").fill_nan(None)
    factor = [pl.col("points").exp().alias("factor")] if has_factors else []
    interval = [pl.col(name) for name in _INTERVAL if name in frame]
    if has_factors:
        interval = [end.exp().name.replace("points", "factor") for end in interval]
    frame = frame.select("term", *places, "points", *factor, *TOTALS, "error", *interval)
    return frame.cast({"rows": pl.Int64})
