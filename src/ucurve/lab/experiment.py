"""What an experiment returns, and the fits that all of them make."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from operator import call
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ucurve.api.inputs import Inputs
from ucurve.data.sample import Sample
from ucurve.engines.path import Path as ModelPath
from ucurve.engines.workspace import Workspace
from ucurve.errors import UcurveWarning, check_whole
from ucurve.methods.base import Method, Tunable
from ucurve.methods.registry import resolve_method
from ucurve.numerics.arrays import Floats, Ints, chunks
from ucurve.numerics.cluster import cluster, spread
from ucurve.numerics.threads import threads
from ucurve.options import Client
from ucurve.report.figures.style import styled
from ucurve.report.flags import Spelling
from ucurve.report.plain import finite, to_json
from ucurve.report.text import frame, paragraph, sections
from ucurve.results.base import Result
from ucurve.storage.atomic import Writer, write_files

Outcome = TypeVar("Outcome")

_KNOBS = 12
_MOST_TASKS = 200


@dataclass(frozen=True, repr=False)
class Experiment(Result):
    """A ``table`` of results, a sentence ``about`` it, and a figure.

    Each function of the lab returns one. The examples of its methods go on from this one.

    Example:
        >>> experiment = uc.lab.curse(repetitions=5)
        >>> experiment.name
        'curse'
    """

    name: str
    about: str
    table: pl.DataFrame
    _draw: Callable[[Figure], object]
    _size: tuple[float, float] = (7, 4)

    def plot(self) -> Figure:
        """Draw the results.

        Returns:
            The Matplotlib figure.

        Example:
            >>> len(experiment.plot().axes)
            3
        """
        with styled():
            figure = Figure(figsize=self._size, layout="constrained")
            self._draw(figure)
        return figure

    def to_dict(self) -> dict[str, Any]:
        """What NAME.json holds.

        Returns:
            Plain values that are valid JSON.

        Example:
            >>> "table" in experiment.to_dict()
            True
        """
        table = self.table.to_dicts()
        return finite({"experiment": self.name, "about": self.about, "table": table})

    def _text(self, spelt: Spelling = str) -> str:
        return sections([paragraph(self.about), frame(self.table, 200, "table")])

    def save(self, folder: str | PathLike[str]) -> None:
        """Write NAME.png and NAME.json.

        Args:
            folder: The folder to write in.

        Example:
            >>> _ = experiment.save("out")
        """
        picture, stem = io.BytesIO(), Path(folder).expanduser() / self.name
        with styled():
            self.plot().savefig(picture, format="png", dpi=110, metadata={"Software": None})
        text = to_json(self.to_dict())
        writers: dict[Path, Writer] = {
            stem.with_suffix(".png"): lambda file: file.write(picture.getvalue()),
            stem.with_suffix(".json"): lambda file: file.write(text.encode()),
        }
        write_files(writers)


def repeat(
    trial: Callable[[np.random.Generator], Outcome],
    times: int,
    seed: int,
    stream: int = 0,
    client: Client | None = None,
) -> list[Outcome]:
    """Run a trial many times, each with its own generator. Warnings are left out."""
    seed, times = check_whole("seed", seed, 0), check_whole("repetitions", times, 1, 1_000_000)

    def run(numbers: Ints) -> list[Outcome]:
        return [trial(np.random.default_rng([seed, stream, k])) for k in numbers.tolist()]

    batches = chunks(np.arange(times), -(-times // _MOST_TASKS))
    with threads(None), cluster(client), warnings.catch_warnings():
        warnings.simplefilter("ignore", UcurveWarning)
        return list(chain.from_iterable(spread(call, run, batches)))


def generator(seed: int) -> np.random.Generator:
    return np.random.default_rng([check_whole("seed", seed, 0), 999])


def sample_of(X: Floats, y: Floats, task: str) -> Sample:
    return Inputs.of(X, y, {"task": task}).read()[1]


def path_of(sample: Sample, method: Method, fewest: int | None = None) -> ModelPath:
    space = Workspace.whole(sample, sample.design.response.loss())
    prepared = method.prepare(replace(space, fewest=fewest or space.fewest))
    return prepared.fit(space.everything, method.knobs(prepared))


def with_fixed_grid(method: str | Method, X: Floats, y: Floats, task: str) -> tuple[Method, Floats]:
    """The method on a grid that every draw shares: its own, or a dozen defaults from this one."""
    method = resolve_method(method)
    fewest = None if getattr(method, "grid", None) else len(y) // 2  # Defaults must suit any fold.
    knobs = path_of(sample_of(X, y, task), method, fewest).knobs
    if isinstance(method, Tunable) and method.knob is not None and method.grid is None:
        positions = np.linspace(0, len(knobs) - 1, _KNOBS)
        if method.knob.whole and method.knob.large_is_simple:  # More of the small values of k.
            positions = len(knobs) - np.geomspace(1, len(knobs), _KNOBS)
        knobs = knobs[np.unique(positions.round().astype(int))]
        method = replace(method.fixed_at(knobs[0]), grid=knobs.tolist())
    return method, knobs


def predictions(X: Floats, y: Floats, task: str, method: Method, new: Floats) -> Floats:
    """The fitted mean at each new row, a row a knob. For two classes it is a probability."""
    path = path_of(sample := sample_of(X, y, task), method)
    models = map(path.model, range(len(path.knobs)))
    predicted = np.array([model.predict(new, sample.design, None) for model in models])
    return sample.response.shown.of_interest(predicted)


def mean_and_error(values: Any) -> tuple[Floats, Floats]:
    """The mean over repetitions, and its Monte Carlo error."""
    values = np.asarray(values, dtype=np.float64)
    if len(values) < 2:
        return values[0], np.full(values.shape[1:], np.nan)
    return values.mean(axis=0), values.std(axis=0, ddof=1) / np.sqrt(len(values))
