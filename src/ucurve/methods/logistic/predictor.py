"""One fitted logistic model."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import chdtrc, expit, ndtri, softmax

from ucurve.data.encoding.design import Design
from ucurve.methods.base import Effect, FittedModel
from ucurve.methods.linear.inference import wald_tests
from ucurve.methods.linear.predictor import LinearPredictor
from ucurve.numerics.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Deviances:
    """A maximum-likelihood fit's figures. ``runaway`` marks the estimates that separation frees."""

    rows: int
    parameters: int
    null_parameters: int
    deviance: float
    null_deviance: float
    runaway: Flags

    def statistics(self) -> dict[str, float]:
        gain, df = self.null_deviance - self.deviance, self.parameters - self.null_parameters
        return {
            "rank": self.parameters,
            "df_residual": self.rows - self.parameters,
            "deviance": self.deviance,
            "null_deviance": self.null_deviance,
            "chi2": gain,
            "chi2_df": df,
            "chi2_p": float(chdtrc(df, max(gain, 0))) if df else np.nan,
            "loglik": -self.deviance / 2,
            "aic": self.deviance + 2 * self.parameters,
            "bic": self.deviance + float(np.log(self.rows)) * self.parameters,
        }


@dataclass(frozen=True, eq=False)
class LogisticPredictor(FittedModel):
    """A linear model for the logit of each of the ``modelled`` classes. Any other's logit is 0."""

    kind = "logistic"

    modelled: Ints
    logits: tuple[LinearPredictor, ...]
    deviances: Deviances | None = None

    def predict(self, X: Floats, design: Design) -> Floats:
        assert design.classes is not None
        logits = np.zeros((len(X), len(design.classes)))
        for position, model in zip(self.modelled, self.logits, strict=True):
            logits[:, position] = model.predict(X, design)
        return np.asarray(softmax(logits, axis=1)) if len(X) else logits

    def untested(self) -> "LogisticPredictor":
        return replace(self, deviances=None)

    def estimates(self, design: Design) -> Floats:
        return np.concatenate([model.estimates(design) for model in self.logits])

    def uses(self, design: Design) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term for model in self.logits for term in model.uses(design)))

    def statistics(self) -> dict[str, float]:
        return {} if self.deviances is None else self.deviances.statistics()

    def effects(self, design: Design, points: int) -> list[Effect]:
        return [
            replace(effect, of_class=int(position))
            for position, model in zip(self.modelled, self.logits, strict=True)
            for effect in model.effects(design, points)
        ]

    def beyond(self, design: Design) -> dict[int, str]:
        return self.logits[0].beyond(design)

    def probability_band(self, X: Floats, design: Design, level: float) -> dict[str, Floats] | None:
        """Of two classes: the positive one's probability, with its Wald interval on the logit."""
        if len(self.logits) > 1 or (band := self.logits[0].band(X, design)) is None:
            return None
        logit, margin = self.logits[0].predict(X, design), ndtri((1 + level) / 2) * band[0]
        ends = {"prediction": logit, "low": logit - margin, "high": logit + margin}
        return {name: expit(end) for name, end in ends.items()} | {"logit": logit, "se": band[0]}

    def check(self, design: Design) -> None:
        classes = range(len(design.classes or ()))
        if self.modelled.shape != (len(self.logits),) or not np.isin(self.modelled, classes).all():
            raise ValueError("the logits do not match the classes")
        if not self.logits:
            raise ValueError("the model has no logit")
        for model in self.logits:
            model.check(design)
            shape = (len(model.slopes) + 1,)
            if self.deviances and (model.bands is None or self.deviances.runaway.shape != shape):
                raise ValueError("the tests do not match the coefficients")

    def tables(self, design: Design) -> dict[str, pl.DataFrame]:
        return self.logits[0].tables(design) | {"coefficients": self.coefficients(design)}

    def coefficients(self, design: Design, level: float = 0.95) -> pl.DataFrame:
        assert design.classes is not None
        tables = []
        for position, model in zip(self.modelled, self.logits, strict=True):
            table = model.coefficients(design)
            if self.deviances is not None and model.bands is not None:
                estimates = np.where(self.deviances.runaway, np.nan, model.with_intercept())
                tests = wald_tests(estimates, model.origin, model.bands.root, np.inf, level)
                with np.errstate(over="ignore"):
                    ends = {
                        "odds_ratio": estimates,
                        "odds_low": tests["low"],
                        "odds_high": tests["high"],
                    }
                    tests |= {name: np.exp(end) for name, end in ends.items()}
                table = table.hstack(pl.DataFrame(tests).fill_nan(None).slice(not design.intercept))
            if len(design.classes) > 2:
                label = design.classes.values[position].item()
                table = table.select(pl.lit(label).alias("class"), pl.all())
            tables.append(table)
        return pl.concat(tables)
