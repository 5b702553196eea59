"""The additive model: a penalised spline for each number, with its smoothness chosen by REML."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from ucurve.data.bases import splines
from ucurve.data.bases.basis import MOST_COLUMNS, Basis
from ucurve.data.bases.splines import SMOOTH_KNOTS
from ucurve.data.encoding.design import Design, DesignTerm
from ucurve.data.rows import Rows
from ucurve.engines.constraints import Constraints
from ucurve.engines.path import Path
from ucurve.engines.penalty import Blocks
from ucurve.engines.workspace import Workspace
from ucurve.errors import InputError, check_flag, check_whole
from ucurve.methods import shape
from ucurve.methods.base import Knob, PreparedMethod, Tunable
from ucurve.methods.expansion import distinct_values, with_bases, with_every_level
from ucurve.methods.linear import PreparedOnDesign
from ucurve.numerics.arrays import Floats

# REML is steadier than cross-validation, so a wider grid predicts worse.
_MULTIPLIERS = np.array([4, 2, 1, 0.5, 0.25])
_LEAST_DISTINCT = 4
_MOST_WIDTH = 4_000


@dataclass(frozen=True, kw_only=True)
class Additive(Tunable):
    """A sum of smooth curves, each as wiggly as the data can support.

    Args:
        grid: Multipliers to try, of the penalties that REML chooses.
        k: The knots in each curve.
        shrink: Whether lines and categories are penalised too, so that a term can vanish.
        monotone: A direction for some numeric predictors: 1 if the prediction may only rise with
            it, or −1 if it may only fall.

    Example:
        >>> model = uc.fit(example="diabetes", method=uc.Additive(monotone={"bmi": 1}))
        >>> model.effects().filter(variable="bmi")["effect"].is_sorted()
        True
    """

    kind = "additive"
    knob = Knob("multiplier", large_is_simple=True, least=1e-9, most=1e9)
    untestable = "its penalties shrink the estimates; see the bands of model.effects()"
    allowance = 3

    k: int = SMOOTH_KNOTS
    shrink: bool = True
    monotone: dict[str, int] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "k", check_whole("k", self.k, 3, MOST_COLUMNS))
        object.__setattr__(self, "shrink", check_flag("shrink", self.shrink))
        object.__setattr__(self, "monotone", shape.directions(self.monotone))

    def prepare(self, space: Workspace) -> PreparedMethod:
        if (width := _planned_width(space, self.k)) > _MOST_WIDTH:
            raise InputError(
                f"An additive model of these predictors has {width:,} columns; the limit is "
                f"{_MOST_WIDTH:,}.",
                hint="Use fewer predictors, or fewer knots k.",
            )
        design = space.sample.design
        # Plain numbers become smooths, unless the formula names its own with s().
        if not any(map(_smooth_factors, design.terms)):
            design = with_bases(space, _LEAST_DISTINCT, self._smooth)
        design = with_every_level(design) if self.shrink else design
        blocks = _blocks(design, self.shrink)
        if signs := shape.signs(self.monotone, design):
            blocks = replace(blocks, constraints=_monotone(design, signs))
        return PreparedAdditive(space, design, blocks)

    def _smooth(self, name: str, x: Floats, distinct: int) -> tuple[Basis, str]:
        return splines.smooth(x, min(self.k, distinct)), f"s({name})"


class PreparedAdditive(PreparedOnDesign):
    def __init__(self, space: Workspace, design: Design, blocks: Blocks) -> None:
        super().__init__(space, design)
        self.blocks = blocks

    def default_grid(self) -> Floats:
        return _MULTIPLIERS

    def fit(self, rows: Rows, knobs: Floats) -> Path:
        training = self.engine.training(rows)
        return self.engine.path(training, knobs, self.engine.smooth(training, self.blocks, knobs))

    def work(self) -> float:
        return self.engine.smooth_work()

    def criteria(self, path: Path) -> dict[str, Floats]:
        return self.engine.smooth_criteria(path)

    def is_limit(self, path: Path, position: int) -> bool:
        """Whether the knob reaches an end of the default grid, which is narrow on purpose."""
        return bool(not _MULTIPLIERS[-1] < path.knobs[position] < _MULTIPLIERS[0])


def _blocks(design: Design, shrink: bool) -> Blocks:
    """The penalty's blocks: each smooth's wiggles and, with ``shrink``, the rest of each term.

    In a product of smooths, each choice of the factors that wiggle is a block, as in mgcv's t2.
    """
    block, raw = np.full(design.width, -1), np.zeros(design.width, dtype=np.bool_)
    first = 0
    for term, span in zip(design.terms, design.spans, strict=True):
        columns = np.arange(span.start, span.stop - term.marked)
        widths = [design.factor_width(factor) for factor in term.factors]
        smooths, wiggles = _smooth_factors(term), np.zeros(len(columns), dtype=np.int64)
        for bit, k in enumerate(smooths):
            wiggles += 2**bit * (np.arange(len(columns)) // prod(widths[:k]) % widths[k] > 0)
        block[columns] = np.where(shrink | (wiggles > 0), first + wiggles, -1)
        raw[columns] = design.is_category(term) | (wiggles > 0)
        first += 2 ** len(smooths) + 1
        if shrink and term.marked:
            block[span.stop - 1] = first - 1
    return Blocks(block, raw, shrink)


def _monotone(design: Design, signs: Mapping[int, int]) -> Constraints:
    """Constraints on each feature's one term, a line or a smooth, whose first column is a line."""
    rows, inward = [], np.zeros(design.width)
    for j, sign in signs.items():
        uses = [t for t, term in enumerate(design.terms) if j in (f.feature for f in term.factors)]
        term, span = design.terms[uses[0]], design.spans[uses[0]]
        basis = term.factors[0].basis
        if len(uses) + len(term.factors) > 2 or not isinstance(basis, splines.Smooth | None):
            name = design.features[j].name
            raise InputError(
                f"An additive model can be monotone in {name!r} only if its one term is {name} or "
                f"s({name}).",
                hint="The pairwise model can be monotone with interactions.",
            )
        slopes = np.ones((1, 1)) if basis is None else basis.slope_bounds()
        after = design.width - span.start - slopes.shape[1]
        rows.append(np.pad(sign * slopes, ((0, 0), (span.start, after))))
        inward[span.start] = sign
    return Constraints(np.vstack(rows), inward)


def _planned_width(space: Workspace, knots: int) -> int:
    """The design's approximate number of columns, without making it."""
    design = space.sample.design
    distinct = (distinct_values(space, term) for term in design.terms)
    return design.width + sum(min(knots, n) - 2 for n in distinct if n >= _LEAST_DISTINCT)


def _smooth_factors(term: DesignTerm) -> list[int]:
    return [k for k, factor in enumerate(term.factors) if isinstance(factor.basis, splines.Smooth)]
