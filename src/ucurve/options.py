"""Each option that the public calls share, declared once: its type, default, help and flag.

A function takes a group of them as ``**options``. Its signature, its docstring and the command
line are all made from here, so to add an option, declare it and then use it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypedDict, TypeVar, cast, get_args

from ucurve.errors import suggest

Data: TypeAlias = Any
"""A path, a pandas, Polars or Arrow table, a mapping of columns, or an array."""
Column: TypeAlias = Any
"""The name of a column of the table, or a value for each of its rows."""
Client: TypeAlias = Any
"""A ``dask.distributed.Client``, or the address of a scheduler."""
Names: TypeAlias = str | Sequence[str]

Group = TypeVar("Group", bound=Mapping[str, object])


@dataclass(frozen=True)
class Option:
    """An option's flag shows the ``placeholder``, and takes a value of type ``shell``.

    One whose ``shell`` is None has no flag.
    """

    help: str
    placeholder: str = "COL"
    shell: Any = str
    default: Any = None


class ReadingOptions(TypedDict, total=False):
    """How to read a table."""

    sheet: Annotated["str | int | None", Option("A workbook's sheet, by name or number.", "NAME")]
    encoding: Annotated["str | None", Option("A file's encoding, if it is not UTF-8.", "NAME")]
    separator: Annotated["str | None", Option("What parts the cells, if it is not plain.", "CHAR")]
    header_row: Annotated["int | None", Option("The row of names, or 0 for none.", "N", int)]
    decimal: Annotated["str | None", Option("The decimal mark: a point or a comma.", "MARK")]
    date_format: Annotated["str | None", Option("How dates are spelt, as %d/%m/%Y.", "FORMAT")]
    na_values: Annotated["Any", Option("Other codes for a missing value.", "CODE", list[str])]


class TargetOptions(TypedDict, total=False):
    """What the target is."""

    family: Annotated[
        "Any",
        Option(
            "gaussian; poisson or negative-binomial for counts; gamma for positive amounts, or "
            "tweedie with zeros; binomial for shares of trials; ordinal for ratings; or quantile.",
            "NAME",
        ),
    ]
    power: Annotated["float | None", Option("Tweedie's, from 1 to 2; 1.5 by default.", "P", float)]
    quantile: Annotated[
        "float | None", Option("The quantile family's, as 0.9; the median by default.", "Q", float)
    ]
    classes: Annotated["Any", Option("A rating's classes, from the lowest up.", "A,B,C")]
    task: Annotated["str | None", Option("regression or classification, if it is unclear.", "TASK")]
    positive: Annotated["Any", Option("The class of interest; of two, the second.", "CLASS")]
    costs: Annotated["Any", Option("{true class: {predicted: cost}}, or a file.", "FILE", Path)]


class TableOptions(TargetOptions, ReadingOptions, total=False):
    """What each column is for."""

    example: Annotated["str | None", Option("diabetes, breast-cancer or wine, as data.", "NAME")]
    drop: Annotated["Names", Option("Columns to leave out.", shell=list[str], default=())]
    categorical: Annotated[
        "Names", Option("Columns to take as categories, just as written.", "COL", list[str], ())
    ]
    levels: Annotated["str | None", Option('"sorted" ignores a declared order.', "ORDER")]
    weights: Annotated["Column", Option("Precision weights. A row of weight 0 is left out.")]
    group: Annotated[
        "Column",
        Option(
            "Groups whose rows are alike, and are held out together. Two give two-way clusters.",
            shell=list[str],
        ),
    ]
    time: Annotated["Column", Option("Each row's time. Rows are predicted from earlier ones.")]
    holidays: Annotated[
        "str | None",
        Option("Give dates the holidays of a country or region, as US or GB-SCT.", "PLACE"),
    ]
    fold: Annotated["Column", Option("Each row's fold.")]
    counts: Annotated["Column", Option("Frequency weights: a row stands for so many cases.")]
    exposure: Annotated["Column", Option("What the mean is in proportion to, as years at risk.")]
    offset: Annotated["Column", Option("What to add to the linear predictor.")]
    missing: Annotated["str", Option('"impute" gaps, or "drop" their rows.', "RULE", str, "impute")]
    bases: Annotated[
        "Mapping[str, Callable[..., Any]] | None",
        Option("Your own basis functions, by the names that the formula calls them.", shell=None),
    ]


class WorkOptions(TypedDict, total=False):
    """How work is drawn and shared."""

    seed: Annotated["int", Option("Fixes every random draw.", "N", int, 0)]
    jobs: Annotated["int | None", Option("The number of threads; one a core by default.", "N", int)]
    client: Annotated["Client", Option("A Dask scheduler, whose workers share work.", "ADDRESS")]
    progress: Annotated["bool", Option("Whether to show a progress bar.", "", None, False)]


class RunOptions(TableOptions, WorkOptions, total=False):
    """How rows are held out and scored."""

    loss: Annotated[
        "str | Callable[..., Any] | None",
        Option(
            "squared, absolute, deviance or pinball; for classes log, brier, misclassification "
            "or cost; or "
            "a function loss(y, predicted) with a value for each row.",
            "LOSS",
        ),
    ]
    cv: Annotated[
        "Any",
        Option(
            'A number of folds, "loo", "holdout", fold ids, a scikit-learn splitter, or None. '
            '"auto" is 10 folds, or in a comparison of many rows 5. "shuffled" is the same, but '
            "looks for no copies, entities or order in time.",
            "CV",
            default="auto",
        ),
    ]
    repeats: Annotated["int", Option("How many times to draw the folds.", "N", int, 1)]
    test_share: Annotated["float | None", Option("The holdout's; 0.25 by default.", "SHARE", float)]
    select: Annotated[
        "str", Option("min, 1se, loocv, gcv, cp, aic, bic or adj_r2.", "RULE", str, "min")
    ]
    stream: Annotated[
        "bool | None", Option("Read in batches; by default, if memory is too small.", "", bool)
    ]
    sample: Annotated["int | None", Option("Use so many rows, drawn at random.", "N", int)]


class CompareOptions(RunOptions, total=False):
    """What only a comparison takes."""

    budget: Annotated[
        "float | None",
        Option(
            "The most work for any one method, in units of about a second on one core. It is "
            "counted from the table's size, never timed. Named methods have no limit by default.",
            "WORK",
            float,
        ),
    ]
    race: Annotated[
        "bool | None",
        Option(
            "Stop slow methods that fall behind; by default, unless you name methods or folds.",
            "",
            bool,
        ),
    ]
    lines: Annotated[
        "int | None",
        Option(
            "The most lines of the page. It is 20 unless you name methods, and 0 gives no page.",
            "N",
            int,
        ),
    ]
    yardstick: Annotated["bool", Option("Score boosting too. It can't win.", "", bool, False)]


class NewRowOptions(ReadingOptions, total=False):
    """What stands in for new rows' own columns."""

    exposure: Annotated["Column", Option("In place of the rows' own exposure: 1 gives rates.")]
    offset: Annotated["Column", Option("In place of the rows' own offset.")]


class DecisionOptions(TypedDict, total=False):
    """How a class is chosen from the probabilities."""

    threshold: Annotated[
        "float | None", Option("Predict the positive class from this probability up.", "P", float)
    ]
    costs: Annotated["Any", Option("Decide by these costs of mistakes.", "FILE", Path)]


class PredictOptions(DecisionOptions, NewRowOptions, total=False):
    """What predicting and evaluating take."""


class ExperimentOptions(TypedDict, total=False):
    """What the lab's experiments share. Each takes some of them, with its own defaults."""

    method: Annotated["Any", Option("The method to study.", "NAME")]
    methods: Annotated["Any", Option("The methods to study.", "A,B")]
    truth: Annotated[
        "Any",
        Option(
            "linear, quadratic, sine, step, friedman, sparse or mixture; an expression such as "
            "sin(x1) * x2; or a function of X.",
            "TRUTH",
        ),
    ]
    n: Annotated["int", Option("The rows in a training set.", "N", int)]
    p: Annotated["int", Option("The number of predictors.", "N", int)]
    noise: Annotated["float", Option("The standard deviation of the noise.", "SD", float)]
    correlation: Annotated["float", Option("The correlation of adjacent predictors.", "R", float)]
    at: Annotated["Any", Option("A point to measure at, in place of an average over x.", "X,Y")]
    fixed_design: Annotated["bool", Option("Draw only the targets again.", "", bool)]
    fresh: Annotated["bool", Option("Draw new rows.", "", bool)]
    noise_dimensions: Annotated["int", Option("How many useless predictors to add.", "N", int)]
    costs: Annotated["Any", Option("The costs of mistaking the classes 0 and 1.", "FILE", Path)]
    repetitions: Annotated["int", Option("How many training sets to draw.", "N", int)]
    seed: Annotated["int", Option("Fixes every random draw.", "N", int)]
    client: Annotated["Client", Option("A Dask scheduler, whose workers share work.", "ADDRESS")]


def declared(group: type) -> dict[str, tuple[str, Option]]:
    """Each of a group's options by name, with its type as text."""
    parts = {name: get_args(hint) for name, hint in group.__annotations__.items()}
    return {name: (kind.__forward_arg__, option) for name, (kind, option) in parts.items()}


def with_defaults(group: type[Group], given: Mapping[str, Any]) -> Group:
    """All of a group's options. A name that is not among them is a ``TypeError``."""
    defaults = {name: option.default for name, (_, option) in declared(group).items()}
    for name in given.keys() - defaults:
        otherwise = 'A method\'s own settings go in its object, as in uc.Linear(se="hc3").'
        hint = suggest(name, defaults, otherwise=otherwise)
        raise TypeError(f"There is no argument {name!r}. {hint}".strip())
    return cast("Group", defaults | dict(given))
