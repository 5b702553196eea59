"""ucurve as scikit-learn estimators, for pipelines and searches."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from ucurve.api.compare import compare
from ucurve.api.fit import fit
from ucurve.errors import InputError
from ucurve.methods.base import Method
from ucurve.options import RunOptions
from ucurve.signatures import with_help_of

__all__ = ["Classifier", "Regressor"]


@dataclass(eq=False, repr=False)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. Their parameters are those of :func:`ucurve.fit`."""

    method: str | Method = "auto"
    _: KW_ONLY
    grid: Any = None
    cv: Any = 10
    select: str = "min"
    loss: Any = None
    seed: int = 0
    jobs: int | None = None
    offset: str | None = None
    counts: str | None = None
    levels: str | None = None
    na_values: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: Any, *, training: bool) -> Any:
        """The validated rows. A data frame stays one, so that it may hold categories."""
        if not training:
            check_is_fitted(self)
        if nw.dependencies.is_into_dataframe(X) and (training or self._took_frame):
            return validate_data(self, X, reset=training, skip_check_array=True)
        least = 2 if training else 1
        X = validate_data(
            self, X, reset=training, ensure_all_finite="allow-nan", ensure_min_samples=least
        )
        if training or not self._took_frame:
            return X
        return dict(zip(self._columns, X.T, strict=True))

    def _target(self, y: Any) -> Any:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)

    def _fit(self, X: Any, y: Any, **arguments: Any) -> Self:
        """Fit the model, with any ``arguments`` that are not None in place of the parameters."""
        self._took_frame = not isinstance(X, np.ndarray)
        self._columns = list(map(str, nw.from_native(X).columns)) if self._took_frame else []
        given = self.get_params(deep=False)
        del given["method"], given["grid"]
        for name, value in arguments.items():  # As scikit-learn does, it matches rows by position.
            if value is not None:
                given[name] = value.to_numpy() if hasattr(value, "to_numpy") else value
        given["na_values"] = self._codes_in_columns(X)
        if self.method != "auto":
            self.comparison_, self.model_ = None, fit(X, y, self.method, grid=self.grid, **given)
        elif self.grid is not None:
            raise InputError("A grid belongs to one method, so it does not go with method='auto'.")
        else:
            self.comparison_ = comparison = compare(X, y, **given)
            self.model_ = comparison.best
        return self

    def _codes_in_columns(self, X: Any) -> Any:
        """The codes for missing values, for X alone, since y may have been renumbered."""
        if self.na_values is None or isinstance(self.na_values, dict):
            return self.na_values
        return dict.fromkeys(self._columns or [f"x{j}" for j in range(X.shape[1])], self.na_values)


@with_help_of(RunOptions)
@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """A tuned model of a number, a count, an amount or a share, for scikit-learn.

    After ``fit``, ``model_`` is the :class:`ucurve.Model`, and ``comparison_`` any comparison.
    ``exposure``, ``offset`` and ``counts`` name columns of X, so that they go with the rows through
    any search; or give their values to ``fit`` and ``predict``. With ``family="binomial"``, y may
    have two columns: the successes and the failures.

    Args:
        method: A name, a method object, or "auto" to compare them all.
        grid: The knob's values to try, in place of the method's own.

    Example:
        >>> regressor = uc.estimators.Regressor("linear", cv=None)
        >>> regressor.fit([[1], [2], [3]], [2, 4, 6]).predict([[4]]).round()
        array([8.])
    """

    family: str | None = None
    power: float | None = None
    quantile: float | None = None
    exposure: str | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family in (
            "poisson",
            "negative-binomial",
            "gamma",
            "tweedie",
        )
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        exposure: Any = None,
        offset: Any = None,
        counts: Any = None,
    ) -> Self:
        X = self._rows(X, training=True)
        if self.family == "binomial" and np.shape(y)[1:] == (2,):
            successes, failures = check_array(y, ensure_non_negative=True, input_name="y").T
            trials = successes + failures
            y = successes / np.where(trials == 0, 1, trials)
            sample_weight = trials if sample_weight is None else trials * np.asarray(sample_weight)
        y = self._target(y).astype(np.float64)
        roles = {"weights": sample_weight, "group": groups, "offset": offset, "counts": counts}
        return self._fit(X, y, task="regression", exposure=exposure, **roles)

    def predict(self, X: Any, *, exposure: Any = None, offset: Any = None) -> np.ndarray:
        X = self._rows(X, training=False)
        return self.model_.predict(X, exposure=exposure, offset=offset)


@with_help_of(RunOptions)
@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A tuned model of classes, for scikit-learn.

    After ``fit``, ``model_`` is the :class:`ucurve.Model`.

    Args:
        method: A name, a method object, or "auto" to compare them all.
        grid: The knob's values to try, in place of the method's own.

    Example:
        >>> classifier = uc.estimators.Classifier("linear", cv=None)
        >>> classifier.fit([[1], [2], [3], [4]], [0, 1, 0, 1]).predict([[5]])
        array([1])
    """

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        offset: Any = None,
        counts: Any = None,
    ) -> Self:
        X, y = self._rows(X, training=True), self._target(y)
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        roles = {"weights": sample_weight, "group": groups, "offset": offset, "counts": counts}
        return self._fit(X, positions, task="classification", **roles)

    def predict_proba(self, X: Any, *, offset: Any = None) -> np.ndarray:
        X = self._rows(X, training=False)
        known = self.model_.predict_proba(X, offset=offset)
        every = np.zeros((len(known), len(self.classes_)))  # A class may have had weight 0.
        every[:, self.model_.classes] = known
        return every

    def predict(self, X: Any, *, offset: Any = None) -> np.ndarray:
        X = self._rows(X, training=False)
        return np.asarray(self.classes_[self.model_.predict(X, offset=offset)])
