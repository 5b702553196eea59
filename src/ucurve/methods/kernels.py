"""The methods whose kernels are slow to compile."""

from ucurve.engines.descent import descend
from ucurve.engines.least_squares.bound import explore
from ucurve.methods.compact.scan import scan
from ucurve.methods.knn.scan import search
from ucurve.methods.pairwise.sweeps import sweep_table
from ucurve.methods.tree.grow import grow
from ucurve.numerics.kernel import awaits_compiling

# One kernel of each, and roughly the seconds that all of its kernels take. Best subset's include
# those of the other searches.
_KERNELS = {
    "pairwise": (sweep_table, 14),
    "compact": (scan, 8),
    "best-subset": (explore, 8),
    "lasso": (descend, 5),
    "tree": (grow, 3),
    "knn": (search, 3),
}


def uncompiled() -> dict[str, int]:
    """The methods whose kernels await compiling, with their seconds, the slowest first."""
    return {name: cost for name, (kernel, cost) in _KERNELS.items() if awaits_compiling(kernel)}
