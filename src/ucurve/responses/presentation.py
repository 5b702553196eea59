"""How predictions are named, and how they go in tables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ucurve.errors import AbsentError
from ucurve.numerics.arrays import Floats
from ucurve.responses.links import Link, Logit, ScalarLink


@dataclass(frozen=True, kw_only=True)
class Presentation:
    """The words and columns for predictions that are one number. Classes have their own.

    ``label`` names the family, unless a reader could take it for granted, and ``description`` is a
    sentence on the target. ``baseline`` is what the null model predicts, and ``separation`` what
    leaves a fit with no maximum. ``settings`` go in a result's JSON.
    """

    label: str = ""
    description: str = ""
    baseline: str = "the mean"
    separation: str = "rows with no events are set apart"
    reading_guide: str = ""
    leaf_loss: str = "deviance"
    is_share: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def entries(self) -> dict[int, str]:
        """The entries of a prediction that are worth showing, and their names."""
        return {0: ""}

    def actual(self, y: Floats) -> np.ndarray:
        """Targets as the caller gave them."""
        return y

    def decide(self, predicted: Floats) -> np.ndarray:
        """Predictions as the caller wants them."""
        return predicted

    def probabilities(self, predicted: Floats) -> Floats:
        if not self.is_share:
            raise AbsentError("The model predicts numbers, so it has no classes or probabilities.")
        return np.column_stack([1 - predicted, predicted])

    def of_interest(self, predicted: Floats) -> Floats:
        """Each prediction as one number."""
        return predicted

    def columns(self, predicted: Floats) -> dict[str, np.ndarray]:
        """Predictions as the columns of a table."""
        return {"prediction": predicted}

    def misses(self, y: Floats, predicted: Floats) -> dict[str, np.ndarray]:
        """Targets beside their predictions, as the columns of a table."""
        return {"actual": y, "predicted": predicted, "error": predicted - y}

    def entry_columns(self, entries: Any) -> dict[str, Any]:
        """The column that says which entry of a prediction a table's rows are of, if any."""
        return {}

    def output_columns(self, outputs: Any) -> dict[str, Any]:
        """The column that says which linear predictor a table's rows are of, if any."""
        return self.entry_columns(outputs)

    def leaf_columns(self, value: Floats, risk: Floats) -> dict[str, np.ndarray]:
        """A tree's predictions and training losses as the columns of a table."""
        return {"prediction": value, self.leaf_loss: risk}

    def leaf(self, node: Mapping[str, Any], written: Callable[[Any], str]) -> str:
        """A tree's prediction in words, from a row of its :meth:`leaf_columns`."""
        return written(node["prediction"])

    def quantity(self, subject: str, entry: int | None = None) -> str:
        """What an entry of a prediction of the ``subject`` is."""
        return subject

    def effect_name(self, link: Link, output: int) -> str:
        """What a term of one linear predictor adds to."""
        return link.effect if isinstance(link, ScalarLink) else "effect"

    def sum_name(self, target: str, link: Link | None, label: str | None = None) -> str:
        """What a row's contributions add up to; of several classes, for the one with this label."""
        if link is None or link.kind == "identity":
            return target
        return f"{'log odds' if isinstance(link, Logit) else 'log'} of {target}"
