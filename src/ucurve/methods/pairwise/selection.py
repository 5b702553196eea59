"""The choice of interactions: many are screened, and the best are ranked by their evidence."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from ucurve.methods.pairwise.backfit import Backfit
from ucurve.methods.pairwise.bins import MOST_CELLS
from ucurve.methods.pairwise.boxes import best_box
from ucurve.methods.pairwise.margins import Margins
from ucurve.methods.pairwise.screening import Shortlist
from ucurve.methods.pairwise.sweeps import Residuals
from ucurve.methods.pairwise.terms import Interaction

# Only the covariates with the largest main effects interact. The first few are tried in every
# triple, and some more beside each of the model's first pairs.
MOST_PAIRED, _IN_EVERY_TRIPLE, _BESIDE_PAIRS, _FIRST_TERMS = 100, 12, 30, 16
# A number's bins in a pair, a map and a triple: the most of these that its cells allow.
_PAIR_BINS, _MAP_BINS, _TRIPLE_BINS = (48, 32), 96, (32, 16, 10, 6, 3)
_PAIR_CELLS, _TRIPLE_CELLS, _FEWEST_CELLS = 20_000, 5_000, 400
# A pair with so many degrees of freedom is tried as a map.
_MAP_DF = 80
# A box is sought on a batch's first few pairs, if they would take this share off the deviance.
_BOXED, _BOX_SHARE, _LEAST_FOR_A_BOX, _BOX_LEVELS = 4, 0.01, 12.0, 64
# Twice the log evidence that a triple needs, and that noise gives a chosen term.
_FOR_A_TRIPLE, _BY_CHANCE = 3.0, 1.0
# A triple that is only noise costs in proportion to 1 / rows. With so many, it needs double.
_FEW_ROWS = 600
# A batch of a few terms or more is the last, unless each takes this share off the deviance.
_FEW, _LEAST_GAIN, _MANY_ROWS = 4, 1.5e-4, 200_000
# A table's evidence is overstated, so a box needs only this share of it.
_AS_GOOD = 0.85


class Rated(NamedTuple):
    """A term, and twice the log evidence for it in each linear predictor."""

    evidence: list[float]
    term: Interaction


def _rank(rated: Rated) -> float:
    return -sum(rated.evidence)


class Candidates:
    """The terms of up to ``order`` covariates that a fit may add, after the ``named`` ones."""

    def __init__(self, fit: Backfit, named: Sequence[tuple[int, ...]], order: int) -> None:
        binned, curves = fit.binned, fit.main_effects()
        self.margins, self.order, self.outputs = (
            Margins(binned, curves, fit.signs),
            order,
            len(curves),
        )
        variances = binned.by_axis((curves**2).sum(axis=0) * binned.shares)
        varies = binned.by_axis(np.sign(binned.shares)) > 1
        ranked = np.argsort(-variances, kind="stable")
        self.axes = ranked[varies[ranked]][:MOST_PAIRED].tolist()
        self.named = [term for axes in named if (term := self._table(axes, is_named=True))]
        for term in self.named:
            term.is_named = True
        self._lists = {2: Shortlist(9, named), 3: Shortlist(5, named)}
        self._mapped, self._unboxed = set[tuple[int, ...]](), set[tuple[int, ...]]()
        self._spare, self.is_spent = list[Interaction](), False
        self._least_evidence = {2: 0.0, 3: _FOR_A_TRIPLE * (1 + _FEW_ROWS / len(fit.row_weights))}

    def choose(self, fit: Backfit, number: int) -> list[Interaction]:
        """Take at most so many more terms, the best first."""
        if self.is_spent:
            return []
        residuals, chosen, gain = fit.residuals(), list[Interaction](), 0.0

        def rate(term: Interaction) -> Rated:
            return Rated([term.evidence(*given) for given in enumerate(residuals)], term)

        terms = [*self._spare, *self._shortlisted(fit, residuals, number), *self._maps(fit)]
        for term in terms:
            term.weigh(fit.w)
        rated = sorted(map(rate, terms), key=_rank)
        spare = dict.fromkeys(term for _, term in rated)
        for _, term in self._with_boxes(fit, residuals, rated):
            if len(chosen) == number:
                break
            spare.pop(term, None)
            # Terms often share their signal, so each is rated again on what the better ones leave.
            if (evidence := sum(rate(term).evidence)) > self._least_evidence[len(term.axes)]:
                for given in enumerate(residuals):
                    term.sweep(*given)
                term.clear()
                chosen.append(term)
                gain += (evidence - _BY_CHANCE) * fit.dispersion
        self._spare = list(spare)[: 2 * number + _FEW]
        self.is_spent = number >= _FEW and gain < number * _LEAST_GAIN * fit.deviance(_MANY_ROWS)
        return chosen

    def _shortlisted(
        self, fit: Backfit, residuals: list[Residuals], number: int
    ) -> Iterator[Interaction]:
        """The next terms of each order."""
        used = len(fit.interactions)
        for order, listed in self._lists.items():
            if order <= min(self.order, used + 2):  # The first term is a pair.
                if listed.is_due(used):
                    listed.screen(self._sets(fit, order), self.margins, residuals, used)
                taken = max(number, _FEW)
                sets, listed.sets = listed.sets[:taken], listed.sets[taken:]
                yield from filter(None, map(self._table, sets))

    def _sets(self, fit: Backfit, order: int) -> Iterator[tuple[int, ...]]:
        yield from combinations(
            sorted(self.axes[: _IN_EVERY_TRIPLE if order == 3 else None]), order
        )
        for term in fit.interactions[: _FIRST_TERMS if order == 3 else 0]:
            for pair in combinations(term.axes, 2):
                thirds = (j for j in self.axes[:_BESIDE_PAIRS] if j not in pair)
                yield from (tuple(sorted((*pair, j))) for j in thirds)

    def _table(self, axes: tuple[int, ...], *, is_named: bool = False) -> Interaction | None:
        """The smooth term of some axes, unless one is constant or its table is too large."""
        rows = self.margins.binned.bins.codes.shape[1]
        choices = _TRIPLE_BINS if len(axes) == 3 else _PAIR_BINS
        most = min(max(rows, _FEWEST_CELLS), _TRIPLE_CELLS)
        fitting = (m for m in choices if prod(self.margins.size(j, m) for j in axes) <= most)
        bins = next(fitting, choices[-1])
        cells = prod(self.margins.size(j, bins) for j in axes)
        if cells > (MOST_CELLS if is_named else _PAIR_CELLS):
            return None
        margins = [self.margins.of(j, bins) for j in axes]
        if not all(len(margin.spectrum) for margin in margins):
            return None
        return Interaction(self.margins.binned.bins, margins, self.outputs)

    def _maps(self, fit: Backfit) -> Iterator[Interaction]:
        """A finer table for each pair of numbers whose own has too few bins for its signal."""
        axes = self.margins.binned.axes
        for term in fit.interactions[:_FIRST_TERMS]:
            is_rich = len(term.axes) == 2 and term.df() > _MAP_DF * self.outputs
            if is_rich and term.axes not in self._mapped and all(axes[j].varies for j in term.axes):
                margins = [self.margins.of(j, _MAP_BINS) for j in term.axes]
                if prod(len(margin.basis) for margin in margins) > 2 * prod(term.shape):
                    self._mapped.add(term.axes)
                    yield Interaction(self.margins.binned.bins, margins, self.outputs)

    def _with_boxes(
        self, fit: Backfit, residuals: list[Residuals], rated: list[Rated]
    ) -> list[Rated]:
        """The ranking, with each box that beats all terms on two of its axes in their place."""
        binned, least = self.margins.binned, _BOX_SHARE * fit.deviance() / fit.dispersion
        sizes = {j: binned.axes[j].size * (binned.axes[j].cuts is None) for j in self.axes}
        usable = [j for j in self.axes if j not in fit.signs and sizes[j] <= _BOX_LEVELS]
        pairs = [r for r in rated if len(r.term.axes) == 2 and set(r.term.axes) <= set(usable)]
        for evidence, term in pairs[:_BOXED]:
            if term.axes in self._unboxed or sum(evidence) < max(least, _LEAST_FOR_A_BOX):
                continue
            thirds = usable[: _BESIDE_PAIRS if self.order == 3 else 0]
            k = int(np.argmax(evidence))
            box = best_box(binned, term.axes, thirds, residuals[k], fit.sharp_residuals[k])
            rivals = [r for r in rated if len(box.conditions.keys() & r.term.axes) > 1]
            if box.evidence <= _AS_GOOD * max(
                max(r.evidence) for r in rivals or [Rated(evidence, term)]
            ):
                self._unboxed.add(term.axes)
                continue
            margins = [self.margins.of_condition(*item) for item in sorted(box.conditions.items())]
            boxed = Interaction(binned.bins, margins, self.outputs)
            boxed.is_box = True
            boxed.weigh(fit.w)
            best = max([box.evidence, *(sum(r.evidence) for r in rivals)])
            rated = [r for r in rated if r not in rivals] + [Rated([best], boxed)]
        return sorted(rated, key=_rank)
