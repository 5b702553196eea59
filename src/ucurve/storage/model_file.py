"""The model file: a zip of ``model.json`` and ``.npy`` arrays. Nothing in it is ever evaluated."""

import io
import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from cattrs.errors import ForbiddenExtraKeysError

# The codec finds methods, models and families by their kind.
import ucurve.methods.registry
import ucurve.methods.tabled
import ucurve.models.tariff
import ucurve.responses.families  # noqa: F401
from ucurve.assess.records import Fit
from ucurve.data.reading.formats import check_exists
from ucurve.errors import InputError
from ucurve.storage.codec import decode, encode
from ucurve.storage.migrations import FORMAT, migrate
from ucurve.version import __version__

FILE_NAME = "model.ucurve"
MOST_BYTES = 8 * 2**30

_MANIFEST = "model.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    AttributeError,
    ForbiddenExtraKeysError,
    KeyError,
    TypeError,
    ValueError,
    RuntimeError,
    OverflowError,
)


class _Refused(Exception):
    """The file is sound, but not one that this version opens."""


def check_saveable(fit: Fit) -> None:
    encode(fit, {})


def write_model(fit: Fit, file: IO[bytes]) -> None:
    arrays: dict[str, np.ndarray] = {}
    manifest = {"format": FORMAT, "ucurve": __version__, "model": encode(fit, arrays)}
    fit.check()  # A file that could not be opened again is not written.
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        # Members opened by name carry no date, so equal models are equal files.
        with archive.open(_MANIFEST, "w", force_zip64=True) as member:
            member.write(json.dumps(manifest, allow_nan=False).encode())
        for name, array in arrays.items():
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_model(path: Path) -> Fit:
    """Read and check a model file, or the one in a folder of results."""
    if (path / FILE_NAME).is_file():
        path /= FILE_NAME
    check_exists(path)
    return read_content(path, path)


def read_content(content: Path | IO[bytes], path: Path) -> Fit:
    """Read and check the content of a model file, which messages call by this path."""
    try:
        with zipfile.ZipFile(content) as archive:
            manifest = _manifest(archive)
            names = (name for name in archive.namelist() if name.endswith(".npy"))
            arrays = {name: _array(archive, name) for name in names}
        migrate(manifest["format"], manifest["model"], arrays)
        fit: Fit = decode(Fit, manifest["model"], arrays)
        fit.check()
    except _Refused as error:
        raise InputError(f"Can't open {str(path)!r}: {error}") from error
    except PermissionError as error:
        raise InputError(f"Can't read {str(path)!r}: {error.strerror}.") from error
    except (*_DAMAGE, OSError) as error:
        raise InputError(
            f"{str(path)!r} is damaged, or is not a ucurve model ({str(error).rstrip('.')}).",
            hint="The model's file or folder comes first, before any table. If it is the right "
            "file, copy it again or fit the model again.",
        ) from error
    return fit


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    if (size := sum(member.file_size for member in archive.infolist())) > MOST_BYTES:
        raise _Refused(f"it unpacks to {size / 2**30:,.0f} GB; the limit is {MOST_BYTES >> 30} GB.")
    manifest = json.loads(archive.read(_MANIFEST))
    if not isinstance(manifest, dict) or type(manifest.get("format")) is not int:
        raise ValueError("it has no format version")
    if manifest["format"] > FORMAT:
        raise _Refused(
            f"its format is version {manifest['format']}, and this ucurve reads up to {FORMAT}. "
            "Upgrade ucurve."
        )
    return manifest


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    # The header is checked against the bytes that are there before it can size anything.
    content = io.BytesIO(archive.read(name))
    np.lib.format.read_magic(content)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(content)
    cells = np.frombuffer(content.getbuffer(), dtype, offset=content.tell())
    if len(cells) != math.prod(shape):
        raise ValueError(f"{name} is cut short")
    return cells.reshape(shape, order="F" if fortran else "C")
