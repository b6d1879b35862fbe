"""Gymnasium's spaces as a tabular learner sees them: observations by number, and masks of actions."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
lazy from gymnasium import spaces

from learning.problem import as_tuple

MASK = "action_mask"


class Numbering(NamedTuple):
    """How many observations a space has, and a function that numbers them from 0 or raises ValueError."""

    count: int  # type: ignore[assignment]
    number: Callable[[Any], int]


def actions_of(env: Any) -> int:
    """How many actions an environment has. Raises ValueError unless they are Discrete."""
    if not isinstance(env.action_space, spaces.Discrete):
        raise ValueError(f"a tabular learner needs Discrete actions, not {env.action_space}")
    return int(env.action_space.n)


def numbering(space: Any) -> Numbering:
    """The last part of an observation is its lowest digit. A mask within it is no part of the state."""
    if isinstance(space, spaces.Discrete):
        return _digit(int(space.start), int(space.n))
    if isinstance(space, spaces.MultiBinary):
        return _array(np.zeros(space.shape), np.ones(space.shape))
    if isinstance(space, spaces.MultiDiscrete):
        return _array(space.start, space.start + space.nvec - 1)
    if isinstance(space, spaces.Box) and space.dtype.kind in "biu" and space.is_bounded():
        return _array(space.low, space.high)
    if isinstance(space, spaces.Tuple):
        return _product([numbering(part) for part in space.spaces], tuple)
    if isinstance(space, spaces.Dict):
        keys = [key for key in space if key != MASK]
        return _product([numbering(space[key]) for key in keys], lambda seen: [seen[key] for key in keys])
    raise ValueError(f"a tabular learner needs discrete observations, not {space}")


def mask_reader(env: Any) -> Callable[[Any, dict[str, Any]], tuple[Any, ...]]:
    """A function of an observation and its `info` that gives the mask, in any of the three usual places."""
    everything = (True,) * actions_of(env)
    try:
        ask = env.get_wrapper_attr("action_masks")
    except AttributeError:
        ask = None

    def read(seen: Any, info: dict[str, Any]) -> tuple[Any, ...]:
        if MASK in info:
            return as_tuple(info[MASK])
        if isinstance(seen, Mapping) and MASK in seen:
            return as_tuple(seen[MASK])
        return as_tuple(ask()) if ask else everything

    return read


def _digit(first: int, count: int) -> Numbering:
    def number(seen: Any) -> int:
        if not first <= (whole := int(seen)) < first + count or whole != seen:
            raise ValueError(f"{seen} is not a whole number from {first} to {first + count - 1}")
        return whole - first

    return Numbering(count, number)


def _array(lows: np.ndarray, highs: np.ndarray) -> Numbering:
    pairs = zip(map(int, lows.flat), map(int, highs.flat), strict=True)
    return _product([_digit(low, high - low + 1) for low, high in pairs], np.ravel)


def _product(parts: list[Numbering], split: Callable[[Any], Any]) -> Numbering:
    def number(seen: Any) -> int:
        if len(pieces := split(seen)) != len(parts):
            raise ValueError(f"it has {len(pieces)} parts, not {len(parts)}")
        state = 0
        for (count, digit), piece in zip(parts, pieces, strict=True):
            state = state * count + digit(piece)
        return state

    return Numbering(math.prod(part.count for part in parts), number)
