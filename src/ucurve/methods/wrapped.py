"""Any scikit-learn estimator as one more method."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.engines.path import Path
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, check_choice
from ucurve.methods.base import Knob, Method, PreparedMethod, Tunable
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.base import Response
from ucurve.responses.multinomial import unseen_probability
from ucurve.responses.quantile import Quantile

_LARGE_IS_SIMPLE = (
    *("alpha", "ccp_alpha", "l2_regularization", "reg_alpha", "reg_lambda", "reg_param"),
    *("min_samples_leaf", "min_samples_split", "min_impurity_decrease", "min_child_samples"),
    *("n_neighbors", "radius", "epsilon", "shrinkage", "var_smoothing"),
)
_SMALL_IS_SIMPLE = (
    *("C", "degree", "k", "n_components", "n_knots", "n_nonzero_coefs", "n_features_to_select"),
    *("max_depth", "max_leaf_nodes", "num_leaves", "max_iter", "n_estimators", "learning_rate"),
)


@dataclass(frozen=True, kw_only=True)
class Estimator(Tunable):
    """A scikit-learn estimator, as a method.

    It is given the design matrix: dummies for categories, and gaps filled. It can't be saved.

    Args:
        grid: The values of ``parameter`` to try.
        estimator: The estimator, which is cloned for each fit.
        parameter: The name of the parameter that sets its flexibility.
        large_is_simple: Whether a larger value gives a simpler model.
        whole: Whether the values are whole numbers.
        knows_simple_end: Whether ``large_is_simple`` is known, and not a guess.

    Example:
        >>> from sklearn.tree import DecisionTreeRegressor
        >>> tree = DecisionTreeRegressor(random_state=0)
        >>> method = uc.Estimator(estimator=tree, parameter="max_depth", grid=[2, 9], whole=True)
        >>> uc.fit(example="diabetes", method=method).knob
        2
    """

    kind = "estimator"
    streamed = "none"
    untestable = "it is a scikit-learn estimator"

    estimator: Any
    parameter: str | None = None
    large_is_simple: bool = False
    whole: bool = False
    knows_simple_end: bool = True

    @property
    def knob(self) -> Knob | None:  # type: ignore[override]
        if self.parameter is None:
            return None
        return Knob(self.parameter, self.large_is_simple, self.whole, least=-np.inf)

    def __post_init__(self) -> None:
        if not all(hasattr(self.estimator, name) for name in ("fit", "get_params")):
            raise InputError(f"{self.estimator!r} is not a scikit-learn estimator.")
        if (self.parameter is None) != (self.grid is None):
            raise InputError("Give both a parameter and its grid, or neither.")
        if self.grid is not None:
            check_choice("parameter", self.parameter, self.estimator.get_params())
            whole = self.whole or all(isinstance(value, Integral) for value in self.grid)
            object.__setattr__(self, "whole", whole)
        super().__post_init__()

    @classmethod
    def around(cls, estimator: Any) -> Method:
        """Wrap an estimator. A plain search over one numeric parameter becomes that grid."""
        grid = getattr(estimator, "param_grid", None)
        if not isinstance(grid, dict) or len(grid) != 1 or estimator.scoring is not None:
            return cls(estimator=estimator)
        ((parameter, values),) = grid.items()
        if not all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
            return cls(estimator=estimator)
        name = parameter.rpartition("__")[2]
        return cls(
            estimator=estimator.estimator,
            parameter=parameter,
            grid=values,
            large_is_simple=name in _LARGE_IS_SIMPLE,
            knows_simple_end=name in (*_LARGE_IS_SIMPLE, *_SMALL_IS_SIMPLE),
        )

    @property
    def label(self) -> str:
        return type(self.estimator).__name__

    def prepare(self, space: Workspace) -> PreparedMethod:
        adapter = _adapter(space.sample.response)
        if not hasattr(self.estimator, adapter.needs):
            raise InputError(f"{self.label} gives no {adapter.gives}.")
        if space.select == "1se" and not self.knows_simple_end:
            raise InputError(
                f"The one-standard-error rule can't tell which end of {self.parameter} is simple.",
                hint="Say so in uc.Estimator(estimator=, parameter=, grid=, large_is_simple=).",
            )
        return _PreparedEstimator(space, self)


def yardstick(response: Response) -> Method:
    """Gradient boosting as scikit-learn sets it, stopped early to suit small tables."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    settings: dict[str, Any] = {"max_iter": 500, "early_stopping": True, "random_state": 0}
    if _adapter(response) is _Classifier:
        return Estimator(estimator=HistGradientBoostingClassifier(**settings))
    if isinstance(response, Quantile):
        settings |= {"loss": "quantile", "quantile": response.quantile}
        return Estimator(estimator=HistGradientBoostingRegressor(**settings))
    loss = {0: "squared_error", 2: "gamma"}.get(cast("Any", response).variance_power, "poisson")
    return Estimator(estimator=HistGradientBoostingRegressor(loss=loss, **settings))


@dataclass(frozen=True, eq=False)
class _Regressor(FittedModel):
    needs: ClassVar[str] = "predict"
    gives: ClassVar[str] = "predictions"
    target_type: ClassVar[type] = np.float64

    estimator: Any
    rows: int

    def without_offset(self, X: Floats, design: Design) -> Floats:
        with _guarded(self.estimator):
            return np.asarray(self.estimator.predict(design.matrix(X)), dtype=np.float64).ravel()

    def check(self, design: Design) -> None:
        raise ValueError("a scikit-learn estimator is never saved")


@dataclass(frozen=True, eq=False)
class _Classifier(_Regressor):
    needs = "predict_proba"
    gives = "probabilities for the classes"
    target_type = np.int64

    def without_offset(self, X: Floats, design: Design) -> Floats:
        (classes,), present = design.response.shape, self.estimator.classes_
        shares = np.full((len(X), classes), unseen := unseen_probability(self.rows, classes))
        seen = 1 - unseen * (classes - len(present))
        with _guarded(self.estimator):
            shares[:, present] = self.estimator.predict_proba(design.matrix(X)) * seen
        return shares


@contextmanager
def _guarded(estimator: Any) -> Iterator[None]:
    """Report an estimator's errors, and give OpenMP one thread, since folds have the threads.

    Weights are passed by name, which metadata routing would refuse.
    """
    from sklearn import config_context

    try:  # These settings are each thread's own.
        with (
            config_context(enable_metadata_routing=False),
            _open_mp(type(estimator).__module__).limit(limits=1),
        ):
            yield
    except (TypeError, ValueError) as error:
        raise InputError(f"{type(estimator).__name__} failed: {error}") from error


@cache
def _open_mp(module: str) -> Any:
    """The OpenMP libraries, looked up for each module of estimators, which may load its own."""
    return ThreadpoolController().select(user_api="openmp")


def _as_keywords(estimator: Any, w: Floats) -> dict[str, Floats]:
    """The weights as an estimator's ``fit`` takes them. A pipeline's go to its last step."""
    from sklearn.utils.validation import has_fit_parameter

    if steps := getattr(estimator, "steps", None):
        name, last = steps[-1]
        return {f"{name}__{key}": w for key in _as_keywords(last, w)}
    if hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions"):
        return _as_keywords(estimator.estimator, w)
    # Equal weights mean nothing to an estimator that takes none.
    is_needed = np.ptp(w) or has_fit_parameter(estimator, "sample_weight")
    return {"sample_weight": w} if is_needed else {}


def _group_splits(estimator: Any, X: Floats, y: Floats, groups: Ints) -> dict[str, Any]:
    """The splits of each ``cv`` that goes by groups, since not every estimator passes those on."""
    splitters = {k: cv for k, cv in estimator.get_params().items() if k.rpartition("__")[2] == "cv"}
    owners = [name.removesuffix("cv") for name in splitters]
    return {
        name: list(cv.split(X, y, groups))
        for name, cv in splitters.items()
        # One within another search would get only some of these rows.
        if "Group" in type(cv).__name__ and sum(map(name.startswith, owners)) == 1
    }


def _adapter(response: Response) -> type[_Regressor]:
    return _Classifier if response.task == "classification" else _Regressor


class _PreparedEstimator(PreparedMethod):
    def __init__(self, space: Workspace, settings: Estimator) -> None:
        super().__init__(space)
        self.settings = settings

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        from sklearn.base import clone

        sample, settings, index, models = self.sample, self.settings, rows.index, []
        adapter, (y, w) = _adapter(sample.response), sample.rates
        X, y = sample.design.matrix(sample.X[index]), y[index].astype(adapter.target_type)
        w, more = w[index] * sample.mean_weight, dict[str, Any]()
        if not np.allclose(w, 1, rtol=1e-12, atol=0):
            more = _as_keywords(settings.estimator, w)
        groups = self.space.groups
        splits = {} if groups is None else _group_splits(settings.estimator, X, y, groups[index])
        for knob in knobs.tolist():
            chosen: dict[str, Any] = dict(splits)
            if settings.parameter:
                chosen[settings.parameter] = int(knob) if settings.whole else knob
            with _guarded(settings.estimator):
                fitted = clone(settings.estimator).set_params(**chosen)
                fitted.fit(X, y, **more)
            models.append(adapter(fitted, len(rows)))
        return _WrappedPath(self, rows, knobs, models)


class _WrappedPath(Path):
    def __init__(
        self, prepared: PreparedMethod, rows: Rows, knobs: Floats, models: list[_Regressor]
    ) -> None:
        super().__init__(prepared.sample, rows, knobs, df=np.full(len(knobs), np.nan))
        self.models = models

    def without_offset(self, index: Ints) -> Floats:
        X, design = self.sample.X[index], self.sample.design
        return np.stack([model.without_offset(X, design) for model in self.models], axis=1)

    def model(self, position: int) -> FittedModel:
        return self.models[position]
