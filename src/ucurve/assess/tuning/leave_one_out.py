"""Leave-one-out predictions: by a method's shortcut where that is exact, and else by refitting."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np

from ucurve.assess.splits.plan import MOST_SPLITS
from ucurve.assess.tuning.scores import Score, score_by_unit
from ucurve.data.rows import Partition
from ucurve.engines.path import Path, Shortcut
from ucurve.errors import InputError
from ucurve.methods.base import PreparedMethod
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import parallel_map

# A leave-one-out error that nobody asked for is worth this many refits in a chunk of rows, and
# fewer where they would pass so many rows in all.
_SPARE_REFITS, _SPARE_ROWS = 20, 20_000


class _TooManyRefitsError(Exception):
    pass


@dataclass(frozen=True)
class LeaveOneOut:
    """Predictions for each of a path's rows from its other rows."""

    prepared: PreparedMethod
    path: Path
    shortcut: Shortcut
    most_refits: int = MOST_SPLITS

    @classmethod
    def of(cls, prepared: PreparedMethod, path: Path) -> "LeaveOneOut":
        if (shortcut := prepared.leave_one_out(path)) is not None:
            return cls(prepared, path, shortcut)
        if len(path.rows) > MOST_SPLITS:
            raise InputError(
                f"Leaving out each of {len(path.rows):,} rows takes this method as many fits; "
                f"the limit is {MOST_SPLITS:,}.",
                hint="Use cv=10.",
            )
        index = path.rows.index
        by_row = parallel_map(lambda row: _refit(prepared, path, row), index)
        refitted = np.concatenate(list(by_row))
        return cls(prepared, path, lambda rows: refitted[np.searchsorted(index, rows)])

    def predict(self, index: Ints) -> Floats:
        predicted = self.shortcut(index)
        undefined = np.isnan(predicted)
        positions = np.flatnonzero(undefined.reshape(len(index), -1).any(axis=1))
        if len(positions) > self.most_refits:
            raise _TooManyRefitsError
        for i in positions:
            refitted = _refit(self.prepared, self.path, index[i])[0]
            predicted[i] = np.where(undefined[i], refitted, predicted[i])
        return predicted

    def score(self, loss: Loss) -> Score:
        return score_by_unit(self.predict, self.path.rows.index, self.path, loss, None)

    def remembered(self) -> "LeaveOneOut":
        """A copy that stores its predictions, if they take no more room than the table does."""
        sample, index = self.path.sample, self.path.rows.index
        shape = len(self.path.knobs), *sample.response.shape
        if prod(shape) > sample.X.shape[1]:
            return self
        known = np.empty((len(sample), *shape))

        def fill(rows: Ints) -> None:
            known[rows] = self.predict(rows)

        list(parallel_map(fill, chunks(index, self.path.chunk)))
        return replace(self, shortcut=lambda rows: known[rows])

    def predict_at(self, position: int) -> Floats:
        """Every row's prediction at one knob."""
        parts = chunks(self.path.rows.index, self.path.chunk)
        predicted = parallel_map(lambda rows: self.predict(rows)[:, position].copy(), parts)
        return np.concatenate(list(predicted))

    def row_losses(self, loss: Loss) -> Floats:
        y, parts = self.path.sample.y, chunks(self.path.rows.index, self.path.chunk)
        return np.concatenate([loss.of(y[index], self.predict(index)) for index in parts])


def cheap_loocv(prepared: PreparedMethod, path: Path, loss: Loss) -> Floats | None:
    """The leave-one-out error at each knob, if it costs about one fit."""
    if path.sample.stream:
        return None
    if (known := path.loocv(loss)) is not None:
        return known
    if (shortcut := prepared.leave_one_out(path)) is None:
        return None
    refits = min(_SPARE_REFITS, _SPARE_ROWS // len(path.rows))
    try:
        return LeaveOneOut(prepared, path, shortcut, refits).score(loss).mean
    except _TooManyRefitsError:
        return None


def _refit(prepared: PreparedMethod, path: Path, row: int) -> Floats:
    # A block a row keeps methods from storing summaries that no other fit would use.
    others = Partition(np.arange(len(path.sample))).without(row, *np.flatnonzero(~path.rows.mask))
    return prepared.fit(others, path.knobs).predict(np.array([row]))
