"""What a model's terms come to on average over the training rows. A model file keeps this."""

from dataclasses import dataclass

from ucurve.data.encoding.design import Design
from ucurve.models.base import Effect
from ucurve.models.terms import Term


@dataclass(frozen=True, eq=False)
class MainPart:
    """The ``term`` of one factor that an interaction of ``features`` holds within it."""

    features: tuple[int, ...]
    term: Term


@dataclass(frozen=True, eq=False)
class Averages:
    """The ``effects`` of whole variables, which stand in for those of the ``covered`` features."""

    effects: tuple[Effect, ...] = ()
    covered: tuple[int, ...] = ()
    mains: tuple[MainPart, ...] = ()

    def check(self, design: Design, outputs: int) -> None:
        for effect in self.effects:
            levels = len(effect.bands or effect.describe(design).levels) or len(effect.x)
            parts = effect.x, effect.effect, effect.se, effect.df, effect.shift
            if any(part is not None and part.shape != (levels,) for part in parts):
                raise ValueError("an effect does not match its variable")
        for main in self.mains:
            main.term.check(design, outputs)
            if not set(main.features) <= set(range(len(design.features))):
                raise ValueError("an interaction names no feature")
