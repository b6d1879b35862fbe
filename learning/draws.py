"""Random numbers that are a function of a key and a count, so that a replay draws them again."""

from numbers import Integral
from typing import Any

import numpy as np

# The constants of the SplitMix64 generator (Steele, Lea and Flood; Vigna's 64-bit form).
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX = np.uint64(0x94D049BB133111EB)

SPAN = 2.0**53


def keys(seed: int, purpose: str, count: int) -> np.ndarray:
    """Keys of unrelated streams. One seed may serve several purposes."""
    if not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"seed must be a whole number, 0 or more, not {seed!r}")
    return np.random.SeedSequence(seed, spawn_key=tuple(purpose.encode())).generate_state(count, np.uint64)


def whole(key: np.uint64, count: int) -> np.int64:
    """Number `count` of the stream `key`, below SPAN."""
    x = key + np.uint64(count) * _STRIDE
    x = (x ^ (x >> np.uint64(30))) * _FIRST_MIX
    x = (x ^ (x >> np.uint64(27))) * _SECOND_MIX
    return np.int64((x ^ (x >> np.uint64(31))) >> np.uint64(11))


def uniform(key: np.uint64, count: int) -> float:
    """The same in [0, 1)."""
    return float(whole(key, count)) / SPAN


def fresh(m: Any) -> float:
    """The next number of the stream that a learner's memory keeps for its update rule."""
    m.draws += 1
    return uniform(m.keys[2], m.draws)


def gamma(m: Any, shape: float) -> float:
    """A gamma variate by the method of Marsaglia and Tsang, drawn at shape + 1 and scaled down."""
    d = shape + 2 / 3
    while True:
        normal = np.sqrt(-2 * np.log(1 - fresh(m))) * np.cos(2 * np.pi * fresh(m))
        v = (1 + normal / np.sqrt(9 * d)) ** 3
        if v > 0 and np.log(1 - fresh(m)) < normal**2 / 2 + d * (1 - v + np.log(v)):
            return d * v * (1 - fresh(m)) ** (1 / shape)


def any_up_to(values: np.ndarray, limit: float, u: float) -> int:
    """One of the places whose value is at most `limit`, each as likely as another."""
    count = 0
    for i in range(len(values)):
        count += values[i] <= limit
    if count == len(values):
        return int(u * len(values))
    if count == 0:
        raise ValueError("no allowed action has a finite value")
    skipped = int(u * count)
    place = passed = 0
    for i in range(len(values)):  # with no branch, since one that follows a coin is always mispredicted
        passed += values[i] <= limit
        place += passed <= skipped
    return place


def by_weight(weights: np.ndarray, u: float) -> int:
    """A place drawn in proportion to its weight. Rounding never picks one of weight 0."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    left, place = u * total, 0
    for i in range(len(weights)):
        if weights[i] > 0 and left >= 0:
            place = i
            left -= weights[i]
    return place
