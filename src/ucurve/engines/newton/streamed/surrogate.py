"""The quadratic that stands in for a stream's rows."""

from dataclasses import dataclass

import numpy as np

from ucurve.engines.newton.solver import Objective, Point
from ucurve.numerics.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Expansion:
    """Each fold's loss and gradient at a ``centre``. Its Hessian is a blend of some anchors'."""

    centre: Floats
    losses: Floats
    gradients: Floats
    anchors: tuple[tuple[float, Floats], ...]

    def hessian(self, folds: Flags) -> Floats:
        return np.asarray(sum(np.tensordot(share * folds, H, 1) for share, H in self.anchors))

    def losses_at(self, point: Floats) -> Floats:
        """Each fold's loss at a point that is near."""
        step = (point - self.centre).ravel()
        curvature = sum(share * (H @ step) for share, H in self.anchors)
        return np.asarray(self.losses + (self.gradients + curvature / 2) @ step)


@dataclass(frozen=True)
class Surrogate(Objective):
    """The loss of some rows in memory, plus ``level`` + ``slope``·θ + θᵀ ``curvature`` θ / 2."""

    level: float
    slope: Floats
    curvature: Floats

    def at(self, theta: Floats) -> Point:
        rows, flat = super().at(theta), theta.ravel()
        bend = self.curvature @ flat
        loss = rows.loss + self.level + float((self.slope + bend / 2) @ flat)
        gradient = rows.gradient + (self.slope + bend).reshape(theta.shape)
        return Point(theta, loss, gradient, rows.state)

    def hessian(
        self, point: Point, columns: Ints | None = None, *, expected: bool = False
    ) -> Floats:
        places = np.arange(point.theta.size).reshape(len(point.theta), -1)
        used = (places if columns is None else places[:, columns]).ravel()
        rows = super().hessian(point, columns, expected=expected)
        return np.asarray(rows + self.curvature.take(used, 0).take(used, 1))
