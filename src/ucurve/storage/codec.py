"""Records to JSON and arrays, and back. The schema names their keys, and annotations their types.

A record is an object of its keys, with ``kind`` if it is one of several. An array is the name
of a member of the zip. A float that is not finite is text, since JSON has none.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from ucurve.errors import InputError
from ucurve.storage.schema import keys_of


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The JSON form of a value, whose arrays are added to ``arrays``."""
    if (keys := keys_of(type(value))) is not None:
        kind = {"kind": value.kind} if hasattr(value, "kind") else {}
        return kind | {key: encode(getattr(value, name), arrays) for key, name in keys.items()}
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


def decode(hint: Any, data: Any, read_array: Callable[[str], np.ndarray]) -> Any:
    """A value of the annotated type from its JSON form. Raises ``ValueError`` if it is none."""
    origin, args = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return _decode_union(args, data, read_array)
    if is_dataclass(hint):
        return _decode_record(hint, _expect(data, dict), read_array)
    if (dtype := _dtype(hint)) is not None:
        array = read_array(_expect(_expect(data, dict).get("array"), str))
        if array.dtype.newbyteorder("=") != dtype or not array.ndim:
            raise ValueError(f"an array holds {array.dtype} in place of {dtype}")
        return np.array(array, dtype=dtype, order="C")
    if origin is dict:
        return {key: decode(args[1], item, read_array) for key, item in _expect(data, dict).items()}
    if origin in (tuple, Sequence):
        return tuple(decode(args[0], item, read_array) for item in _expect(data, list))
    if hint is float:
        return float(data if data in ("nan", "inf", "-inf") else _expect(data, float, int))
    if hint is int and abs(_expect(data, int)) >= 2**63:
        raise ValueError("a number is out of range")
    return _expect(data, hint)


def _dtype(hint: Any) -> Any:
    """The element type of ``NDArray[...]``."""
    origin = get_origin(hint)
    if origin is np.ndarray:
        return np.dtype(get_args(get_args(hint)[1])[0])
    if origin is np.typing.NDArray:
        return np.dtype(get_args(hint)[0])
    return None


def _decode_union(options: tuple[Any, ...], data: Any, read_array: Any) -> Any:
    if data is None and NoneType in options:
        return None
    *others, last = (option for option in options if option is not NoneType)
    for option in others:
        try:
            return decode(option, data, read_array)
        except ValueError:
            continue
    return decode(last, data, read_array)


def _decode_record(cls: Any, data: dict[str, Any], read_array: Any) -> Any:
    data = dict(data)
    if "kind" in get_type_hints(cls):
        kind = data.pop("kind", None)
        cls = next((known for known in _kinds(cls) if known.kind == kind), None)
        if cls is None:
            raise ValueError(f"it holds a {kind!r}, which this version does not know")
    hints, keys = get_type_hints(cls), keys_of(cls) or {}
    if unknown := data.keys() - keys:
        raise ValueError(f"{cls.__name__} has no {min(unknown)!r}")
    parts = {keys[key]: decode(hints[keys[key]], item, read_array) for key, item in data.items()}
    try:
        return cls(**parts)
    except TypeError as error:
        raise ValueError(f"a part of {cls.__name__} is missing") from error


def _kinds(cls: Any) -> Iterator[Any]:
    """The class and those below it that have a ``kind`` of their own."""
    if "kind" in vars(cls):
        yield cls
    for below in cls.__subclasses__():
        yield from _kinds(below)


def _expect(data: Any, *types: type) -> Any:
    if type(data) not in types:
        raise ValueError(f"it has {type(data).__name__} where it should have {types[0].__name__}")
    return data
