"""Dataclasses as NumPy records, which compiled code reads and writes by the same field names."""

import dataclasses
import typing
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
    return _View(record[0])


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
            )
    return np.dtype(fields, align=True)


def _values(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return tuple(map(_values, _fields(value).values()))
    return [_values(item) for item in value] if isinstance(value, list) else value


class _View:
    """A structured array's fields as attributes, with plain Python numbers, quicker than `numpy.record`."""

    def __init__(self, record: Any) -> None:
        vars(self)["_record"] = record

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = self._record[name]
        if value.dtype.names:
            value = [_View(item) for item in value] if value.ndim else _View(value)
        elif not value.ndim:
            return value.item()
        vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        self._record[name] = value
