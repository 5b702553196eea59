"""The folder that a run's results are saved in."""

from os import PathLike
from pathlib import Path
from typing import Any

from ucurve.assess.records import Fit, Ranking
from ucurve.report.plain import to_json
from ucurve.storage.atomic import check_folder, write_files
from ucurve.storage.model_file import FILE_NAME, write_model
from ucurve.workflow.source import Source


def page_of(fit: Fit, ranking: Ranking | None, source: Source, command: str | None = None) -> bytes:
    from ucurve.report.page import render  # Matplotlib is slow to import.

    return render(fit, ranking, source.inspect(fit), command or source.call).encode()


def write_page(path: str | PathLike[str], page: bytes) -> None:
    write_files({Path(path).expanduser(): lambda file: file.write(page)})


def save_results(
    folder: str | PathLike[str], fit: Fit, result: dict[str, Any], page: bytes
) -> None:
    folder = Path(folder).expanduser()
    check_folder(folder)
    write_files(
        {
            folder / FILE_NAME: lambda file: write_model(fit, file),
            folder / "result.json": lambda file: file.write(to_json(result).encode()),
            folder / "report.html": lambda file: file.write(page),
        }
    )
