"""A pass over a dataset: each part is summed up where it is read, and the sums are added."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeAlias, TypeVar

from ucurve.data.reading.dataset import Batch, Dataset, FilePart
from ucurve.errors import InputError
from ucurve.numerics.cluster import cluster, spread
from ucurve.numerics.threads import threads
from ucurve.options import Client

Sum = TypeVar("Sum")
"""Anything that adds."""

Watcher: TypeAlias = Callable[[str, float], None]
"""A function that is told which pass is under way, and the share of it that is done."""

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)

_WORTH_TELLING = 1e9


class PassError(InputError):
    """The rows could not be read, which is no one method's fault."""


@dataclass
class Readers:
    """The threads here, or a cluster's workers, that read. They count their ``passes``."""

    jobs: int | None
    client: Client | None
    passes: int = 0

    def total(
        self,
        dataset: Dataset,
        of: Callable[[Batch], Sum],
        purpose: str,
        on_arrival: Callable[[Sum], Sum] = lambda part: part,
    ) -> Sum:
        """The sum over batches, in the files' order, so that who read them changes no digit.

        Each part's sum goes through ``on_arrival``, here, before it is added.
        """
        self.passes += 1
        name = f"Pass {self.passes} over the files, {purpose}"
        if dataset.size > _WORTH_TELLING and watcher.get() is None:
            logging.getLogger("ucurve").info("%s.", name)
        try:
            dataset.check_unchanged()
            try:
                with threads(self.jobs), cluster(self.client):
                    parts = spread(_of_part, (dataset.without_files(), of), dataset.parts)
                    return reduce(add, map(on_arrival, _watched(parts, name, len(dataset.parts))))
            finally:  # A file that is being written may also look damaged.
                dataset.check_unchanged()
        except InputError as error:
            raise PassError(error.message, error.hint) from error


def _watched(parts: Iterable[Sum], name: str, number: int) -> Iterator[Sum]:
    tell = watcher.get() or (lambda name, share: None)
    tell(name, 0)
    for done, part in enumerate(parts, start=1):
        tell(name, done / number)
        yield part


def _of_part(shared: tuple[Dataset, Callable[[Batch], Sum]], part: FilePart) -> Sum:
    dataset, of = shared

    def located(batch: Batch) -> Sum:
        with batch.located():
            return of(batch)

    return reduce(add, map(located, dataset.batches(part)))
