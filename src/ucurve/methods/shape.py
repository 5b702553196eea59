"""What a caller may ask of a model's shape: that it is monotone, or has some pairs."""

from collections.abc import Iterable, Mapping
from typing import Any

from ucurve.data.encoding.design import Design
from ucurve.errors import InputError, listing, suggest


def directions(monotone: Any) -> dict[str, int]:
    """The setting ``monotone``, checked. A direction of 0 is none."""
    if monotone is None:
        return {}
    if not isinstance(monotone, Mapping):
        raise InputError(
            f"monotone must give each predictor's direction, unlike {monotone!r}.",
            hint='Write monotone={"age": -1}.',
        )
    for name, sign in monotone.items():
        if isinstance(sign, bool) or sign not in (1, -1, 0):
            raise InputError(
                f"The direction of {name!r} can't be {sign!r}.",
                hint="It is 1 if the prediction may only rise, and -1 if it may only fall.",
            )
    return {str(name): int(sign) for name, sign in monotone.items() if sign}


def signs(monotone: Mapping[str, int], design: Design) -> dict[int, int]:
    """The direction of each feature that has one, by its position."""
    if monotone and design.response.contrasts > 1:
        raise InputError("monotone needs one prediction, and three or more classes have several.")
    features = {feature.name: j for j, feature in enumerate(design.features)}
    for name in monotone:
        if name not in features:
            raise InputError(
                f"There is no predictor {name!r} to be monotone in.", hint=suggest(name, features)
            )
        feature = design.features[features[name]]
        if feature.is_categorical:
            raise InputError(
                f"{name!r} is a category, so its levels have no order to be monotone in.",
                hint="Give the levels as numbers.",
            )
        sharing = (other for other in design.features if set(other.columns) & set(feature.columns))
        if others := [other.name for other in sharing if other is not feature]:
            raise InputError(
                f"The model can't be monotone in {name!r}, since {listing(others)} moves with it.",
                hint="Let the formula use that column once.",
            )
    return {features[name]: sign for name, sign in monotone.items()}


def pairs(given: Any, order: int = 2) -> tuple[tuple[str, ...], ...]:
    """The setting ``pairs``, checked, with each as two names, or up to ``order`` of them."""
    hint = 'Write pairs=[("age", "area")]. The grid says how many to find.'
    given = () if given is None else [given] if isinstance(given, str) else given
    if not isinstance(given, Iterable):
        raise InputError(f"pairs must name pairs of predictors, unlike {given!r}.", hint=hint)
    checked = []
    for pair in given:
        names = [name.strip() for name in pair.split(":")] if isinstance(pair, str) else pair
        names = tuple(map(str, names)) if isinstance(names, Iterable) else ()
        if not 2 <= len(set(names)) == len(names) <= order:
            wanted = "pair" if order == 2 else "pair or triple"
            raise InputError(f"{pair!r} is not a {wanted} of predictors.", hint=hint)
        checked.append(names)
    return tuple(checked)
