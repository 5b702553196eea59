"""How long the likeness of neighbours in a series lasts."""

import numpy as np

from ucurve.numerics.arrays import Floats

_FEWEST_BLOCKS = 12


def memory_of(series: Floats, clear: float) -> float:
    """A series' memory, about Σ lag · autocorrelation; or 0, unless likeness is ``clear`` sds.

    Sums over blocks of 1, 2, 4, ... steps are each taken as a first-order autoregression, whose
    memory is r / (1 − r²) blocks. So a slow drift is seen even under much noise.
    """
    memory, length, sums = 0.0, 1, series - series.mean()
    while len(sums) >= _FEWEST_BLOCKS and sums.any():
        likeness = float(sums[1:] @ sums[:-1] / (sums @ sums))
        if likeness > max(clear / np.sqrt(len(sums)), 0.05):
            memory = max(memory, length * likeness / (1 - likeness**2))
        length, sums = 2 * length, sums[: len(sums) // 2 * 2].reshape(-1, 2).sum(axis=1)
    return memory
