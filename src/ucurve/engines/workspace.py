"""What the methods that are fitted to one sample share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ucurve.data.rows import Rows
from ucurve.data.sample import Sample
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.criteria import Weights
from ucurve.numerics.losses import Loss
from ucurve.numerics.threads import Memo


@dataclass(frozen=True)
class Workspace:
    """A sample, and whatever the methods that are fitted to it together can share.

    ``everything`` is all rows, by the blocks that the folds use. ``fewest`` counts the rows of the
    smallest training set, which limits some grids, and ``fits`` the training sets. A stream lists
    those ``training_sets``, since one pass serves them all. ``criterion`` names what will choose
    the knob, if cross-validation on folds will not. If the comparison ``races``, a dear method may
    be stopped early. With ``short_grids``, it has fewer knobs.
    """

    sample: Sample
    everything: Rows
    fewest: int
    fits: int = 1
    criterion: str | None = None
    loss: Loss | None = None
    races: bool = False
    select: str = "min"
    groups: Ints | None = None
    times: Floats | None = None
    training_sets: Sequence[Rows] = ()
    clusters: tuple[Ints, ...] = ()
    short_grids: bool = False
    shared: Memo = field(default_factory=Memo)

    @classmethod
    def whole(cls, sample: Sample, loss: Loss | None = None) -> "Workspace":
        """A workspace for fits on all rows alone."""
        stream = sample.stream
        rows = Rows.everything(len(sample)) if stream is None else stream.partition.without()
        return cls(sample, rows, len(sample), loss=loss)

    @property
    def is_grouped(self) -> bool:
        """Whether the rows come in two groups or more."""
        if (stream := self.sample.stream) is not None:
            return stream.encoder.folding.group is not None
        return bool(self.clusters) and all(groups.any() for groups in self.clusters)

    def weights(self, rows: Rows) -> Weights:
        """What likelihoods and pooled losses need of some rows' weights."""
        sample, partition = self.sample, rows.partition

        def by_block() -> Floats:
            if sample.stream is not None:
                return sample.stream.weights
            parts = sample.w, np.log(sample.w)
            return np.array([np.bincount(partition.block_of_row, part) for part in parts])

        once = len(partition.sizes) == len(sample)  # Each row that is left out has its own.
        sums = by_block() if once else self.shared.get(partition, by_block)
        return Weights(len(rows), *(sums @ rows.chosen).tolist())
