"""Where a run's rows are: in memory, drawn at random from files, or streamed from them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NoReturn

from ucurve.assess.crossval import Study
from ucurve.assess.plan import FOLDS, check_streamed_folds, make_plan, streamed_plan
from ucurve.data.first_pass import DRAW_INSTEAD, first_pass, seems_least_squares
from ucurve.data.reading.dataset import Dataset, files_of
from ucurve.data.reading.frames import check_indexes
from ucurve.data.reading.options import Reading
from ucurve.data.reading.sources import table_of
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.data.stream.hashing import Folding
from ucurve.data.stream.passes import Readers
from ucurve.data.stream.sketch import draw_table
from ucurve.errors import InputError, Note, check_flag, check_whole
from ucurve.methods.base import Method
from ucurve.methods.linear import Linear
from ucurve.methods.penalised import Penalised
from ucurve.numerics.cluster import Client
from ucurve.numerics.losses import SQUARED, LossFunction
from ucurve.numerics.memory import memory
from ucurve.workflow import independence
from ucurve.workflow.corrections import corrected
from ucurve.workflow.inputs import Column, Inputs, Splitting, check_rows, is_auto
from ucurve.workflow.specifications import on_the_same_rows

_MANY_ROWS, _MANY_TO_RACE, _FEWER_FOLDS = 50_000, 500, 5
# A design of more columns may be refused, so its moments wait until a method asks for them.
_WIDE = 1_000
_FEWER = Note(
    "fewer-folds",
    f"To save time on so many rows there are {_FEWER_FOLDS} folds, which nest in 16 fits in place "
    "of 56. cv=10 gives the usual number.",
)


@dataclass(frozen=True)
class Resources:
    """How much is read at once, and who does the work."""

    stream: bool | None
    sample: int | None
    jobs: int | None
    client: Client | None


@dataclass(frozen=True)
class Setting:
    """The arguments that say how rows are read, held out and scored."""

    inputs: Inputs
    splitting: Splitting
    resources: Resources
    loss: str | LossFunction | None
    select: str

    def arguments(self) -> dict[str, Any]:
        """Each of them, by its name in the public call."""
        groups = self, self.inputs, self.inputs.roles, self.inputs.options, self.splitting
        return {name: value for g in (*groups, self.resources) for name, value in vars(g).items()}

    def study(
        self, methods: Collection[Method], *, nest: bool, race: bool = False
    ) -> tuple[Table | None, Study]:
        """Read the rows and split them. A stream has no table."""
        dataset = self._dataset()
        check_whole("seed", self.splitting.seed, least=0)
        if dataset is not None and self.resources.sample is None:
            sample = self._first_pass(dataset, methods, nest)
            self._check_rows(sample, nest)
            assert sample.stream is not None
            plan = streamed_plan(sample.stream, validate=self.splitting.cv is not None, nest=nest)
            loss = sample.response.loss()
            return None, Study.of(sample, plan, loss, self.select, races=race)
        inputs = self._in_memory(dataset, self.inputs.target)
        table, sample = inputs.read()
        return table, self._split(inputs, table, sample, nest, race)

    def studies(self, formulas: Mapping[str, str], *, race: bool) -> tuple[Table, dict[str, Study]]:
        """One for each formula, on the same rows and nested folds."""
        dataset = self._dataset()
        check_whole("seed", self.splitting.seed, least=0)
        if dataset is not None and self.resources.sample is None:
            raise InputError("Streamed rows can't have several formulas.", hint=DRAW_INSTEAD)
        inputs = self._in_memory(dataset, next(iter(formulas.values())))
        inputs = replace(inputs, target=next(iter(formulas.values())))
        table, _ = inputs.table()
        table.source_notes += check_indexes(inputs.data, vars(inputs.roles))
        samples = on_the_same_rows(inputs, table, formulas)
        first = self._split(inputs, table, next(iter(samples.values())), nest=True, race=race)
        joins = [note for note in first.sample.notes if note.code in independence.CODES]
        studies = {}
        for label, sample in samples.items():
            recipe, notes = (
                replace(sample.recipe, time=first.sample.recipe.time),
                (*sample.notes, *joins),
            )
            sample = replace(sample, recipe=recipe, notes=notes, originals=first.sample.originals)
            studies[label] = Study.of(sample, first.plan, first.loss, self.select, races=race)
        return table, studies

    @property
    def _readers(self) -> Readers:
        return Readers(self.resources.jobs, self.resources.client)

    def _in_memory(self, dataset: Dataset | None, target: Column) -> Inputs:
        """With rows drawn from the files in their place, if there are such files."""
        if dataset is None:
            return self.inputs
        self.inputs.recipe(table_of(dataset.head().contents, dataset.reading), target)
        size = check_whole("The sample's size", self.resources.sample, least=2)
        return replace(
            self.inputs, data=draw_table(dataset, size, int(self.splitting.seed), self._readers)
        )

    def _split(self, inputs: Inputs, table: Table, sample: Sample, nest: bool, race: bool) -> Study:
        loss, cv = sample.design.response.loss(self.loss), self.splitting.cv
        self._check_rows(sample, nest)
        by_moments = loss == SQUARED == sample.response.loss()
        dear = nest and not by_moments and len(sample) >= _MANY_ROWS
        sample, scheme = inputs.split(table, sample, self.splitting)
        if is_auto(cv) and inputs.roles.fold is None:
            if race and len(sample) >= _MANY_TO_RACE:
                scheme = replace(scheme, cv=_FEWER_FOLDS)
            elif dear:
                scheme = replace(scheme, cv=_FEWER_FOLDS)
                sample = replace(sample, notes=(*sample.notes, _FEWER))
        plan = make_plan(sample, scheme, nest=nest)
        return Study.of(sample, plan, loss, self.select, races=race)

    def _check_rows(self, sample: Sample, nest: bool) -> None:
        if self.splitting.cv is not None:
            check_rows(sample, *((6, "comparing methods") if nest else (3, "cross-validation")))

    def _dataset(self) -> Dataset | None:
        """The files, if they are to be read in batches."""
        inputs, stream = self.inputs, self.resources.stream
        if (
            stream is not None
            and check_flag("stream", stream)
            and self.resources.sample is not None
        ):
            raise InputError("Give stream=True or sample=, not both.")
        asked = stream or self.resources.sample is not None
        files = files_of(inputs.data) if inputs.example is None else []
        if asked and not files:
            raise InputError("stream=True and sample= are for CSV and Parquet files.")
        # Compression can't hide so much that a smaller file would not fit.
        large = stream is None and sum(file.stat().st_size for file in files) > memory() / 2_000
        if not (asked or large):
            return None
        dataset = Dataset.open(files, Reading.of(inputs.reading))
        return dataset if asked or dataset.size > memory() else None

    def _first_pass(self, dataset: Dataset, methods: Collection[Method], nest: bool) -> Sample:
        inputs, cv = self.inputs, FOLDS if is_auto(self.splitting.cv) else self.splitting.cv
        self._check_streamable()
        if inputs.roles.fold is not None and cv != FOLDS:
            raise InputError("Give the folds in fold= or in cv=, not both.")
        if cv is not None:
            check_streamed_folds(int(cv), nest=nest)
        table = table_of((head := dataset.head()).contents, dataset.reading)
        recipe, _ = inputs.recipe(table, inputs.target)
        group, fold = (
            name and table.resolve(name, "to split by")
            for name in (inputs.roles.group, inputs.roles.fold)
        )
        formula = recipe.parse()
        if formula.is_cbind:
            self._refuse("cbind()")
        with head.located():
            by_moments = seems_least_squares(table, recipe, inputs.options)
        # The first rows may hide a third value, and so make least squares possible after all.
        is_sure = by_moments or inputs.options.family is not None
        if not any(m.streams(by_moments=by_moments or not is_sure) for m in methods):
            self._refuse(f"the method {next(iter(methods)).label!r}")
        notes = []
        if nest and not by_moments and is_auto(self.splitting.cv) and fold is None:
            cv, notes = _FEWER_FOLDS, [_FEWER]
        target = [recipe.target] if formula.response is None else formula.response.columns
        dataset = dataset.select({*recipe.predictors, *target, recipe.weights, group, fold})
        folding = Folding(int(cv or 1), self.splitting.seed, group, fold)
        roots = by_moments and any(isinstance(method, Linear) for method in methods)
        read = partial(
            first_pass, dataset, dataset.head(), inputs.options, folding, self._readers, roots
        )
        sample, sketch = read(recipe)
        meant, left_out = corrected(recipe, sample, sketch)
        if meant != recipe:
            sample, said = read(meant)[0], sketch.doubts.notes()
            notes += [*left_out, *(note for note in said if note.code == "missing-code")]
        if sample.response.loss(self.loss).name != (usual := sample.response.loss().name):
            self._refuse(f"a loss other than {usual}")
        if sample.stream is not None and not sample.response.is_least_squares:
            has_design = any(isinstance(method, Linear | Penalised) for method in methods)
            sample.stream.survey([sample.design] * (has_design and sample.design.width <= _WIDE))
        return replace(sample, notes=(*sample.notes, *notes))

    def _check_streamable(self) -> None:
        roles, splitting = self.inputs.roles, self.splitting
        columns = roles.weights, roles.group, roles.fold, roles.exposure, roles.offset
        refused = {
            "values in place of a column's name": any(
                not isinstance(each, str | None) for each in (self.inputs.target, *columns)
            ),
            "counts=": roles.counts is not None,
            "a loss of your own": callable(self.loss),
            "time=": roles.time is not None,
            "both group= and fold=": roles.group is not None and roles.fold is not None,
            "repeats= or test_share=": splitting.repeats != 1 or splitting.test_share is not None,
            'select="loocv"': self.select == "loocv",
            "a cv= other than a number or none": not (
                is_auto(splitting.cv) or isinstance(splitting.cv, Integral | None)
            ),
        }
        for what in (what for what, given in refused.items() if given):
            self._refuse(what)

    def _refuse(self, what: str) -> NoReturn:
        why = "The table would not fit in memory, so it is streamed. " * (not self.resources.stream)
        raise InputError(f"{why}Streamed rows can't have {what}.", hint=DRAW_INSTEAD)
