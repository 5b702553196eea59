"""The linear model of a formula with fixed effects, as in y ~ x | firm + year."""

import numpy as np

from ucurve.data.rows import Rows
from ucurve.engines.absorbed.errors import WITHIN_KINDS, with_within_tests
from ucurve.engines.absorbed.fixed import fit_within
from ucurve.engines.path import Path
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, Note, count, listing
from ucurve.methods.base import PreparedMethod
from ucurve.models.base import FittedModel
from ucurve.numerics.arrays import Floats, Ints, slices
from ucurve.numerics.memory import check_memory

_UNSETTLED = Note(
    "not-converged",
    "A slope has no finite estimate, since with the fixed effects it sets some rows apart. There "
    "are no tests.",
)


class PreparedFixedEffects(PreparedMethod):
    def __init__(self, space: Workspace, se: str) -> None:
        super().__init__(space)
        self.se, design, X = se, self.sample.design, self.sample.X
        if se not in WITHIN_KINDS:
            raise InputError(
                f"With fixed effects, there are no {se!r} standard errors.",
                hint=f"Use one of {listing(WITHIN_KINDS)}.",
            )
        if self.sample.response.contrasts > 1:
            raise InputError("Fixed effects are for a number or two classes, and not for more.")
        check_memory(32.0 * len(X) * design.width, f"A model of {design.width:,} columns", "")
        self.columns = np.empty((design.width, len(X)))
        for some in slices(len(X), 2**13):
            self.columns[:, some] = design.matrix(X[some]).T
        self.levels = X.T[list(design.absorbed)].astype(np.int64)

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        return _WithinPath(self, rows, knobs)

    def work(self) -> float:
        return self.space.fits * 200.0 * (self.columns.size + self.levels.size)


class _WithinPath(Path):
    def __init__(self, prepared: PreparedFixedEffects, rows: Rows, knobs: Floats) -> None:
        sample, space = prepared.sample, prepared.space
        fit = fit_within(sample, prepared.columns, prepared.levels, rows.index)
        super().__init__(sample, rows, knobs, np.array([len(fit.kept) + fit.absorbed], dtype=float))
        self.prepared, self._model, self._left_out = prepared, fit.model, len(rows) - len(fit.index)
        if rows.is_everything:
            clusters = space.clusters if space.is_grouped else ()
            self._model = with_within_tests(fit, sample, clusters, prepared.se)
            self.notes += [] if fit.converged else [_UNSETTLED]
        self.chunk = 2**15

    def without_offset(self, index: Ints) -> Floats:
        model, (predictor,) = self._model, self._model.predictors
        columns = self.prepared.columns.take(index, axis=1) - predictor.origin[:, None]
        eta = predictor.level + predictor.slopes @ columns
        for term, levels in zip(model.absorbed, self.prepared.levels, strict=True):
            eta += term.coefficients[0].take(levels[index])
        return model.link.predict(eta[:, None, None])

    def model(self, position: int) -> FittedModel:
        return self._model

    def coefficients(self) -> Floats:
        (predictor,) = self._model.predictors
        return np.nan_to_num(predictor.with_intercept(self._model.dropped))[None, None]

    def notes_at(self, position: int) -> list[Note]:
        notes = []
        if names := tuple(self.sample.design.names[j] for j in self._model.dropped):
            message = (
                f"Dropped {listing(names)}, which the fixed effects or other columns determine."
            )
            notes.append(Note("collinear", message, names))
        if self._left_out:
            message = (
                f"The estimates and tests leave out {count(self._left_out, 'row')} that the fixed "
                "effects fit exactly, such as one that is alone in its level."
            )
            notes.append(Note("singletons", message))
        return notes
