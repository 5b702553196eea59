"""The pairwise model: a curve for each predictor, and tables for some pairs and triples."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ucurve.engines.workspace import Workspace
from ucurve.errors import check_choice, check_whole
from ucurve.methods import shape
from ucurve.methods.base import Knob, PreparedMethod, Tunable
from ucurve.methods.pairwise.prepared import PreparedPairwise
from ucurve.methods.pairwise.streamed import StreamedPairwise


@dataclass(frozen=True, kw_only=True)
class Pairwise(Tunable):
    """A curve for each predictor, and a table for each of some pairs and triples of them.

    Args:
        grid: The numbers of pairs and triples to try. One that gains too little is left out.
        link: ``"log"`` makes the terms multiply, for a gaussian target that is never negative,
            or a quantile of one above 0.
            By default, the link is the family's own.
        monotone: For some numeric predictors, 1 if the prediction may only rise with it, or -1
            if it may only fall.
        pairs: Pairs or triples that every model has, as ``("age", "area")`` or ``"age:area"``.
        order: The most predictors in a term: 3, or 2 to keep to pairs.

    Example:
        >>> method = uc.Pairwise(monotone={"bmi": 1}, pairs=[("age", "sex")], grid=[1])
        >>> model = uc.fit(example="diabetes", method=method)
        >>> model.terms["term"][-1]
        'age:sex'
    """

    kind = "pairwise"
    knob = Knob("interactions", large_is_simple=False, whole=True, most=1_000)
    untestable = "its priors shrink the estimates; see model.effects()"
    streamed = "all"
    allowance = 20

    link: str | None = None
    monotone: dict[str, int] = field(default_factory=dict, hash=False)
    pairs: Sequence[str | Sequence[str]] = ()
    order: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.link is not None:
            check_choice("link", self.link, ["log"])
        object.__setattr__(self, "monotone", shape.directions(self.monotone))
        object.__setattr__(self, "order", check_whole("order", self.order, 2, 3))
        object.__setattr__(self, "pairs", shape.pairs(self.pairs, self.order))

    @property
    def label(self) -> str:
        return "pairwise" if self.link is None else "pairwise-log"

    def allowance_on(self, space: Workspace) -> float:
        """The allowance: 1 on a stream, where fits are slow and memory grows with the rows."""
        return self.allowance if space.sample.stream is None else 1

    def prepare(self, space: Workspace) -> PreparedMethod:
        prepared = PreparedPairwise if space.sample.stream is None else StreamedPairwise
        return prepared(space, self.link, self.monotone, self.pairs, self.order)


@dataclass(frozen=True, kw_only=True)
class PairwiseLog(Pairwise):
    kind = "pairwise-log"

    link: str | None = "log"
