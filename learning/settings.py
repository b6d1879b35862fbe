"""The kinds of setting that a learner may have. Each is checked against its annotation."""

import dataclasses
import functools
import math
from numbers import Integral, Real
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin, get_type_hints


class Range(NamedTuple):
    least: float
    most: float
    words: str


_TINY = math.ulp(0.0)
LARGEST = 1e100  # of any cost or setting: sums of such numbers cannot overflow

Value = Annotated[float, Range(-LARGEST, LARGEST, "a finite number")]
Amount = Annotated[float, Range(0, LARGEST, "a finite number, 0 or more")]
Positive = Annotated[float, Range(_TINY, LARGEST, "a finite number above 0")]
Fraction = Annotated[float, Range(0, 1, "a number from 0 to 1")]
Share = Annotated[float, Range(_TINY, 1, "a number above 0 and at most 1")]
Count = Annotated[int, Range(1, 10**6, "a whole number from 1 to 1,000,000")]

_KINDS = {
    float: (Real, "a number"),
    int: (Integral, "a whole number"),
    bool: (bool, "true or false"),
    str: (str, "text"),
}
_hints = functools.cache(get_type_hints)


def settings_of(cls: Any) -> dict[str, Any]:
    """The keyword-only fields of a dataclass, with their annotations."""
    hints = _hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls) if field.kw_only}


def checked(name: str, value: Any, hint: Any) -> Any:
    """`value` as the type that `hint` names, or a ValueError."""
    if get_origin(hint) is Literal:
        if value not in get_args(hint):
            raise ValueError(f"{name} must be one of {', '.join(map(str, get_args(hint)))}, not {value!r}")
        return value
    kind, limits = get_args(hint)[:2] if get_origin(hint) is Annotated else (hint, None)
    if kind not in _KINDS:
        return value
    accepted, words = _KINDS[kind]
    fits = isinstance(value, accepted) and isinstance(value, bool) == (kind is bool)
    if isinstance(limits, Range):
        fits, words = fits and limits.least <= value <= limits.most, limits.words
    if not fits:
        raise ValueError(f"{name} must be {words}, not {value!r}")
    return kind(value)
