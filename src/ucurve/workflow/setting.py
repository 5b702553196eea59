"""Where a run's rows are: in memory, drawn at random from files, or streamed from them."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

from ucurve.assess.crossval import Study
from ucurve.assess.plan import FOLDS, check_streamed_folds, make_plan, streamed_plan
from ucurve.data.dataset import Dataset, files_of
from ucurve.data.files import Reading
from ucurve.data.hashing import Folding
from ucurve.data.passes import Readers
from ucurve.data.sample import Sample
from ucurve.data.sketch import draw_table
from ucurve.data.survey import DRAW_INSTEAD, survey
from ucurve.data.table import Table, table_of
from ucurve.errors import InputError, Note, check_flag, check_whole
from ucurve.methods.base import Method
from ucurve.methods.linear.least_squares import Linear
from ucurve.numerics.cluster import Client
from ucurve.numerics.losses import SQUARED, LossFunction
from ucurve.numerics.threads import memory
from ucurve.workflow.inputs import Inputs, check_rows, is_auto, loss_for

_MANY_ROWS, _FEWER_FOLDS = 50_000, 5
_FEWER = Note(
    "fewer-folds",
    f"To save time on so many rows there are {_FEWER_FOLDS} folds, which nest in 16 fits in place "
    "of 56. --cv 10 gives the usual number.",
)


@dataclass(frozen=True, kw_only=True)
class Setting:
    """The arguments that say how rows are read and held out."""

    inputs: Inputs
    loss: str | LossFunction | None
    cv: Any
    repeats: int
    test_share: float | None
    select: str
    seed: int
    stream: bool | None
    sample: int | None
    jobs: int | None
    client: Client | None

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> "Setting":
        """From a public call's arguments, by name."""
        given: dict[str, Any] = arguments | {"inputs": Inputs.among(arguments)}
        return cls(**{field.name: given[field.name] for field in fields(cls)})

    def study(self, methods: Collection[Method], *, nest: bool) -> tuple[Table | None, Study]:
        """Read the rows and split them. A stream has no table."""
        inputs, dataset, readers = self.inputs, self._dataset(), Readers(self.jobs, self.client)
        seed = check_whole("seed", self.seed, least=0)
        if dataset is not None and self.sample is None:
            sample = self._survey(dataset, readers, methods, nest)
            self._check_rows(sample, nest)
            assert sample.stream is not None
            plan = streamed_plan(sample.stream, validate=self.cv is not None, nest=nest)
            return None, Study.of(sample, plan, SQUARED, self.select)
        if dataset is not None:
            inputs.recipe(table_of(dataset.head().contents, dataset.reading), inputs.target)
            size = check_whole("The sample's size", self.sample, least=2)
            inputs = replace(inputs, data=draw_table(dataset, size, seed, readers))
        table, sample = inputs.read()
        loss, cv = loss_for(sample.design, self.loss), self.cv
        self._check_rows(sample, nest)
        dear = nest and loss != SQUARED and len(sample) >= _MANY_ROWS
        if dear and is_auto(cv) and inputs.fold is None:
            cv, sample = _FEWER_FOLDS, replace(sample, notes=(*sample.notes, _FEWER))
        scheme = inputs.scheme(table, sample.kept, cv, self.repeats, self.test_share, seed)
        return table, Study.of(sample, make_plan(sample, scheme, nest=nest), loss, self.select)

    def _check_rows(self, sample: Sample, nest: bool) -> None:
        if self.cv is not None:
            check_rows(sample, *((6, "comparing methods") if nest else (3, "cross-validation")))

    def _dataset(self) -> Dataset | None:
        """The files, if they are to be read in batches."""
        inputs, stream = self.inputs, self.stream
        if stream is not None and check_flag("stream", stream) and self.sample is not None:
            raise InputError("Give --stream or --sample, not both.")
        asked = stream or self.sample is not None
        files = files_of(inputs.data) if inputs.example is None else []
        if asked and not files:
            raise InputError("--stream and --sample are for CSV and Parquet files.")
        # Compression can't hide so much that a smaller file would not fit.
        large = stream is None and sum(file.stat().st_size for file in files) > memory() / 2_000
        if not (asked or large):
            return None
        dataset = Dataset.open(files, Reading.of(inputs.reading))
        return dataset if asked or dataset.size > memory() else None

    def _survey(
        self, dataset: Dataset, readers: Readers, methods: Collection[Method], nest: bool
    ) -> Sample:
        self._check_streamable(methods)
        inputs, cv = self.inputs, FOLDS if is_auto(self.cv) else self.cv
        if inputs.fold is not None and cv != FOLDS:
            raise InputError("Give the folds in --fold or in --cv, not both.")
        if cv is not None:
            check_streamed_folds(int(cv), nest=nest)
        table = table_of(dataset.head().contents, dataset.reading)
        recipe, _ = inputs.recipe(table, inputs.target)
        group, fold = (
            name and table.resolve(name, "to split by") for name in (inputs.group, inputs.fold)
        )
        response = recipe.parse().response
        target = [recipe.target] if response is None else response.columns
        dataset = dataset.select({*recipe.predictors, *target, recipe.weights, group, fold})
        folding = Folding(int(cv or 1), self.seed, group, fold)
        roots = any(isinstance(method, Linear) for method in methods)
        return survey(dataset, dataset.head(), recipe, folding, readers, roots)

    def _check_streamable(self, methods: Collection[Method]) -> None:
        inputs, cv = self.inputs, self.cv
        columns = inputs.target, inputs.weights, inputs.group, inputs.fold
        refused = {
            f"the method {next(iter(methods)).label!r}": not any(m.streams for m in methods),
            "values in place of a column's name": any(
                not isinstance(each, str | None) for each in columns
            ),
            "--positive or --costs": inputs.positive is not None or inputs.costs is not None,
            "a loss other than squared error": self.loss not in (None, "squared"),
            "--time": inputs.time is not None,
            "both --group and --fold": inputs.group is not None and inputs.fold is not None,
            "--repeats or --test-share": self.repeats != 1 or self.test_share is not None,
            "--select loocv": self.select == "loocv",
            "a --cv other than a number or none": not (
                is_auto(cv) or isinstance(cv, Integral | None)
            ),
        }
        why = "" if self.stream else "The table would not fit in memory, so it is streamed. "
        for what in (what for what, given in refused.items() if given):
            raise InputError(f"{why}Streamed rows can't have {what}.", hint=DRAW_INSTEAD)
