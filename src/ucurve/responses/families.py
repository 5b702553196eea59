"""The responses that ``family=`` names."""

from ucurve.errors import InputError, check_choice
from ucurve.responses.base import Response
from ucurve.responses.binomial import Binomial
from ucurve.responses.distribution import Distribution
from ucurve.responses.gamma import Gamma
from ucurve.responses.gaussian import Gaussian
from ucurve.responses.poisson import Poisson
from ucurve.responses.tweedie import Tweedie

FAMILIES: dict[str, type[Distribution]] = {
    family.kind: family for family in (Gaussian, Poisson, Gamma, Tweedie, Binomial)
}


def resolve_family(family: str | Response | None, power: float | None) -> Distribution | None:
    """A response from its name, or as it is. With none, the target will decide."""
    if power is not None:
        if str(family).lower() != Tweedie.kind:
            raise InputError("Only the Tweedie family has a power.", hint='Add family="tweedie".')
        return Tweedie(power)
    if family is None or isinstance(family, Response):
        return family if isinstance(family, Distribution) else None
    check_choice("family", str(family).lower(), FAMILIES)
    return FAMILIES[family.lower()]()
