"""Records to JSON and arrays, and back.

A record is an object of its fields, with ``kind`` if it is one of several. An array is the name
of a member of the zip. A float that is not finite is text, since JSON has none.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from cattrs import Converter
from cattrs.gen import make_dict_structure_fn
from numpy.typing import NDArray

from ucurve.errors import InputError
from ucurve.numerics.arrays import Flags, Floats, Ints

Record = TypeVar("Record")

_DTYPES: dict[Any, type] = {Floats: np.float64, Ints: np.int64, Flags: np.bool_}
_DTYPES[NDArray[np.int8]] = np.int8


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The JSON form of a value, whose arrays are added to ``arrays``."""
    if is_dataclass(value) and (hasattr(value, "kind") or value.__module__.startswith("ucurve.")):
        kind = {"kind": value.kind} if hasattr(value, "kind") else {}
        return kind | {f.name: encode(getattr(value, f.name), arrays) for f in fields(value)}
    if isinstance(value, np.ndarray):
        arrays[name := f"{len(arrays)}.npy"] = value
        return {"array": name}
    if isinstance(value, dict):
        return {key: encode(item, arrays) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        "This model can't be saved: it needs your own "
        f"{getattr(value, '__name__', type(value).__name__)!r}, "
        "and a model file holds data, never code.",
        hint="For a basis of your own, add its columns to the table instead. Pickle works for any "
        "model.",
    )


def decode(cls: type[Record], data: Any, arrays: Mapping[str, np.ndarray]) -> Record:
    """A record from its JSON form, with each field checked against its annotation."""
    converter = Converter(detailed_validation=False, forbid_extra_keys=True)

    def array(data: Any, hint: Any) -> np.ndarray:
        stored, dtype = arrays[data["array"]], np.dtype(_DTYPES[hint])
        if stored.dtype.newbyteorder("=") != dtype or not stored.ndim:
            raise ValueError(f"an array holds {stored.dtype} in place of {dtype}")
        return np.array(stored, dtype=dtype, order="C")

    def record(data: Any, hint: Any) -> Any:
        parts = dict(_expect(data, dict))
        if "kind" in parts and (hint := dict(_kinds(hint)).get(kind := parts.pop("kind"))) is None:
            raise ValueError(f"it holds a {kind!r}, which this version does not know")
        return of_fields(hint)(parts, hint)

    of_fields = cache(lambda hint: make_dict_structure_fn(hint, converter))
    converter.register_structure_hook_func(is_dataclass, record)
    converter.register_structure_hook_func(_DTYPES.__contains__, array)
    converter.register_structure_hook(str | Sequence[str], _names)
    for exact in (bool, int, str):
        converter.register_structure_hook(exact, _expect)
    return converter.structure(data, cls)


def _kinds(cls: Any) -> Iterator[tuple[str, Any]]:
    """The class and those below it, by any ``kind`` of their own."""
    if "kind" in vars(cls):
        yield cls.kind, cls
    for below in cls.__subclasses__():
        yield from _kinds(below)


def _names(data: Any, hint: Any) -> Any:
    return data if isinstance(data, str) else tuple(_expect(name, str) for name in data)


def _expect(data: Any, kind: type) -> Any:
    if type(data) is not kind:
        raise ValueError(f"it has {type(data).__name__} where it should have {kind.__name__}")
    return data
