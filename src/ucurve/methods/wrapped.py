"""Any scikit-learn estimator as one more method."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.rows import Rows
from ucurve.errors import InputError, check_choice
from ucurve.methods.base import (
    FittedModel,
    Knob,
    Method,
    Path,
    PreparedMethod,
    Tunable,
    Workspace,
    unseen_probability,
)
from ucurve.numerics.arrays import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Estimator(Tunable):
    """A scikit-learn ``estimator``, with a ``grid`` of numbers for one of its ``parameter``s.

    It is given the design matrix: dummies for categories, and gaps filled. It can't be saved.
    """

    kind = "estimator"
    streams = False
    untestable = "it is a scikit-learn estimator"

    estimator: Any
    parameter: str | None = None
    large_is_simple: bool = False
    whole: bool = False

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
        """An estimator as it is, or a search over one parameter as that grid."""
        if not isinstance(grid := getattr(estimator, "param_grid", None), dict) or len(grid) != 1:
            return cls(estimator=estimator)
        ((parameter, values),) = grid.items()
        return cls(estimator=estimator.estimator, parameter=parameter, grid=values)

    @property
    def label(self) -> str:
        return type(self.estimator).__name__

    def prepare(self, space: Workspace) -> PreparedMethod:
        if space.sample.classes is not None and not hasattr(self.estimator, "predict_proba"):
            raise InputError(f"{self.label} gives no probabilities for the classes.")
        return _PreparedEstimator(space, self)


def yardstick(classes: bool) -> Method:
    """Gradient boosting as scikit-learn sets it, stopped early to suit small tables."""
    from sklearn import ensemble

    kind = (
        ensemble.HistGradientBoostingClassifier
        if classes
        else ensemble.HistGradientBoostingRegressor
    )
    return Estimator(estimator=kind(max_iter=500, early_stopping=True, random_state=0))


@dataclass(frozen=True, eq=False)
class _Fitted(FittedModel):
    estimator: Any
    rows: int

    def predict(self, X: Floats, design: Design) -> Floats:
        if design.classes is None:
            return np.asarray(self.estimator.predict(design.matrix(X)), dtype=np.float64).ravel()
        classes, present = len(design.classes), self.estimator.classes_
        found = np.full((len(X), classes), unseen := unseen_probability(self.rows, classes))
        found[:, present] = self.estimator.predict_proba(design.matrix(X)) * (
            1 - unseen * (classes - len(present))
        )
        return found

    def check(self, design: Design) -> None:
        raise ValueError("a scikit-learn estimator is never saved")


class _PreparedEstimator(PreparedMethod):
    def __init__(self, space: Workspace, settings: Estimator) -> None:
        super().__init__(space)
        self.settings = settings

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        from sklearn.base import clone

        sample, settings, index, models = self.sample, self.settings, rows.index, []
        X, y = sample.design.matrix(sample.X[index]), sample.y[index]
        weights = {"sample_weight": sample.w[index]} if sample.is_weighted else {}
        for knob in knobs.tolist():
            chosen = (
                {settings.parameter: int(knob) if settings.whole else knob}
                if settings.parameter
                else {}
            )
            try:
                fitted = clone(settings.estimator).set_params(**chosen)
                fitted.fit(X, y if sample.classes is None else y.astype(np.int64), **weights)
            except (TypeError, ValueError) as error:
                raise InputError(f"{settings.label} failed: {error}") from error
            models.append(_Fitted(fitted, len(rows)))
        return _WrappedPath(self, rows, knobs, models)


class _WrappedPath(Path):
    def __init__(
        self, prepared: PreparedMethod, rows: Rows, knobs: Floats, models: list[_Fitted]
    ) -> None:
        super().__init__(prepared.sample, rows, knobs, df=np.full(len(knobs), np.nan))
        self.models = models

    def predict(self, index: Ints) -> Floats:
        X, design = self.sample.X[index], self.sample.design
        return np.stack([model.predict(X, design) for model in self.models], axis=1)

    def model(self, position: int) -> FittedModel:
        return self.models[position]
