"""What a model's terms come to on average over the training rows. A model file keeps this."""

from dataclasses import dataclass

from ucurve.data.encoding.design import Design, Factor, Term
from ucurve.models.base import Effect
from ucurve.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class MainPart:
    """What an interaction of ``features`` does along one ``factor``, averaged over the rest."""

    features: tuple[int, ...]
    factor: Factor
    output: int
    slopes: Floats
    centre: float

    def value(self, X: Floats, design: Design) -> Floats:
        return design.columns(Term((self.factor,)), X) @ self.slopes - self.centre


@dataclass(frozen=True, eq=False)
class Averages:
    """The ``effects`` of whole variables, which stand in for those of the ``covered`` features."""

    effects: tuple[Effect, ...] = ()
    covered: tuple[int, ...] = ()
    mains: tuple[MainPart, ...] = ()

    def check(self, design: Design) -> None:
        for each in self.effects:
            levels = len(each.bands or each.describe(design).levels) or len(each.x)
            if not each.x.shape == each.effect.shape == each.se.shape == (levels,):
                raise ValueError("an effect does not match its variable")
        for main in self.mains:
            if not {main.factor.feature, *main.features} <= set(range(len(design.features))):
                raise ValueError("an interaction names no feature")
            if main.slopes.shape != (design.factor_width(main.factor),):
                raise ValueError("an interaction does not match its factors")
