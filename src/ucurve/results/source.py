"""The rows and splits that a model was fitted from."""

from dataclasses import dataclass, replace
from pathlib import Path

from ucurve.assess.records import Fit
from ucurve.assess.splits.columns import groups_of, times_of
from ucurve.assess.splits.plan import FOLDS, Plan, Scheme, make_plan
from ucurve.data.encoding.design import Design
from ucurve.data.encoding.recipe import Recipe
from ucurve.data.reading.sources import as_table
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample, make_sample
from ucurve.errors import InputError
from ucurve.numerics.losses import Loss
from ucurve.options import Data
from ucurve.summaries.held_out import HeldOut


@dataclass(frozen=True)
class Source:
    """The rows, the splits and the call. A model file holds none of them."""

    sample: Sample
    loss: Loss | None
    plan: Plan | None
    table: Table | None = None
    held_out: HeldOut | None = None
    call: str = ""
    inputs: tuple[Path, ...] = ()  # The files that no output may overwrite.
    is_chosen: bool = False  # Whether a comparison chose the method, so the caller may not know it.

    def planned(self, fit: Fit) -> "Source":
        """This source, with a loaded model's folds drawn again if they need only its seed."""
        if self.plan is not None and self.loss is not None:
            return self
        how = fit.validation
        is_known = self.loss is not None and how.scheme == "k-fold" and not how.grouped
        scheme = Scheme(how.folds if is_known else None, seed=how.seed)
        plan = make_plan(self.sample, scheme, nest=False)
        return replace(self, plan=plan, loss=self.loss or self.sample.response.loss())

    def with_clusters(self, fit: Fit) -> "Source":
        """This source with a plan of its groups and times, which a loaded model reads again."""
        if self.plan is not None and self.loss is not None:
            return self
        how, table, rows = fit.validation, self.table, self.sample.table_rows
        time = fit.recipe.time
        if (how.grouped and not fit.recipe.groups) or (how.scheme == "time" and time is None):
            raise InputError(
                "A model file does not hold the groups or times that its rows were held out by.",
                hint="Do this before saving the model, or fit it with columns as group= or time=.",
            )
        assert table is not None
        clusters = tuple(groups_of(table, name, "group", rows) for name in fit.recipe.groups)
        groups, folds = (
            clusters[0] if how.grouped else None,
            how.folds if how.scheme in ("k-fold", "time") else FOLDS,
        )
        scheme = Scheme(
            folds, groups, times_of(table, time, rows), seed=how.seed, clusters=clusters
        )
        plan = make_plan(self.sample, scheme, nest=False)
        return replace(self, plan=plan, loss=self.loss or self.sample.response.loss())


def read_again(recipe: Recipe, design: Design, data: Data) -> tuple[Table, Sample]:
    """A saved model's rows, from its table or from (X, y) or (X, y, weights)."""
    rows, *rest = data if isinstance(data, tuple) else (data,)
    table = recipe.prime(as_table(rows))
    if not table.named and len(table.names) == len(recipe.predictors):
        table.name_columns(recipe.predictors)
    table.provide(recipe.predictors)
    given = dict(zip(("target", "weights"), rest, strict=False))
    sample = make_sample(table, recipe, given, {"family": design.response})
    if sample.response.shape != design.response.shape:
        return table, sample
    return table, replace(sample, design=replace(sample.design, response=design.response))
