"""``uc.load``."""

from os import PathLike
from pathlib import Path

from ucurve.results.model import Model
from ucurve.storage.model_file import read_model


def load(path: str | PathLike[str]) -> Model:
    """Read a model file, or the one in a folder that ``--out`` wrote.

    Args:
        path: The file, or the folder.

    Returns:
        The :class:`Model`. It has no training rows.

    Example:
        >>> uc.fit(example="diabetes").save("model.ucurve")
        >>> uc.load("model.ucurve").target
        'progression'
    """
    return Model(read_model(Path(path).expanduser()))
