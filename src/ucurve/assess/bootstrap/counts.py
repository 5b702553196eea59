"""Least-squares replicates without refitting: a resample is a count for each row.

On orthonormal columns U with residuals e, a replicate moves the fit by δ = (UᵀCU)⁻¹UᵀCe. The
moments of a whole batch are one product of its counts C with each row's own cross-products.
"""

from typing import Any

import numpy as np

from ucurve.assess.bootstrap.refits import Refits, Refitter
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.losses import SQUARED

_MOST_HELD = 8_000_000
_MOST_RANK = 60


class CountRefitter:
    def __init__(self, plain: Refitter, basis: Floats, to_values: Floats) -> None:
        """The ``basis`` is orthonormal under the weights; ``to_values`` takes δ to the values."""
        sample, fit = plain.sample, plain.fit
        self.plain, self.basis, self.to_values = plain, basis, to_values
        self.root_w = np.sqrt(sample.w * sample.mean_weight)
        self.fitted = fit.model.predict(sample.X, sample.design, sample.offset)
        self.rows = np.column_stack([basis, sample.y - self.fitted]) * self.root_w[:, None]
        self.upper = np.triu_indices(self.rows.shape[1])
        held = len(sample) * len(self.upper[0]) <= _MOST_HELD
        self._products = self._products_of(np.arange(len(sample))) if held else None

    def run(self, draws: list[tuple[Ints, Floats | None]], seeds: list[int]) -> Refits:
        sample, n, rank = self.plain.sample, len(self.rows), self.basis.shape[1]
        if draws[0][1] is not None:  # The same rows, with new targets.
            deviations = (np.array([y for _, y in draws]) - self.fitted) * self.root_w
            change = deviations @ self.rows[:, :-1]
            return Refits(self.plain.estimate + change @ self.to_values.T, np.zeros(n), np.zeros(n))
        counts = np.array([np.bincount(index, minlength=n) for index, _ in draws], dtype=np.float64)
        M = self._moments(counts)
        # The least eigenvalue is at least 1 less the distance from the identity.
        sound = np.linalg.norm(M[:, :rank, :rank] - np.eye(rank), axis=(1, 2)) < 0.99
        sound[~sound] = np.linalg.eigvalsh(M[~sound, :rank, :rank])[:, 0] > 1e-10
        change = np.full((len(draws), rank), np.nan)
        change[sound] = np.linalg.solve(M[sound, :rank, :rank], M[sound, :rank, rank:])[..., 0]
        predicted, out = change[sound] @ self.basis.T, (counts == 0)[sound]
        if self.plain.loss == SQUARED:
            predicted -= sample.y - self.fitted
            losses = np.square(predicted, out=predicted)
        else:
            losses = self.plain.loss.of(sample.y, (predicted + self.fitted).T).T
        return Refits(
            self.plain.estimate + change @ self.to_values.T,
            np.einsum("bi,bi->i", losses, out),
            out.sum(axis=0, dtype=np.float64),
            why="" if sound.all() else "a level was not drawn, or columns became collinear",
        )

    def _products_of(self, index: Ints) -> Floats:
        rows = self.rows[index]
        return np.asarray(rows.take(self.upper[0], axis=1) * rows.take(self.upper[1], axis=1))

    def _moments(self, counts: Floats) -> Floats:
        width = self.rows.shape[1]
        if width > _MOST_RANK:
            drawn = (self.rows[times > 0] * np.sqrt(times[times > 0])[:, None] for times in counts)
            return np.array([rows.T @ rows for rows in drawn])
        packed: Any
        if self._products is not None:
            packed = counts @ self._products
        else:
            packed = sum(
                counts[:, rows] @ self._products_of(rows)
                for rows in chunks(np.arange(len(self.rows)))
            )
        M = np.empty((len(counts), width, width))
        M[:, self.upper[0], self.upper[1]] = M[:, self.upper[1], self.upper[0]] = packed
        return M
