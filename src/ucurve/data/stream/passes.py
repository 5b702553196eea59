"""A pass over a dataset: each part is summed up where it is read, and the sums are added."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypeVar

from ucurve.data.reading.dataset import Batch, Dataset, FilePart
from ucurve.errors import InputError
from ucurve.numerics.cluster import Client, cluster, spread
from ucurve.numerics.threads import threads

Sum = TypeVar("Sum")
"""Anything that adds."""

_WORTH_TELLING = 1e9


class PassError(InputError):
    """The rows could not be read, which is no one method's fault."""


@dataclass(frozen=True)
class Readers:
    """Who reads: so many threads here, or a cluster's workers."""

    jobs: int | None
    client: Client | None

    def total(self, dataset: Dataset, of: Callable[[Batch], Sum], purpose: str) -> Sum:
        """The sum over batches, in the files' order, so that who read them changes no digit."""
        if dataset.size > _WORTH_TELLING:
            logging.getLogger("ucurve").info("Reading the files, %s.", purpose)
        try:
            with threads(self.jobs), cluster(self.client):
                shared = Dataset((), dataset.columns, dataset.reading, 0, 0), of
                return reduce(add, spread(_of_part, shared, dataset.parts))
        except InputError as error:
            raise PassError(error.message, error.hint) from error


def _of_part(shared: tuple[Dataset, Callable[[Batch], Sum]], part: FilePart) -> Sum:
    dataset, of = shared

    def located(batch: Batch) -> Sum:
        with batch.located():
            return of(batch)

    return reduce(add, map(located, dataset.batches(part)))
