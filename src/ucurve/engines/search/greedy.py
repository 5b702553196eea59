"""Searches that take one step at a time. They know only how well each step would fit."""

import numpy as np

from ucurve.engines.path import Move
from ucurve.engines.search.candidates import Candidates, Search
from ucurve.numerics.arrays import Flags, Floats

# Misfits this close are tied: the first candidate enters, and the last leaves.
_TIE = 1e-11


def start_at(search: Search, inside: Flags) -> Search:
    for candidate in np.flatnonzero(inside).tolist():
        search.enter(candidate)
    return search


def forward(search: Search, most: int, rules: Candidates | None) -> dict[int, tuple[Flags, float]]:
    """The set and its misfit at each size, adding what fits best. ``rules`` keep main effects."""
    least = int(search.inside.sum())
    by_size = {least: (search.inside.copy(), search.misfit)}
    for size in range(least + 1, most + 1):
        allowed = rules.may_enter(search.inside) if rules else ~search.inside
        search.enter(_first_best(search.try_each(allowed)[0]))
        by_size[size] = search.inside.copy(), search.misfit
    return by_size


def backward(
    search: Search, forced: Flags, rules: Candidates | None
) -> dict[int, tuple[Flags, float]]:
    """The set and its misfit at each size, dropping what is missed least."""
    most = int(search.inside.sum())
    by_size = {most: (search.inside.copy(), search.misfit)}
    for size in range(most - 1, int(forced.sum()) - 1, -1):
        allowed = search.inside & ~forced & (rules.may_leave(search.inside) if rules else True)
        search.leave(len(forced) - 1 - _first_best(search.try_each(allowed)[0][::-1]))
        by_size[size] = search.inside.copy(), search.misfit
    return by_size


def stepwise(
    search: Search, candidates: Candidates, price: float, most_size: int, most_rank: int
) -> tuple[tuple[Move, ...], bool]:
    """Make the move that lowers deviance + price · parameters most, until none does, as R's step.

    Returns the moves, and whether ``most_rank`` kept out a term that would have entered.
    """
    steps: list[Move] = []

    def score(misfit: Floats | float, rank: np.ndarray | int) -> Floats:
        return search.deviance(np.asarray(misfit)) + price * (rank + search.spare)

    while True:
        inside, now = search.inside, score(search.misfit, search.rank)
        allowed = candidates.may_enter(inside) | candidates.may_leave(inside)
        misfits, ranks = search.try_each(allowed)
        change = np.where(np.isfinite(misfits), score(misfits, ranks) - now, np.inf)
        change[~inside & (inside.sum() >= most_size)] = np.inf
        too_large = ~inside & (ranks > most_rank)
        capped = bool((change[too_large] < 0).any())
        change[too_large] = np.inf
        if len(redundant := np.flatnonzero(inside & np.isfinite(misfits) & (ranks == search.rank))):
            move = int(redundant[-1])
        elif change.min(initial=0) < -1e-7:
            move = int(np.argmax(change <= change.min() + 1e-7))
        else:
            return tuple(steps), capped
        enters = not inside[move]
        (search.enter if enters else search.leave)(move)
        after = float(score(search.misfit, search.rank))
        steps.append(Move(enters, candidates.names[move], search.rank + search.intercepts, after))


def swap(search: Search, forced: Flags) -> None:
    """Trade each member for the best outsider, until no trade fits better."""
    while True:
        before = search.misfit
        for member in np.flatnonzero(search.inside & ~forced).tolist():
            misfit = search.misfit
            search.leave(member)
            misfits = search.try_each(~search.inside)[0]
            search.enter(_first_best(misfits) if misfits.min() < misfit - _TIE else member)
        if search.misfit > before - 1e-9:
            return


def _first_best(misfits: Floats) -> int:
    return int((misfits <= misfits[misfits.argmin()] + _TIE).argmax())
