"""Which engine a response gets."""

from ucurve.data.encoding.design import Design
from ucurve.engines.base import Engine
from ucurve.engines.least_squares.engine import LeastSquares
from ucurve.engines.newton.engine import Newton
from ucurve.engines.workspace import Workspace


def engine_for(space: Workspace, design: Design) -> Engine:
    return (LeastSquares if design.response.is_least_squares else Newton)(space, design)
