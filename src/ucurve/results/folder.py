"""The folder that a run's results are saved in."""

from collections.abc import Collection, Iterable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from ucurve.assess.records import Fit
from ucurve.data.reading.formats import format_of, write_as_named
from ucurve.errors import InputError
from ucurve.models.page import page_of
from ucurve.report import lines
from ucurve.report.plain import to_json
from ucurve.storage.atomic import Writer, check_folder, write_files
from ucurve.storage.model_file import FILE_NAME, check_saveable, write_model

_PAGE = ("page.ucurve", "page.txt")
RESULTS = (FILE_NAME, "result.json", "report.html", *_PAGE)
_SIGNATURE = "This page is a model that ucurve fitted."
_MARKS = {
    ".ucurve": (b"model.json",),
    ".json": (b'\n  "target": ', b'\n  "loss": ', b'\n  "rows": ', b'\n  "warnings": '),
    ".txt": (_SIGNATURE.encode(),),
    ".html": (b"default-src 'none'; style-src 'unsafe-inline'", b'class="verdict"'),
}
_NOT_PAGES = (".csv", ".tsv", ".png", ".jpg", ".svg", ".md", ".tex")


def write_page(path: str | PathLike[str], page: bytes, inputs: Collection[Path]) -> None:
    path = Path(path).expanduser()
    if format_of(path) not in ("HTML", "text") or path.suffix.lower() in _NOT_PAGES:
        raise InputError(
            f"The report is HTML, so it can't be {path.name!r}.", hint="Name it .html."
        )
    write_files({path: partial(write_as_named, path, lambda file: file.write(page))}, inputs)


def check_results_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder in which a file of one of these names is not ucurve's to replace."""
    check_folder(folder)
    for path in (folder / name for name in names):
        if path.is_file() and not _is_ours(path):
            raise InputError(
                f"{str(path)!r} is there already, and ucurve did not write it.",
                hint="Move it, or name another folder.",
            )


def _is_ours(path: Path) -> bool:
    """Whether a file has the marks that ucurve puts in every file of its kind."""
    try:
        content = path.read_bytes()
    except OSError:
        return False
    return all(mark in content for mark in _MARKS[path.suffix])


def save_results(
    folder: str | PathLike[str],
    fit: Fit,
    result: dict[str, Any],
    page: bytes,
    inputs: Collection[Path],
    compact: Fit | None = None,
) -> None:
    """Save a run. An unsaveable model still gets its report, unless an older model is there.

    A ``compact`` model is saved beside the chief one, and without one, an earlier run's is removed.
    """
    folder = Path(folder).expanduser()
    check_results_folder(folder, RESULTS)
    writers: dict[Path, Writer] = {
        folder / "result.json": lambda file: file.write(to_json(result).encode()),
        folder / "report.html": lambda file: file.write(page),
    }
    if compact is not None and (model := page_of(compact.model)):
        text = f"{lines.text(model, compact.design, compact.recipe.target)}\n\n{_SIGNATURE}\n"
        writers[folder / _PAGE[0]] = partial(write_model, compact)
        writers[folder / _PAGE[1]] = lambda file: file.write(text.encode())
    try:
        check_saveable(fit)
    except InputError as error:
        if (folder / FILE_NAME).exists():
            raise
        write_files(writers, inputs)
        message = f"{error.message} The report and the result were saved."
        raise InputError(message, error.hint) from None
    write_files({folder / FILE_NAME: partial(write_model, fit), **writers}, inputs)
    for path in {folder / name for name in _PAGE} - writers.keys():
        if path.is_file() and not any(path.samefile(given) for given in inputs if given.exists()):
            path.unlink()
