"""A target of classes: their labels, the one of interest, and what mistakes cost."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from ucurve.errors import InputError, listing
from ucurve.numerics.arrays import Floats, Ints
from ucurve.numerics.losses import (
    BRIER,
    LOG,
    MISCLASSIFICATION,
    Loss,
    LossFunction,
    cost_loss,
    decide,
)
from ucurve.responses.base import Averaged, by_row
from ucurve.responses.likelihood import Likelihood
from ucurve.responses.links import Link
from ucurve.responses.multinomial import Multinomial, Softmax, unseen_probability
from ucurve.responses.presentation import Presentation

_TYPES: dict[str, Any] = {"text": str, "bool": "true".__eq__, "int": int, "float": float}
_TYPES["date"] = lambda label: np.datetime64(label, "us" if " " in label else "D")


@dataclass(frozen=True, eq=False)
class Classes(Averaged):
    """The ``labels`` in order, as text, and the ``type`` that they had.

    ``costs[true, predicted]`` is the caller's cost matrix. ``positive`` is a position among the
    labels; of two classes it is the second, unless the caller names it. A ``threshold`` on
    its probability decides in place of the costs.
    """

    kind = "classes"
    task = "classification"
    is_ordered = False
    has_unit_dispersion = True
    noun = "classes"
    has_likelihood = True

    labels: tuple[str, ...]
    type: str
    positive: int | None = None
    costs: Floats | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        n = len(self.labels)
        if n < 2 or self.type not in _TYPES or self.positive not in (None, *range(n)):
            raise ValueError("the classes are inconsistent")
        costs = self.costs
        if costs is not None and (costs.shape != (n, n) or not np.isfinite(costs).all()):
            raise ValueError("the costs do not match the classes")
        self.values  # noqa: B018  (a label that is not of its type raises here)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def values(self) -> np.ndarray:
        return np.array([_TYPES[self.type](label) for label in self.labels])

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self),)

    @property
    def contrasts(self) -> int:
        return len(self) - 1

    def likelihood(
        self, y: Floats, w: Floats, offset: Floats | None, totals: Floats | None = None
    ) -> Likelihood:
        totals = self.totals(y, w, offset) if totals is None else totals
        return Multinomial(y, w, offset, totals, self.positive)

    def totals(self, y: Floats, w: Floats, offset: Floats | None) -> Floats:
        weights = np.bincount(self.strata(y), w, len(self))
        return np.r_[len(y), 0 if offset is None else w @ offset, weights]  # type: ignore[no-any-return]

    def with_offset(self, predicted: Floats, offset: Floats) -> Floats:
        """Two classes' probabilities, with the offset added to the positive one's log odds."""
        with np.errstate(divide="ignore"):
            logits = np.log(predicted)
        logits[..., self.positive] += by_row(offset, logits[..., 0])
        return np.asarray(softmax(logits, axis=-1)) if logits.size else logits

    def check_offset(self, *, is_exposure: bool) -> None:
        super().check_offset(is_exposure=is_exposure)
        if len(self) > 2:
            raise InputError(f"An offset adds to one logit, and {len(self)} classes have several.")

    def outcomes(self, y: Floats) -> Floats:
        return np.asarray(y[:, None] == np.arange(len(self)), dtype=np.float64)

    def from_means(self, means: Floats, rows: int) -> Floats:
        absent, unseen = means < 1e-14, unseen_probability(rows, len(self))
        return np.where(absent, unseen, means * (1 - unseen * absent.sum(axis=-1, keepdims=True)))

    def strata(self, y: Floats) -> Ints:
        return y.astype(np.int64)

    def as_number(self, y: Floats) -> Floats:
        """The indicator of the commonest class."""
        return np.asarray(y == np.bincount(self.strata(y)).argmax(), dtype=np.float64)

    def check_link(self, link: Link) -> None:
        if not isinstance(link, Softmax) or link.classes != len(self) or link.modelled.ndim != 1:
            raise ValueError("the model does not match its target")
        if not set(link.outputs) <= set(range(len(self))) or link.absent:
            raise ValueError("the logits do not match the classes")

    def losses(self) -> list[Loss]:
        priced = [] if self.costs is None else [cost_loss(self.costs)]
        return [LOG, BRIER, MISCLASSIFICATION, *priced]

    def loss(self, given: str | LossFunction | None = None) -> Loss:
        if self.costs is None and str(given).lower() == "cost":
            raise InputError("The loss 'cost' needs a cost matrix.", hint="Give it in costs=.")
        return super().loss(given)

    def choose(self, predicted: Floats) -> Ints:
        """The position of the class that reaches the threshold, or that costs least on average."""
        if self.threshold is None or self.positive is None:
            return decide(predicted, self.costs)
        is_flagged = predicted[:, self.positive] >= self.threshold
        return np.where(is_flagged, self.positive, 1 - self.positive)

    @property
    def shown(self) -> Presentation:
        values, positive = self.values.tolist(), self.positive
        odds = f"each class against {self.labels[0]!r}"
        odds = odds if len(self) > 2 else repr(self.labels[positive or 0])
        return ClassPresentation(
            classes=self,
            description=f"The classes are {listing(self.labels)}.",
            baseline="the class shares",
            separation="the classes are separated",
            reading_guide=f"The odds are of {odds}.",
            is_share=True,
            settings={
                "classes": values,
                "positive": None if positive is None else values[positive],
                "costs": None if self.costs is None else self.costs.tolist(),
                "classification": None,
            },
        )


@dataclass(frozen=True, kw_only=True)
class ClassPresentation(Presentation):
    classes: Classes

    @property
    def entries(self) -> dict[int, str]:
        labels, positive = self.classes.labels, self.classes.positive
        return dict(enumerate(labels)) if positive is None else {positive: labels[positive]}

    def actual(self, y: Floats) -> np.ndarray:
        return np.asarray(self.classes.values[y.astype(np.int64)])

    def decide(self, predicted: Floats) -> np.ndarray:
        return np.asarray(self.classes.values[self.classes.choose(predicted)])

    def probabilities(self, predicted: Floats) -> Floats:
        return predicted

    def of_interest(self, predicted: Floats) -> Floats:
        if self.classes.positive is None:
            raise InputError("Bands are for one class's probability.", "Name it with positive=.")
        return predicted[..., self.classes.positive]

    def columns(self, predicted: Floats) -> dict[str, np.ndarray]:
        chances = {f"p_{label}": predicted[:, c] for c, label in enumerate(self.classes.labels)}
        return {"prediction": self.decide(predicted), **chances}

    def misses(self, y: Floats, predicted: Floats) -> dict[str, np.ndarray]:
        labels, true = np.array(self.classes.labels), y.astype(np.int64)
        chances = np.array([f"{p:.1%}" for p in predicted[np.arange(len(y)), true]])
        sides = {"actual": labels[true], "predicted": labels[self.classes.choose(predicted)]}
        return sides | {"chance given to the actual class": chances}

    def entry_columns(self, entries: Any) -> dict[str, Any]:
        return {"class": self.classes.values[entries]} if len(self.classes) > 2 else {}

    def leaf_columns(self, value: Floats, risk: Floats) -> dict[str, np.ndarray]:
        decision = decide(value, self.classes.costs)
        chance = value[np.arange(len(decision)), decision]
        return {"prediction": self.classes.values[decision], "probability": chance, "loss": risk}

    def leaf(self, node: Mapping[str, Any], written: Callable[[Any], str]) -> str:
        value, share = node["prediction"], node["probability"]
        # Of two classes, the percentage is always the positive one's.
        of = self.settings["positive"] if len(self.classes) == 2 else value
        chance = share if of == value else 1 - share
        return f"{written(str(value))}, {chance:.0%} {written(str(of))}"

    def quantity(self, subject: str, entry: int | None = None) -> str:
        entry = self.classes.positive if entry is None else entry
        return "chance" if entry is None else f"chance of {self.classes.labels[entry]!r}"

    def effect_name(self, link: Link, output: int) -> str:
        return f"logit of {self.classes.labels[output]}"

    def sum_name(self, target: str, link: Link | None, label: str | None = None) -> str:
        label = self.classes.labels[self.classes.positive or 0] if len(self.classes) == 2 else label
        of = "each class" if label is None else f"{target} = {label}"
        return f"{'probability' if link is None else 'log odds'} of {of}"
