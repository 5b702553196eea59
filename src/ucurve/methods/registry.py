"""Every method, by name. An entry here is all that a new method needs."""

from typing import Any

from ucurve.errors import InputError, check_choice
from ucurve.methods.additive import Additive
from ucurve.methods.base import Method
from ucurve.methods.compact import Compact
from ucurve.methods.curves import NaturalSpline, Polynomial, Spline, Step
from ucurve.methods.knn import KNN
from ucurve.methods.lasso import ElasticNet, Lasso, RelaxedLasso
from ucurve.methods.linear import Linear
from ucurve.methods.pairwise import Pairwise, PairwiseLog
from ucurve.methods.ridge import Ridge, SplineRidge
from ucurve.methods.smoother import SmoothingSpline
from ucurve.methods.subsets import Backward, BestSubset, Forward, Stepwise
from ucurve.methods.tree import Tree
from ucurve.methods.wrapped import Estimator

# Simplest first: in a comparison, a tie goes to the earlier method.
METHODS: dict[str, type[Method]] = {
    method.kind: method
    for method in (
        *(Linear, Ridge, Lasso, ElasticNet, RelaxedLasso),
        *(BestSubset, Forward, Backward, Stepwise),
        *(Polynomial, Step, Spline, NaturalSpline, SmoothingSpline, SplineRidge, Additive),
        *(Pairwise, PairwiseLog, KNN, Tree, Compact),
    )
}


def resolve_method(method: Any) -> Method:
    """A method from its name, with default settings, or as it is."""
    if isinstance(method, Method):
        return method
    if isinstance(method, type) and issubclass(method, Method):
        raise InputError(f"{method.__name__} is a class.", hint=f"Write uc.{method.__name__}().")
    if hasattr(method, "get_params") and not isinstance(method, type):
        return Estimator.around(method)
    if method == "logistic":
        raise InputError('For classes or shares, "linear" is logistic regression. Use that name.')
    check_choice("method", method, METHODS)
    return METHODS[method]()
