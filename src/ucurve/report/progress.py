"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ucurve.data.stream.passes import watcher
from ucurve.numerics.cluster import cluster
from ucurve.numerics.threads import threads
from ucurve.options import WorkOptions
from ucurve.report.text import clean

Stage = Callable[[str], Callable[[float], None] | None]
"""Starts the next stage, by name. Returns what to tell the share of it that is done."""


@contextmanager
def progress_bar(stages: int, *, shown: bool) -> Iterator[Stage]:
    """A bar that vanishes at the end, with another for any pass over files.

    It is drawn only in a terminal or a notebook.
    """
    console = Console(stderr=True)
    if not shown or not (console.is_terminal or console.is_jupyter):
        yield lambda name: None
        return
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task, numbers = bar.add_task("", total=stages), iter(range(stages))

        def stage(name: str) -> Callable[[float], None]:
            before = next(numbers)
            bar.update(task, description=clean(name), completed=before)
            return lambda share: bar.update(task, completed=before + share)

        reading = bar.add_task("", total=1, visible=False)

        def show_pass(name: str, share: float) -> None:
            if not share:
                bar.reset(reading)
            bar.update(reading, description=name, completed=share, visible=share < 1)

        token = watcher.set(show_pass)
        try:
            yield stage
        finally:
            watcher.reset(token)


@contextmanager
def working(options: WorkOptions, stages: int) -> Iterator[Stage]:
    """The threads, any cluster and any progress bar that the options ask for."""
    bar = progress_bar(stages, shown=options["progress"])
    with threads(options["jobs"]), cluster(options["client"]), bar as stage:
        yield stage
