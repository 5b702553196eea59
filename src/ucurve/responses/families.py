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
    settings = {"tweedie": options.get("power"), "quantile": options.get("quantile")}
    for owner, setting in (("tweedie", "power"), ("quantile", "quantile")):
        if settings[owner] is not None and name != owner:
            raise InputError(f"Only the {owner} family has a {setting}.", f'Add family="{owner}".')
    if family is None or isinstance(family, Numeric):
        return family
    check_choice("family", name, [*FAMILIES, Ordinal.kind])
    if name == Ordinal.kind:
        return None
    return FAMILIES[name]() if settings.get(name) is None else FAMILIES[name](settings[name])
