"""Classical supervised learning: which method predicts best, and what error it will really have.

Start with :func:`compare`, :func:`fit` and :func:`load`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ucurve.errors import InputError, Note, UcurveWarning
from ucurve.version import __version__ as __version__

if TYPE_CHECKING:
    from ucurve import estimators, lab
    from ucurve.methods.additive import Additive
    from ucurve.methods.curves import NaturalSpline, Polynomial, Spline, Step
    from ucurve.methods.knn import KNN
    from ucurve.methods.lasso import ElasticNet, Lasso, RelaxedLasso
    from ucurve.methods.linear import Linear
    from ucurve.methods.pairwise import Pairwise
    from ucurve.methods.ridge import Ridge, SplineRidge
    from ucurve.methods.smoother import SmoothingSpline
    from ucurve.methods.subsets import Backward, BestSubset, Forward, Stepwise
    from ucurve.methods.tree import Tree
    from ucurve.methods.wrapped import Estimator
    from ucurve.workflow.bootstrap import bootstrap
    from ucurve.workflow.check import check, read
    from ucurve.workflow.compare import compare
    from ucurve.workflow.comparison import Comparison
    from ucurve.workflow.evaluation import Evaluation
    from ucurve.workflow.fit import fit
    from ucurve.workflow.model import Model, load
    from ucurve.workflow.resampled import Bootstrap
    from ucurve.workflow.table import table


__all__ = [
    "KNN",
    "Additive",
    "Backward",
    "BestSubset",
    "Bootstrap",
    "Comparison",
    "ElasticNet",
    "Estimator",
    "Evaluation",
    "Forward",
    "InputError",
    "Lasso",
    "Linear",
    "Model",
    "NaturalSpline",
    "Note",
    "Pairwise",
    "Polynomial",
    "RelaxedLasso",
    "Ridge",
    "SmoothingSpline",
    "Spline",
    "SplineRidge",
    "Step",
    "Stepwise",
    "Tree",
    "UcurveWarning",
    "bootstrap",
    "check",
    "compare",
    "estimators",
    "fit",
    "lab",
    "load",
    "read",
    "table",
]

# Names resolve on first use, so that `import ucurve` loads neither Numba nor Polars.
_HOMES = {
    "Bootstrap": "workflow.resampled",
    "bootstrap": "workflow.bootstrap",
    "check": "workflow.check",
    "read": "workflow.check",
    "Comparison": "workflow.comparison",
    "Evaluation": "workflow.evaluation",
    "Model": "workflow.model",
    "compare": "workflow.compare",
    "fit": "workflow.fit",
    "load": "workflow.model",
    "table": "workflow.table",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'ucurve' has no attribute {name!r}")
    if name in ("estimators", "lab"):
        return import_module(f"ucurve.{name}")
    return getattr(import_module(f"ucurve.{_HOMES.get(name, 'methods.registry')}"), name)


def __dir__() -> list[str]:
    return __all__
