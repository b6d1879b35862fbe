"""The kinds of setting that a learner may have. pydantic checks each against its annotation."""

import dataclasses
import functools
from typing import Annotated, Any, Literal, get_origin, get_type_hints

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

LARGEST = 1e100  # of any cost or setting: sums of such numbers cannot overflow

Value = Annotated[float, Field(ge=-LARGEST, le=LARGEST, description="a finite number")]
Amount = Annotated[float, Field(ge=0, le=LARGEST, description="a finite number, 0 or more")]
Positive = Annotated[float, Field(gt=0, le=LARGEST, description="a finite number above 0")]
Fraction = Annotated[float, Field(ge=0, le=1, description="a number from 0 to 1")]
Share = Annotated[float, Field(gt=0, le=1, description="a number above 0 and at most 1")]
Count = Annotated[int, Field(ge=1, le=10**6, description="a whole number from 1 to 1,000,000")]

_hints = functools.cache(get_type_hints)


def settings_of(cls: Any) -> dict[str, Any]:
    """The keyword-only fields of a dataclass, with their annotations."""
    hints = _hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.kw_only}


def checked(cls: type, name: str, value: Any) -> Any:
    """`value` as the type of that setting of `cls`, or a ValueError. True is no number, nor is "5"."""
    hint = _hints(cls)[name]
    if hint not in (float, int, bool, str) and get_origin(hint) is not Literal:
        return value  # a list from a study file will do for a user's tuple
    adapter = _adapter(cls, name)
    try:
        return adapter.validate_python(value.item() if isinstance(value, np.generic) else value, strict=True)
    except ValidationError as errors:
        wanted = adapter.json_schema().get("description") or errors.errors()[0]["msg"].partition(" be ")[2]
        raise ValueError(f"{name} must be {wanted}, not {value!r}") from None


@functools.cache
def _adapter(cls: type, name: str) -> TypeAdapter[Any]:
    return TypeAdapter(settings_of(cls)[name])
