"""Write files so that a failure leaves what was there before."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from ucurve.errors import InputError

Writer = Callable[[IO[bytes]], object]

_OPEN_STREAM = re.compile(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+")

# The drafts that are being written, for a process that must stop at once to remove.
_UNFINISHED: set[Path] = set()


def write_files(writers: Mapping[Path, Writer], inputs: Collection[Path] = ()) -> None:
    """Write every file in full beside its place, and only then move them all there."""
    check_apart(writers, inputs)
    drafts: dict[Path, Path] = {}
    try:
        for path, write in writers.items():
            if path.is_dir():
                raise InputError(f"Can't write {str(path)!r}: it is a folder.")
            # A pipe or a device can't be replaced, and standard output may lead to a log.
            if _OPEN_STREAM.fullmatch(str(path)) or (path.exists() and not path.is_file()):
                with path.open("ab") as file:
                    write(file)
                continue
            target = path.resolve()
            drafts[target] = target.with_name(f".{uuid.uuid4().hex}.part")
            _write_draft(drafts[target], target, write)
        with _turn(list(drafts)):
            for path, draft in drafts.items():
                draft.replace(path)
    except OSError as error:
        raise InputError(f"Can't write {str(path)!r}: {error.strerror or error}.") from error
    finally:
        remove_drafts(drafts.values())


def check_apart(outputs: Collection[Path], inputs: Collection[Path]) -> None:
    for output in filter(os.path.isfile, outputs):
        for source in filter(os.path.isfile, inputs):
            if output.samefile(source):
                raise InputError(
                    f"That would overwrite {str(source)!r}, which is an input.",
                    hint="Name another file.",
                )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    _UNFINISHED.add(folder := Path(tempfile.mkdtemp(prefix="ucurve-")))
    try:
        yield folder
    finally:
        remove_drafts([folder])


def remove_drafts(drafts: Collection[Path] = _UNFINISHED) -> None:
    for draft in list(drafts):
        with suppress(OSError):
            (shutil.rmtree if draft.is_dir() else os.unlink)(draft)
        _UNFINISHED.discard(draft)


def _write_draft(draft: Path, target: Path, write: Writer) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    _UNFINISHED.add(draft)
    with draft.open("xb") as file:
        if target.exists():  # Before anything private is in it.
            shutil.copymode(target, draft)
        write(file)
        file.flush()
        os.fsync(file.fileno())


def _turn(targets: list[Path]) -> AbstractContextManager[Any]:
    """A lock, so that writers of several files in one folder take turns. It leaves no file."""
    if len(targets) < 2:
        return nullcontext()
    from filelock import SoftFileLock

    return SoftFileLock(targets[0].with_name(".ucurve.lock"), timeout=30)


def check_folder(folder: Path) -> None:
    """Refuse, before the work is done, a folder that could not be made or written to."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(
            f"Can't write into {str(folder)!r}: {str(existing)!r} is a file.", hint="Name a folder."
        )
    if not os.access(existing, os.W_OK):
        raise InputError(f"Can't write into {str(folder)!r}: permission denied.")
