"""Write files so that a failure leaves what was there before."""

import os
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from ucurve.errors import InputError

Writer = Callable[[IO[bytes]], object]


# The drafts that are being written, for a process that must stop at once to remove.
UNFINISHED: set[Path] = set()


def write_files(writers: Mapping[Path, Writer]) -> None:
    """Write every file in full beside its position, and only then move them all there."""
    drafts: dict[Path, Path] = {}
    try:
        for path, write in writers.items():
            if path.is_dir():
                raise InputError(f"Can't write {str(path)!r}: it is a folder.")
            if path.exists() and not path.is_file():  # A pipe or device can't be replaced.
                with path.open("wb") as file:
                    write(file)
                continue
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = target.with_name(f".{uuid.uuid4().hex}.part")
            UNFINISHED.add(drafts[target])
            with drafts[target].open("xb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Can't write {str(path)!r}: {error.strerror or error}.") from error
    finally:
        for draft in drafts.values():
            if os.path.lexists(draft):
                draft.unlink()
            UNFINISHED.discard(draft)


def check_folder(folder: Path) -> None:
    """Refuse, before the work is done, a folder that could not be made or written to."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(
            f"Can't write into {str(folder)!r}: {str(existing)!r} is a file.", hint="Name a folder."
        )
    if not os.access(existing, os.W_OK):
        raise InputError(f"Can't write into {str(folder)!r}: permission denied.")
