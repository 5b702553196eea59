"""The folder that a run's results are saved in."""

from os import PathLike
from pathlib import Path
from typing import Any

from ucurve.assess.records import Fit
from ucurve.report.plain import to_json
from ucurve.storage.atomic import check_folder, write_files
from ucurve.storage.model_file import FILE_NAME, write_model


def save_results(folder: str | PathLike[str], fit: Fit, result: dict[str, Any]) -> None:
    folder = Path(folder).expanduser()
    check_folder(folder)
    write_files(
        {
            folder / FILE_NAME: lambda file: write_model(fit, file),
            folder / "result.json": lambda file: file.write(to_json(result).encode()),
        }
    )
