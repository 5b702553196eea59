"""Several formulas for one target, to be compared on the same rows and folds."""

from collections.abc import Mapping

import numpy as np

from ucurve.api.inputs import Inputs
from ucurve.data.reading.table import Table
from ucurve.data.sample import Sample
from ucurve.errors import InputError, listing
from ucurve.options import Column


def formulas_of(target: Column) -> dict[str, str]:
    """The formulas, by their labels, if the target is a list or a dict of them."""
    is_labelled = isinstance(target, Mapping)
    texts = list(target.values()) if is_labelled else target
    is_list = isinstance(texts, list | tuple)
    if not is_list or not all(isinstance(text, str) and "~" in text for text in texts):
        return {}
    if is_labelled:
        return {str(label): text for label, text in target.items()}
    # A target's own values repeat, as the classes "1~5" and "6~10" would.
    return {text: text for text in texts} if len(set(texts)) == len(texts) else {}


def on_the_same_rows(
    inputs: Inputs, table: Table, formulas: Mapping[str, str]
) -> dict[str, Sample]:
    """Each formula's sample, of the rows that all of them can use."""
    samples = {label: inputs.sample(table, text) for label, text in formulas.items()}
    if len(targets := dict.fromkeys(sample.recipe.target for sample in samples.values())) > 1:
        raise InputError(
            f"The formulas predict different things, {listing(targets)}, so their errors can't be "
            "compared.",
            hint="Give them all the same left side.",
        )
    common = np.all([sample.kept for sample in samples.values()], axis=0)
    for label, sample in samples.items():
        if not np.array_equal(sample.kept, common):
            samples[label] = inputs.sample(table, formulas[label], common)
    return samples
