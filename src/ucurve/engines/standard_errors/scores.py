"""Standard errors for ratings and quantiles, which rest on the rows' scores if rows are alike."""

import numpy as np

from ucurve.engines.regression import Regression
from ucurve.engines.standard_errors.choice import periods
from ucurve.engines.standard_errors.clusters import cluster_products
from ucurve.models.inference import RobustErrors
from ucurve.numerics.arrays import Floats

SCORE_KINDS = ("auto", "classical", "hc1", "cluster", "serial")


def score_products(
    regression: Regression, scores: Floats, se: str, reason: str = ""
) -> tuple[Floats, RobustErrors] | None:
    """The covariance of the scores' sum and its kind, unless the model's own will do.

    With a ``reason``, "auto" takes each row's own score even where rows are independent.
    """
    times, clusters = regression.row_times, regression.clusters
    if se == "cluster" or (se == "auto" and regression.is_grouped):
        reason = "rows of one group may be alike"
    elif times is not None and np.ptp(times) and se in ("auto", "serial"):
        reason, clusters = (
            "rows that are near in time may be alike",
            (periods(scores[:, :1], times),),
        )
    elif se == "hc1" or (se == "auto" and reason):
        factor = len(scores) / max(len(scores) - scores.shape[1], 1)
        return scores.T @ scores * factor, RobustErrors("hc1", reason * (se == "auto"))
    else:
        return None
    products, sizes = cluster_products(scores, clusters)
    return products, RobustErrors("cluster", reason * (se == "auto"), min(sizes), ways=sizes)
