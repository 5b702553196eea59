"""A path of fitted logistic models, and what their families do alike."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.special import expit, softmax

from ucurve.data.rows import Rows
from ucurve.methods.base import Path, unseen_probability
from ucurve.methods.linear.family import LinearFamily
from ucurve.methods.linear.path import single_model
from ucurve.methods.linear.predictor import Bands
from ucurve.methods.logistic.likelihood import cholesky
from ucurve.methods.logistic.predictor import LogisticPredictor
from ucurve.methods.logistic.training import ClassTraining, Estimate
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.losses import LOG


class LogisticFamily(LinearFamily):
    def class_training(self, rows: Rows) -> ClassTraining:
        return ClassTraining(self.training(rows))

    def criteria(self, path: Path) -> dict[str, Floats]:
        n = len(path.rows)
        deviance = 2 * n * path.mean_loss(path.rows, LOG)
        if self.design.width + self.design.intercept >= n:  # They would reward an exact fit.
            return {"deviance": deviance}
        return {
            "deviance": deviance,
            "aic": deviance + 2 * path.df,
            "bic": deviance + np.log(n) * path.df,
        }

    def newton_work(self, width: float, hessians: float, gradients: float) -> float:
        """The work of so many Hessians and gradients in every fit."""
        assert self.design.classes is not None
        n, m = len(self.sample), len(self.design.classes) - 1
        hessian = 60_000 * m + n * width * m * (3 + width * m / 25) + (width * m) ** 3 / 50
        return self.space.fits * (
            hessians * hessian + gradients * (70_000 * m + n * m * (25 + width))
        )


class LogisticPath(Path):
    """Models from θ (knob, contrast, column). ``symmetric`` shows every class's coefficients."""

    def __init__(
        self,
        data: ClassTraining,
        knobs: Floats,
        theta: Floats,
        df: Floats,
        Q: Floats | None = None,
        symmetric: bool = False,
    ) -> None:
        training, classes = data.training, data.training.regression.design.classes
        super().__init__(training.regression.sample, training.rows, knobs, df)
        assert classes is not None
        self.regression, self.mean, self.present = training.regression, training.mean, data.present
        self.classes = len(classes)
        # Logits are kept against a reference class, which needs none of its own.
        Q = data.likelihood.Q if Q is None else Q
        reference = int(len(Q) == len(classes) == 2 and classes.positive == 0)
        self.modelled = np.arange(len(Q))
        if len(Q) <= 2 or not symmetric:
            self.modelled, Q = np.delete(self.modelled, reference), Q - Q[reference]
        else:
            theta = theta.copy()
            theta[:, :, 0] = (theta[:, :, 0] @ (Q - Q.mean(axis=0)).T) @ Q
        self.to_logits = Q[self.modelled]
        beta = (self.to_logits @ theta).reshape(-1, training.width + 1).T
        self.level, self.slopes = training.in_design_units(beta[1:], beta[0])

    def predict(self, index: Ints) -> Floats:
        return self._probabilities(index, slice(None), len(self.knobs))

    def predict_at(self, index: Ints, position: int) -> Floats:
        own = slice(position * len(self.modelled), (position + 1) * len(self.modelled))
        return np.concatenate([self._probabilities(rows, own, 1)[:, 0] for rows in chunks(index)])

    def model(self, position: int) -> LogisticPredictor:
        own = range(position * len(self.modelled), (position + 1) * len(self.modelled))
        logits = (
            single_model(self.regression, self.mean, self.level[k], self.slopes[:, k]) for k in own
        )
        return LogisticPredictor(self.present[self.modelled], tuple(logits))

    def with_bands(
        self, model: LogisticPredictor, data: ClassTraining, axes: Floats, H: Floats
    ) -> LogisticPredictor:
        """Add the covariance (nH)⁻¹ of parameters that ``axes`` takes to the columns of Z."""
        training = data.training
        inverse = dtrtri(cholesky(H, np.zeros(len(H))))[0] / np.sqrt(training.n)
        logits = []
        for weights, logit in zip(self.to_logits, model.logits, strict=True):
            root = axes @ np.tensordot(weights, inverse.reshape(len(weights), axes.shape[1], -1), 1)
            slopes = training.unscale(root[1:])
            level = root[0] - training.intercept * self.mean[:-1] @ slopes
            logits.append(replace(logit, bands=Bands(np.vstack([level, slopes]), np.inf)))
        return replace(model, logits=tuple(logits))

    def coefficients(self) -> Floats | None:
        if self.regression.design is not self.sample.design:
            return None
        intercepts = self.level - self.regression.origin[:-1] @ self.slopes
        return np.column_stack([intercepts, self.slopes.T]).reshape(
            len(self.knobs), len(self.modelled), -1
        )

    def _probabilities(self, index: Ints, columns: slice, knobs: int) -> Floats:
        logits = self.level[columns] + self.regression.shifted(index) @ self.slopes[:, columns]
        found = np.zeros((len(index), knobs, len(self.present)))
        if len(self.present) == 2:
            own = self.modelled[0]
            found[..., own], found[..., 1 - own] = expit(logits), expit(-logits)
        else:
            found[..., self.modelled] = logits.reshape(len(index), knobs, -1)
            found = softmax(found, axis=2)
        if len(self.present) == self.classes:
            return found
        unseen = unseen_probability(len(self.rows), self.classes)
        every = np.full((len(index), knobs, self.classes), unseen)
        every[..., self.present] = found * (1 - unseen * (self.classes - len(self.present)))
        return every


def fitted_path(data: ClassTraining, knobs: Floats, estimates: Sequence[Estimate]) -> LogisticPath:
    """A path of maximum-likelihood fits."""
    df = np.array([float(estimate.rank * len(estimate.theta)) for estimate in estimates])
    path = LogisticPath(data, knobs, np.array([estimate.theta for estimate in estimates]), df)
    path.separated = separating_terms(data, estimates)
    return path


def refit(data: ClassTraining, sets: Sequence[Ints]) -> list[Estimate]:
    """Maximum likelihood on each set of columns, each from the one before if it holds that."""
    estimates: list[Estimate] = []
    for k, columns in enumerate(sets):
        grows = k and np.isin(sets[k - 1], columns).all()
        if grows and len(columns) == len(sets[k - 1]):
            estimates.append(estimates[-1])
        else:
            estimates.append(data.maximise(columns, estimates[-1].theta if grows else None))
    return estimates


def separating_terms(
    data: ClassTraining, estimates: Sequence[Estimate]
) -> dict[int, tuple[str, ...]]:
    """The terms to blame at each position: those that separate a class alone, or all that help."""
    design, found = data.training.regression.design, {}
    Z, y = data.likelihood.Z, data.likelihood.y
    owner = np.repeat(np.arange(len(design.terms)), [len(span) for span in design.spans])
    for position, estimate in enumerate(estimates):
        if not len(columns := np.flatnonzero(estimate.runaway[1:])):
            continue
        part, alone = Z[:, columns + 1], np.zeros(len(columns), dtype=np.bool_)
        for own in (y == c for c in range(len(data.present))):
            inside, outside = part[own], part[~own]
            alone |= (inside.min(axis=0) >= outside.max(axis=0)) | (
                inside.max(axis=0) <= outside.min(axis=0)
            )
        # Where only some rows are separated, every flagged column has a part in it.
        blamed = columns[alone] if alone.any() and len(columns) == len(estimate.kept) else columns
        found[position] = tuple(design.term_names[t] for t in np.unique(owner[blamed]))
    return found
