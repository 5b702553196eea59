"""The responses that ``family=`` names."""

from typing import TypeAlias

from ucurve.errors import InputError, check_choice
from ucurve.options import TargetOptions
from ucurve.responses.binomial import Binomial
from ucurve.responses.distribution import Distribution
from ucurve.responses.gamma import Gamma
from ucurve.responses.gaussian import Gaussian
from ucurve.responses.negative_binomial import NegativeBinomial
from ucurve.responses.ordinal import Ordinal
from ucurve.responses.poisson import Poisson
from ucurve.responses.quantile import Quantile
from ucurve.responses.tweedie import Tweedie

Numeric: TypeAlias = Distribution | Quantile

FAMILIES: dict[str, type[Numeric]] = {
    family.kind: family
    for family in (Gaussian, Poisson, NegativeBinomial, Gamma, Tweedie, Binomial, Quantile)
}


def _name(options: TargetOptions) -> str:
    return "-".join(str(options.get("family")).lower().replace("_", " ").split())


def is_rating(options: TargetOptions) -> bool:
    """Whether the caller asks for the ordinal family, by its name or by giving the order."""
    has_order = options.get("family") is None and options.get("classes") is not None
    return has_order or _name(options) == Ordinal.kind


def resolve_family(options: TargetOptions) -> Numeric | None:
    """A number's response, from its name or as it is. Otherwise the target will decide."""
    family, name = options.get("family"), _name(options)
    power, quantile = options.get("power"), options.get("quantile")
    if power is not None and name != Tweedie.kind:
        raise InputError("Only the Tweedie family has a power.", hint='Add family="tweedie".')
    if quantile is not None and name != Quantile.kind:
        raise InputError("quantile= is for the quantile family.", hint='Add family="quantile".')
    if power is not None:
        return Tweedie(power)
    if quantile is not None:
        return Quantile(quantile)
    if family is None or isinstance(family, Numeric):
        return family
    check_choice("family", name, [*FAMILIES, Ordinal.kind])
    return None if name == Ordinal.kind else FAMILIES[name]()
