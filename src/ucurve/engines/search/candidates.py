"""What a subset search chooses among, and what it finds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.engines.path import Move
from ucurve.errors import Note
from ucurve.numerics.arrays import Flags, Floats, Ints


class Candidates:
    """A design's terms, or its columns one by one. ``owner`` gives each column's candidate."""

    def __init__(self, design: Design, force: Sequence[str], by_column: bool) -> None:
        term_of = np.repeat(np.arange(len(design.terms)), [len(span) for span in design.spans])
        self.owner = np.arange(design.width) if by_column else term_of
        self.names = design.names if by_column else design.term_names
        self.forced = np.zeros(len(self.names), dtype=np.bool_)
        for name in force:
            if by_column and name in self.names:
                self.forced[self.names.index(name)] = True
            else:
                term = design.find(name, "to force in")
                self.forced[term_of == term if by_column else term] = True
        # Each row of `needs` is an interaction, and a term of some of its factors.
        terms = term_of if by_column else np.arange(len(design.terms))
        pairs = [
            (whole, part)
            for big, small in _margins(design)
            for whole in np.flatnonzero(terms == big)
            for part in np.flatnonzero(terms == small)
        ]
        self.needs = np.array(pairs, dtype=np.int64).reshape(-1, 2)

    def __len__(self) -> int:
        return len(self.names)

    def with_margins(self, inside: Flags) -> Flags:
        """A set, and the main effects of its interactions."""
        closed = inside.copy()
        closed[self.needs[inside[self.needs[:, 0]], 1]] = True
        return closed

    def may_enter(self, inside: Flags) -> Flags:
        allowed = ~inside
        allowed[self.needs[~inside[self.needs[:, 1]], 0]] = False
        return allowed

    def may_leave(self, inside: Flags) -> Flags:
        allowed = inside & ~self.forced
        allowed[self.needs[inside[self.needs[:, 0]], 1]] = False
        return allowed


def _margins(design: Design) -> list[tuple[int, int]]:
    if all(len(term.factors) == 1 for term in design.terms):
        return []
    keys = [frozenset((f.feature, f.label) for f in term.factors) for term in design.terms]
    with_factor: dict[tuple[int, str], list[int]] = {}
    for position, key in enumerate(keys):
        with_factor.setdefault(min(key), []).append(position)
    return [
        (big, small)
        for big, key in enumerate(keys)
        for factor in key
        for small in with_factor.get(factor, ())
        if keys[small] < key
    ]


class Search(Protocol):
    """A model that candidates enter and leave. ``misfit`` is its share of the null model's."""

    inside: Flags
    spare: int
    intercepts: int

    @property
    def misfit(self) -> float: ...

    @property
    def rank(self) -> int: ...

    def enter(self, candidate: int) -> None: ...

    def leave(self, candidate: int) -> None: ...

    def try_each(self, allowed: Flags) -> tuple[Floats, Ints]:
        """The misfit and rank if each allowed candidate alone came or went; else infinity."""

    def deviance(self, misfit: Floats) -> Floats:
        """−2 log-likelihood, of a model with ``spare`` + rank parameters."""


@dataclass
class Subsets:
    """A set of candidates for each knob. ``gaps`` says by what share a better one might fit."""

    sets: list[Flags]
    gaps: Floats | None = None
    moves: tuple[Move, ...] | None = None
    notes: list[Note] = field(default_factory=list)


class SubsetProblem(Protocol):
    """One training set, as searches see it."""

    candidates: Candidates
    n: int
    is_whole: bool

    def search(self) -> Search: ...

    def best(self, sizes: Ints, budget: int) -> Subsets: ...
