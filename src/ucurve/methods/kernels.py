"""The methods whose kernels are slow to compile."""

from collections.abc import Iterable

from ucurve.data.bases.splines import evaluate
from ucurve.data.sample import Sample
from ucurve.engines.descent import descend
from ucurve.engines.search.sweep import try_each
from ucurve.methods.compact.scan import scan
from ucurve.methods.knn.scan import vote
from ucurve.methods.pairwise.sweeps import sweep_curves
from ucurve.methods.tree.grow import grow
from ucurve.numerics.kernel import awaits_compiling

# One kernel of each, and roughly the seconds that all of its kernels take.
_KERNELS = {
    "pairwise": (sweep_curves, 10),
    "compact": (scan, 5),
    "tree": (grow, 3),
    "lasso": (descend, 3),
    "best-subset": (try_each, 2),
    "knn": (vote, 1),
    "additive": (evaluate, 1),
}


def with_kernels(kinds: Iterable[str], sample: Sample) -> list[str]:
    """Those of some methods that may use their kernels on a sample in memory."""
    is_classes = sample.design.classes is not None
    uses = {"best-subset": sample.response.is_least_squares, "knn": is_classes}
    return [] if sample.stream else [kind for kind in kinds if uses.get(kind, True)]


def uncompiled(kinds: Iterable[str] = tuple(_KERNELS)) -> dict[str, int]:
    """Those of some methods whose kernels await compiling, with their seconds, slowest first."""
    wanted = set(kinds)
    wanted |= {"pairwise"} if "compact" in wanted else set()  # Its teacher.
    return {
        kind: seconds
        for kind, (kernel, seconds) in _KERNELS.items()
        if kind in wanted and awaits_compiling(kernel)
    }
