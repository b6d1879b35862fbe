"""Dataclasses as NumPy records, which compiled code reads and writes by the same field names."""

import dataclasses
import enum
import functools
import struct
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}


def record_of(instance: Any) -> np.ndarray:
    """A one-element structured array holding a copy of a dataclass instance.

    Fields may be `bool`, `int`, `float`, arrays, tuples of floats, dataclasses, or lists of one dataclass.
    Text fields are left out.
    """
    return np.array([_values(instance)], _dtype(instance))


def fields_of(record: np.ndarray) -> Any:
    """A view of `record_of`'s result that Python code reads and writes as it would the dataclass."""
    return _view_type(record.dtype)(record)


def _fields(instance: Any) -> dict[str, Any]:
    values = {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}
    return {name: value for name, value in values.items() if not isinstance(value, str)}


def _dtype(instance: Any) -> np.dtype:
    hints = typing.get_type_hints(type(instance))
    fields: list[Any] = []
    for name, value in _fields(instance).items():
        if hints[name] in _SCALARS:
            fields.append((name, _SCALARS[hints[name]]))
        elif isinstance(value, np.ndarray):
            fields.append((name, value.dtype, value.shape))
        elif isinstance(value, tuple):
            fields.append((name, np.float64, (len(value),)))
        elif dataclasses.is_dataclass(value):
            fields.append((name, _dtype(value)))
        elif isinstance(value, list) and value and dataclasses.is_dataclass(value[0]):
            fields.append((name, _dtype(value[0]), (len(value),)))
        else:
            raise ValueError(
                f"{type(instance).__name__}.{name} is not a bool, int, float, array or dataclass"
                + ("; keep an IntEnum's value in an `int` field" if isinstance(value, enum.Enum) else "")
            )
    return _shared(np.dtype(fields, align=True))


@functools.cache
def _shared(layout: np.dtype) -> np.dtype:
    """One object for equal layouts, or numba would compare them field by field at every call."""
    return layout


def _values(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return tuple(map(_values, _fields(value).values()))
    return [_values(item) for item in value] if isinstance(value, list) else value


def restorer(record: np.ndarray) -> Callable[[], None]:
    """A function that puts a record, or a field of it, back as it is now."""
    return functools.partial(_bytes_of(record).__setitem__, slice(None), record.tobytes())


def _bytes_of(record: np.ndarray) -> memoryview:
    """These are copied a hundred times faster than fields."""
    return record.view(np.uint8).data


class _View:
    """A record's fields as attributes, with plain Python numbers, far quicker than `numpy.record`."""

    _fields: Any

    def __init__(self, record: np.ndarray) -> None:
        vars(self).update(_fields=record[0], _record=record, _bytes=_bytes_of(record))

    def __setattr__(self, name: str, value: Any) -> None:
        self._fields[name] = value


@functools.cache
def _view_type(layout: np.dtype) -> type:
    fields: Any = layout.fields
    return type("View", (_View,), {name: _reader(name, *fields[name]) for name in fields})


def _reader(name: str, kind: np.dtype, offset: int) -> Any:
    if kind.names:
        return functools.cached_property(lambda view: fields_of(view._record[name]))
    if kind.base.names:
        return functools.cached_property(lambda view: [*map(fields_of, view._fields[name][:, None])])
    if kind.shape:
        return functools.cached_property(lambda view: view._fields[name])
    unpack = struct.Struct(kind.char).unpack_from
    return property(lambda view: unpack(view._bytes, offset)[0])
