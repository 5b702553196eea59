"""The place of a run's rows: in memory, drawn at random from files, or streamed from them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import NoReturn, Self

from ucurve.api.inputs import Inputs, is_auto
from ucurve.api.specifications import on_the_same_rows
from ucurve.assess.splits.plan import FOLDS, check_streamed_folds, make_plan, streamed_plan
from ucurve.assess.tuning.crossval import Study
from ucurve.assess.tuning.selection import RULES
from ucurve.checks import independence
from ucurve.checks.corrections import corrected
from ucurve.data.encoding.columns import side_column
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
from ucurve.errors import InputError, Note, check_choice, check_flag, check_whole
from ucurve.methods.base import Method
from ucurve.methods.linear import Linear
from ucurve.methods.penalised import Penalised
from ucurve.numerics.losses import SQUARED
from ucurve.numerics.memory import memory
from ucurve.responses.ordinal import Ordinal

_MANY_ROWS, _MANY_TO_RACE, _FEWER_FOLDS = 50_000, 500, 5
# A design of more columns may be refused, so its moments wait until a method asks for them.
_WIDE = 1_000
_FEWER = Note(
    "fewer-folds",
    f"To save time on so many rows there are {_FEWER_FOLDS} folds, which nest in 16 fits in place "
    "of 56. cv=10 gives the usual number.",
)


@dataclass(frozen=True)
class Setting(Inputs):
    """The inputs of a run, which reads their rows and splits them."""

    def __post_init__(self) -> None:
        check_whole("seed", self.options["seed"], least=0)
        check_choice("way to select", self.options["select"], RULES)

    def study(
        self, methods: Collection[Method], *, nest: bool, race: bool = False
    ) -> tuple[Table | None, Study]:
        """Read the rows and split them. A stream has no table."""
        dataset = self._dataset()
        if dataset is not None and self.options["sample"] is None:
            sample = self._first_pass(dataset, methods, nest)
            self._check_rows(sample, nest)
            assert sample.stream is not None
            plan = streamed_plan(sample.stream, validate=self.options["cv"] is not None, nest=nest)
            loss = sample.response.loss()
            return None, Study.of(sample, plan, loss, self.options["select"], races=race)
        table, sample = self._in_memory(dataset).read()
        return table, self._split(table, sample, nest, race)

    def as_rating(self, table: Table | None, study: Study, *, race: bool) -> Study | None:
        """The study with its classes in order, if they declare one and the caller named none."""
        sample, classes = study.sample, study.sample.design.classes
        if table is None or classes is None or len(classes) < 3 or classes.has_thresholds:
            return None
        given = (
            sample.recipe.target if self.target is None or sample.recipe.formula else self.target
        )
        is_column = not isinstance(given, str) or given in table or not sample.recipe.formula
        if not is_column or self.options["levels"] == "sorted" or not sample.design.intercept:
            return None
        holder, name = side_column(table, given, "target")
        if not holder.given(name).is_ordered:
            return None
        rated = sample.with_response(Ordinal.of(classes))
        return Study.of(rated, study.plan, study.loss, study.select, races=race)

    def studies(self, formulas: Mapping[str, str], *, race: bool) -> tuple[Table, dict[str, Study]]:
        """A study for each formula, on the same rows and nested folds."""
        dataset = self._dataset()
        if dataset is not None and self.options["sample"] is None:
            raise InputError("Streamed rows can't have several formulas.", hint=DRAW_INSTEAD)
        inputs = replace(self, target=next(iter(formulas.values())))._in_memory(dataset)
        table, _ = inputs.table()
        table.source_notes += check_indexes(inputs.data, inputs.roles)
        samples = on_the_same_rows(inputs, table, formulas)
        first = inputs._split(table, next(iter(samples.values())), nest=True, race=race)
        joins = [note for note in first.sample.notes if note.code in independence.CODES]
        select, studies = self.options["select"], {}
        for label, sample in samples.items():
            recipe = replace(sample.recipe, time=first.sample.recipe.time)
            notes = (*sample.notes, *joins)
            sample = replace(sample, recipe=recipe, notes=notes, originals=first.sample.originals)
            studies[label] = Study.of(sample, first.plan, first.loss, select, races=race)
        return table, studies

    @property
    def _readers(self) -> Readers:
        return Readers(self.options["jobs"], self.options["client"])

    def _in_memory(self, dataset: Dataset | None) -> Self:
        """The inputs, with rows drawn from any dataset in place of its files."""
        if dataset is None:
            return self
        self.recipe(table_of(dataset.head().contents, dataset.reading), self.target)
        size = check_whole("The sample's size", self.options["sample"], least=2)
        drawn = draw_table(dataset, size, int(self.options["seed"]), self._readers)
        return replace(self, data=drawn)

    def _split(self, table: Table, sample: Sample, nest: bool, race: bool) -> Study:
        loss, cv = sample.design.response.loss(self.options["loss"]), self.options["cv"]
        self._check_rows(sample, nest)
        by_moments = loss == SQUARED == sample.response.loss()
        dear = nest and not by_moments and len(sample) >= _MANY_ROWS
        sample, scheme = self.split(table, sample)
        if is_auto(cv) and self.options["fold"] is None:
            if race and len(sample) >= _MANY_TO_RACE:
                scheme = replace(scheme, cv=_FEWER_FOLDS)
            elif dear:
                scheme = replace(scheme, cv=_FEWER_FOLDS)
                sample = replace(sample, notes=(*sample.notes, _FEWER))
        plan = make_plan(sample, scheme, nest=nest)
        return Study.of(sample, plan, loss, self.options["select"], races=race)

    def _check_rows(self, sample: Sample, nest: bool) -> None:
        least, purpose = (6, "comparing methods") if nest else (3, "cross-validation")
        if self.options["cv"] is not None and len(sample) < least:
            raise InputError(
                f"Too few rows: {purpose} needs at least {least}, and {len(sample)} can be used.",
                hint=" ".join(map(str, sample.notes)),
            )

    def _dataset(self) -> Dataset | None:
        """The files, if they are to be read in batches."""
        stream, is_sampled = self.options["stream"], self.options["sample"] is not None
        if stream is not None and check_flag("stream", stream) and is_sampled:
            raise InputError("Give stream=True or sample=, not both.")
        asked = stream or is_sampled
        files = files_of(self.data) if self.options["example"] is None else []
        if asked and not files:
            raise InputError("stream=True and sample= are for CSV and Parquet files.")
        # Compression can't hide so much that a smaller file would not fit.
        large = stream is None and sum(file.stat().st_size for file in files) > memory() / 2_000
        if not (asked or large):
            return None
        dataset = Dataset.open(files, Reading.of(self.options))
        return dataset if asked or dataset.size > memory() else None

    def _first_pass(self, dataset: Dataset, methods: Collection[Method], nest: bool) -> Sample:
        cv = FOLDS if is_auto(self.options["cv"]) else self.options["cv"]
        self._check_streamable()
        if self.options["fold"] is not None and cv != FOLDS:
            raise InputError("Give the folds in fold= or in cv=, not both.")
        if cv is not None:
            check_streamed_folds(int(cv), nest=nest)
        table = table_of((head := dataset.head()).contents, dataset.reading)
        recipe, _ = self.recipe(table, self.target)
        group, fold = (
            name and table.resolve(name, "to split by")
            for name in (self.roles["group"], self.options["fold"])
        )
        formula = recipe.parse()
        if formula.is_cbind:
            self._refuse("cbind()")
        if any(variable.is_absorbed for variable in formula.variables):
            self._refuse("fixed effects")
        with head.located():
            by_moments = seems_least_squares(table, recipe, self.options)
        # The first rows may hide a third value, and so make least squares possible after all.
        is_sure = by_moments or self.options["family"] is not None
        if not any(m.streams(by_moments=by_moments or not is_sure) for m in methods):
            self._refuse(f"the method {next(iter(methods)).label!r}")
        notes = []
        if nest and not by_moments and is_auto(self.options["cv"]) and fold is None:
            cv, notes = _FEWER_FOLDS, [_FEWER]
        target = [recipe.target] if formula.response is None else formula.response.columns
        dataset = dataset.select({*recipe.predictors, *target, recipe.weights, group, fold})
        folding = Folding(int(cv or 1), self.options["seed"], group, fold)
        roots = by_moments and any(isinstance(method, Linear) for method in methods)
        read = partial(
            first_pass, dataset, dataset.head(), self.options, folding, self._readers, roots
        )
        sample, sketch = read(recipe)
        meant, left_out = corrected(recipe, sample, sketch)
        if meant != recipe:
            sample, said = read(meant)[0], sketch.doubts.notes()
            notes += [*left_out, *(note for note in said if note.code == "missing-code")]
        usual = sample.response.loss().name
        if sample.response.loss(self.options["loss"]).name != usual:
            self._refuse(f"a loss other than {usual}")
        if sample.stream is not None and not sample.response.is_least_squares:
            has_design = any(isinstance(method, Linear | Penalised) for method in methods)
            sample.stream.survey([sample.design] * (has_design and sample.design.width <= _WIDE))
        return replace(sample, notes=(*sample.notes, *notes))

    def _check_streamable(self) -> None:
        options, cv = self.options, self.options["cv"]
        are_named = all(isinstance(c, str | None) for c in (self.target, *self.roles.values()))
        is_simple_cv = is_auto(cv) or isinstance(cv, Integral | None)
        refused = {
            "values in place of a column's name": not are_named,
            "counts=": options["counts"] is not None,
            "a loss of your own": callable(options["loss"]),
            "two columns in group=": len(self.groups) > 1,
            "time=": options["time"] is not None,
            "both group= and fold=": options["group"] is not None and options["fold"] is not None,
            "repeats= or test_share=": options["repeats"] != 1 or options["test_share"] is not None,
            'select="loocv"': options["select"] == "loocv",
            "a cv= other than a number or none": not is_simple_cv,
        }
        for what in (what for what, given in refused.items() if given):
            self._refuse(what)

    def _refuse(self, what: str) -> NoReturn:
        was_asked = self.options["stream"]
        why = "" if was_asked else "The table would not fit in memory, so it is streamed. "
        raise InputError(f"{why}Streamed rows can't have {what}.", hint=DRAW_INSTEAD)
