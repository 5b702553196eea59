"""``uc.load``."""

from os import PathLike
from pathlib import Path

from ucurve.data.reading.formats import format_of, suffix_of
from ucurve.results.model import Model
from ucurve.results.tariffs import read_table
from ucurve.storage.model_file import read_model


def load(path: str | PathLike[str]) -> Model:
    """Read a model file, or the one in a folder that ``--out`` wrote; or a tariff.

    A tariff is a model's workbook with any edits, or a rating table that you typed.

    Args:
        path: The file, or the folder.

    Returns:
        The :class:`Model`. It has no training rows.

    Example:
        >>> uc.fit(example="diabetes").save("model.ucurve")
        >>> uc.load("model.ucurve").target
        'progression'
    """
    path = Path(path).expanduser()
    is_table = format_of(path) == "workbook" or suffix_of(path) in (".csv", ".tsv")
    return Model(read_table(path) if is_table else read_model(path))
