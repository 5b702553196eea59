"""A target of classes: their labels, the one of interest, and what mistakes cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from ucurve.errors import InputError, Note, count, listing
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
from ucurve.responses.base import Response, by_row, loss_key
from ucurve.responses.evidence import Classified
from ucurve.responses.likelihood import Likelihood
from ucurve.responses.links import Link
from ucurve.responses.multinomial import Multinomial, Softmax, unseen_probability

_TYPES: dict[str, Any] = {"text": str, "bool": "true".__eq__, "int": int, "float": float}
_TYPES["date"] = lambda label: np.datetime64(label, "us" if " " in label else "D")


@dataclass(frozen=True, eq=False)
class Classes(Response):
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
    baseline = "the class shares"
    separation = "the classes are separated"

    labels: tuple[str, ...]
    type: str
    positive: int | None = None
    costs: Floats | None = None
    threshold: float | None = None

    def __post_init__(self) -> None:
        n = len(self.labels)
        if n < 2 or self.type not in _TYPES or self.positive not in (None, *range(n)):
            raise ValueError("the classes are inconsistent")
        if self.costs is not None and (
            self.costs.shape != (n, n) or not np.isfinite(self.costs).all()
        ):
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
        """Of two classes, it adds to the positive one's log odds."""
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
        if self.costs is None and loss_key(given) == "cost":
            raise InputError("The loss 'cost' needs a cost matrix.", hint="Give it in costs=.")
        return super().loss(given)

    def evidence(self, y: Floats, w: Floats, predicted: Floats) -> Classified:
        return Classified.of(y, w, predicted, self.costs)

    def doubts_of_folds(
        self, y: Floats, w: Floats, name: str, lacking: Callable[[], list[int]], folds: int
    ) -> list[Note]:
        labels, target, notes, codes = self.labels, (name,), [], self.strata(y)
        rows, shares = np.bincount(codes), np.bincount(codes, w) / w.sum()
        if shares[rarest := shares.argmin()] < 0.2 / len(labels):
            message = (
                f"The class {labels[rarest]!r} is {shares[rarest]:.1%} of the rows, so accuracy "
                f"will flatter: always predicting {labels[shares.argmax()]!r} is right "
                f"{shares.max():.1%} of the time. Look at its recall and the AUC, or say what a "
                "miss costs with costs=."
            )
            notes.append(Note("imbalance", message, target))
        if absent := lacking():
            message = (
                f"Some training sets lack the class {listing([labels[c] for c in absent])}. There "
                "it gets a small fixed probability, and its rows are still scored."
            )
            notes.append(Note("rare-class", message, target))
        elif rows.min() < folds <= 20:
            message = (
                f"The class {labels[rows.argmin()]!r} has {count(int(rows.min()), 'row')}, fewer "
                "than the folds, so what is said of it is largely chance."
            )
            notes.append(Note("rare-class", message, target))
        return notes

    def probabilities(self, predicted: Floats) -> Floats:
        return predicted

    def choose(self, predicted: Floats) -> Ints:
        """The position of the class that reaches the threshold, or that costs least on average."""
        if self.threshold is None or self.positive is None:
            return decide(predicted, self.costs)
        is_flagged = predicted[:, self.positive] >= self.threshold
        return np.where(is_flagged, self.positive, 1 - self.positive)

    def decide(self, predicted: Floats) -> np.ndarray:
        return np.asarray(self.values[self.choose(predicted)])

    def columns(self, predicted: Floats) -> dict[str, np.ndarray]:
        each = {f"p_{label}": predicted[:, c] for c, label in enumerate(self.labels)}
        return {"prediction": self.decide(predicted), **each}

    def of_interest(self, predicted: Floats) -> Floats:
        if self.positive is None:
            raise InputError(
                "Bands are for one class's probability.", hint="Name it with positive=."
            )
        return predicted[..., self.positive]

    def leaf_columns(self, value: Floats, risk: Floats) -> dict[str, np.ndarray]:
        decision = decide(value, self.costs)
        probability = value[np.arange(len(decision)), decision]
        return {"prediction": self.values[decision], "probability": probability, "loss": risk}

    def output_columns(self, outputs: Any) -> dict[str, Any]:
        return {"class": self.values[outputs]} if len(self) > 2 else {}

    def effect_name(self, output: int) -> str:
        return f"logit of {self.labels[output]}"

    def reading_guide(self) -> str:
        if len(self) == 2:
            return f"The odds are of {self.labels[self.positive or 0]!r}."
        return f"The odds are of each class against {self.labels[0]!r}."

    def to_dict(self) -> dict[str, Any]:
        labels = self.values.tolist()
        return {
            "task": self.task,
            "classes": labels,
            "positive": None if self.positive is None else labels[self.positive],
            "costs": None if self.costs is None else self.costs.tolist(),
            "classification": None,
        }
