"""Frozen results. Reports render them and the model file stores them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from ucurve.data.encoding.design import Design
from ucurve.data.encoding.recipe import Recipe
from ucurve.engines.path import Selection
from ucurve.errors import Note
from ucurve.methods.base import Method
from ucurve.models.base import Effect, FittedModel
from ucurve.models.rating import Rating
from ucurve.models.sums import SumOfTerms
from ucurve.numerics.arrays import Floats, Ints
from ucurve.responses.evidence import Classified
from ucurve.summaries.averages import Averages
from ucurve.summaries.drift import Profile
from ucurve.summaries.held_out import HeldOut
from ucurve.summaries.noise import Noise
from ucurve.summaries.outline import Outline
from ucurve.summaries.smearing import Smearing


@dataclass(frozen=True)
class Validation:
    """How rows were held out: by "k-fold", "loo", "holdout", "time", "given" folds, or "none"."""

    scheme: str
    folds: int
    repeats: int
    grouped: bool
    seed: int


@dataclass(frozen=True, eq=False)
class FoldErrors:
    """The mean loss of each fold (a row) at each knob (a column)."""

    labels: tuple[str, ...]
    repeat: Ints
    rows: Ints
    errors: Floats

    def __post_init__(self) -> None:
        shape = (len(self.labels),)
        if not self.repeat.shape == self.rows.shape == self.errors.shape[:-1] == shape:
            raise ValueError("the folds' arrays differ in length")


@dataclass(frozen=True, eq=False)
class Curve:
    """A method along its knob, simplest first.

    ``coefficients`` goes by knob, linear predictor and column.
    ``choices`` holds the position that each repeat would have chosen alone.
    """

    columns: dict[str, Floats]
    folds: FoldErrors | None
    choices: tuple[int, ...]
    coefficients: Floats | None
    terms: tuple[tuple[str, ...], ...] | None = None

    def __post_init__(self) -> None:
        shapes = {column.shape for column in self.columns.values()}
        if self.folds is not None:
            shapes.add(self.folds.errors.shape[1:])
        if self.coefficients is not None:
            shapes.add(self.coefficients.shape[:1])
        if self.terms is not None:
            shapes.add((len(self.terms),))
        if not {"knob", "df", "train"} <= set(self.columns) or shapes != {(len(self),)}:
            raise ValueError("the curve's columns differ in length")
        if not all(0 <= position < len(self) for position in self.choices):
            raise ValueError("a choice is off the curve")

    def __len__(self) -> int:
        return len(self.columns["knob"])

    def point(self, position: int) -> dict[str, float]:
        return {name: float(column[position]) for name, column in self.columns.items()}


@dataclass(frozen=True)
class Estimate:
    """An estimate of the loss on new rows, its 95% interval, and its plain ``se``."""

    error: float
    low: float
    high: float
    se: float


@dataclass(frozen=True, eq=False)
class Fit:
    """One model, with the curve that it was chosen from and its own ``point`` on it.

    ``select`` names what chose it, and is "given" if the caller did. A comparison gives it an
    ``estimate`` of its error that allows for the choice. A streamed run took so many ``passes``.
    The ``baseline`` is the mean's error, or that of the same time in the last ``season``.
    """

    method: Method
    recipe: Recipe
    design: Design
    model: FittedModel
    curve: Curve
    point: dict[str, float]
    select: str
    loss: str
    validation: Validation
    baseline: float
    rows: int
    fingerprint: str
    notes: tuple[Note, ...]
    selection: Selection | None = None
    evidence: Classified | None = None
    baseline_evidence: Classified | None = None
    estimate: Estimate | None = None
    passes: int | None = None
    season: str = ""
    # These need the rows, and are found when they are first wanted.
    averages: Averages | None = None
    importance: dict[str, float] | None = None
    profile: Profile | None = None
    noise: Noise | None = None
    smearing: Smearing | None = None
    rating: Rating | None = None
    outline: Outline | None = None
    bands: tuple[Effect, ...] | None = None

    def __post_init__(self) -> None:
        if not {"knob", "df", "train"} <= set(self.point):
            raise ValueError("the model has no position on its curve")

    def check(self) -> None:
        """Raise ``ValueError`` unless the parts of a saved model fit together."""
        design, curve, knobs = self.design, self.curve, self.curve.columns["knob"]
        self.model.check(design)
        uneven = self.smearing.uneven if self.smearing else None
        outputs = len(self.model.link.outputs) if isinstance(self.model, SumOfTerms) else 0
        (self.averages or Averages()).check(design, outputs)
        Averages(self.bands or ()).check(design, outputs)
        for summary in (self.profile, self.outline, self.noise, uneven):
            if summary is not None:
                summary.check(design)
        path = curve.coefficients
        if path is not None and path.shape != (len(curve), outputs, 1 + design.width):
            raise ValueError("the coefficient path does not match the design")
        if self.method.knob is not None:
            self.method.knob.arrange([*knobs, self.point["knob"]])
        if not {name for f in design.features for name in f.columns} <= set(self.recipe.predictors):
            raise ValueError("a feature names no column")
        if design.offset and not set(design.offset.needs()) <= set(self.recipe.predictors):
            raise ValueError("the offset names no column")
        errors = [self.point["train"], self.cv, self.baseline]
        if self.loss == "squared" and any(error < 0 for error in errors):
            raise ValueError("a squared error is negative")
        folds = curve.folds
        if folds is not None and ((folds.rows < 1).any() or (folds.repeat < 0).any()):
            raise ValueError("a fold is empty")

    def effects(self, points: int) -> list[Effect]:
        """The effects of whole variables, and of the terms that are a whole variable already."""
        averages = self.averages or Averages()
        bands = {(band.covariate, band.output): band for band in self.bands or ()}
        of_terms = (
            e.with_band(band) if (band := bands.get((e.covariate, e.output))) else e
            for e in self.model.effects(self.design, points)
        )
        uncovered = (e for e in of_terms if e.covariate.feature not in averages.covered)
        return sorted([*uncovered, *averages.effects], key=lambda e: e.output)

    def in_original_units(self, y: Floats, predicted: Floats, X: Floats) -> tuple[Floats, Floats]:
        """Some encoded rows' targets and predictions, with any log or square root undone."""
        if (back := self.smearing) is None:
            return y, predicted
        return back.quantile(y), back.mean(predicted, X, self.design)

    @property
    def subject(self) -> str:
        """What is predicted in original units: for log(wage), wage."""
        return self.recipe.target if self.smearing is None else self.smearing.name

    @property
    def knob(self) -> float | int | None:
        if self.method.knob is None:
            return None
        return int(self.point["knob"]) if self.method.knob.whole else self.point["knob"]

    @property
    def columns(self) -> list[str]:
        """The columns that the model was given, in the training table's order."""
        return self.columns_without(())

    def columns_without(self, given: Collection[str], unread: Collection[int] = ()) -> list[str]:
        """The model's columns, less a ``given`` exposure or offset and the ``unread`` features."""
        features = (feature for j, feature in enumerate(self.design.features) if j not in unread)
        used = {name for feature in features for name in feature.columns}
        used.update(self.design.offset.needs(given) if self.design.offset else ())
        return [name for name in self.recipe.predictors if name in used]

    @property
    def cv(self) -> float:
        return self.point.get("cv", np.nan)


@dataclass(frozen=True, eq=False)
class Entry:
    """A method in a comparison. It won in ``wins`` of the nested splits.

    ``excess`` is its error less the winning method's, row by row. It ``is_tied`` if it may be as
    good as the winner. Its model may be the ``same_as`` that of a method ranked above it.
    """

    label: str
    fit: Fit
    estimate: Estimate
    excess: Estimate
    wins: int
    is_tied: bool
    held_out: HeldOut | None = None
    same_as: str | None = None


@dataclass(frozen=True)
class Skipped:
    """A method that is not on the leaderboard. It may have been begun, and then ``is_stopped``."""

    label: str
    reason: str
    over_budget: bool = False
    is_stopped: bool = False


@dataclass(frozen=True)
class Ranking:
    """A comparison, with the winner first. ``estimate`` is for the whole search.

    The ``page`` is one of the entries, or else was scored beside them and could not win.
    """

    entries: tuple[Entry, ...]
    skipped: tuple[Skipped, ...]
    estimate: Estimate
    baseline: Estimate
    splits: int
    notes: tuple[Note, ...]
    yardstick: Estimate | None = None
    page: Entry | None = None
    beats_baseline: bool = True  # Whether the interval for its gain is above zero.

    @property
    def winner(self) -> Entry:
        return self.entries[0]

    def with_entries(self, changed: Callable[[Entry], Entry]) -> "Ranking":
        """The ranking with a change to each entry, and to the page."""
        new = {old: changed(old) for old in self.scored}
        page = self.page and new[self.page]
        return replace(self, entries=tuple(new[old] for old in self.entries), page=page)

    @property
    def scored(self) -> list[Entry]:
        """The entries, and then the page if it is not one of them."""
        return list(dict.fromkeys(filter(None, [*self.entries, self.page])))

    @property
    def distinct(self) -> list[Entry]:
        """The first entry with each model."""
        return [entry for entry in self.entries if entry.same_as is None]

    @property
    def simplest(self) -> Entry:
        """The method with the fewest degrees of freedom, of those that tie with the winner."""
        tied = (entry for entry in self.distinct if entry.is_tied)
        return min(
            tied, key=lambda entry: np.nan_to_num(round(entry.fit.point["df"], 6), nan=np.inf)
        )
