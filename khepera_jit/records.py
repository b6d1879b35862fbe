"""Dataclasses as NumPy records, which compiled code reads and writes by the same field names."""

import dataclasses
import typing
from typing import Any

import numpy as np

_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}


def record_of(instance: Any) -> np.ndarray:
    """A one-element structured array holding a copy of a dataclass instance.

    Fields may be `bool`, `int`, `float`, arrays, dataclasses, or lists of one dataclass.
    """
    return np.array([_values(instance)], _dtype(instance))


def _dtype(instance: Any) -> np.dtype:
    hints = typing.get_type_hints(type(instance))
    fields: list[Any] = []
    for name in (field.name for field in dataclasses.fields(instance)):
        value = getattr(instance, name)
        if hints[name] in _SCALARS:
            fields.append((name, _SCALARS[hints[name]]))
        elif isinstance(value, np.ndarray):
            fields.append((name, value.dtype, value.shape))
        elif dataclasses.is_dataclass(value):
            fields.append((name, _dtype(value)))
        elif isinstance(value, list) and value and dataclasses.is_dataclass(value[0]):
            fields.append((name, _dtype(value[0]), (len(value),)))
        else:
            raise TypeError(f"{type(instance).__name__}.{name} is not a bool, int, float, array or dataclass")
    return np.dtype(fields, align=True)


def _values(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return tuple(_values(getattr(value, field.name)) for field in dataclasses.fields(value))
    return [_values(item) for item in value] if isinstance(value, list) else value
