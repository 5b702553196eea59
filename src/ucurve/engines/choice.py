"""Which engine a response gets."""

from ucurve.data.encoding.design import Design
from ucurve.engines.base import Engine
from ucurve.engines.least_squares.engine import LeastSquares
from ucurve.engines.newton.engine import Newton
from ucurve.engines.newton.quantiles import QuantileEngine
from ucurve.engines.newton.streamed.engine import StreamedNewton
from ucurve.engines.workspace import Workspace
from ucurve.responses.quantile import Quantile


def engine_for(space: Workspace, design: Design) -> Engine:
    if design.response.is_least_squares:
        return LeastSquares(space, design)
    if isinstance(design.response, Quantile):
        return QuantileEngine(space, design)
    return (Newton if space.sample.stream is None else StreamedNewton)(space, design)
