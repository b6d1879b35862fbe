"""Finding a dark post in the camera's line."""

import math
from typing import NamedTuple

import numpy as np

from khepera.units import FIELD_OF_VIEW_DEG, PIXELS

_SAMPLES = PIXELS // 2  # every second pixel is enough
_SLOPE = 2 * math.tan(math.radians(FIELD_OF_VIEW_DEG / 2)) / _SAMPLES  # from one sample to the next
_SKIRT = 3  # samples over which a blurred edge is followed
_STANDS_OUT = 0.6  # how much of the whole contrast the post must have against what is beside it


class Post(NamedTuple):
    """The darkest thing in an image. Its contrast is 0 unless it has something light on both sides."""

    contrast: float  # from 0 to 1
    slope: float  # leftward over forward, from the lens
    shade: float  # its width over its distance, times its contrast: blur leaves this alone
    sharpness: float  # how much of its edges' rise they make in two samples, from 0 to 1


def find_post(image: np.ndarray) -> Post:
    """The room beyond low walls is out of focus, so `sharpness` tells a post from that."""
    darkest, light = 0, 1
    for sample in range(_SAMPLES):
        light = max(light, image[2 * sample])
        if image[2 * sample] < image[2 * darkest]:
            darkest = sample
    dark = image[2 * darkest]
    first, last = (
        _edge(image, darkest, -1, (dark + light) // 2),
        _edge(image, darkest, 1, (dark + light) // 2),
    )
    left, left_rise = _beside(image, first, -1)
    right, right_rise = _beside(image, last, 1)
    if first == 0 or last == _SAMPLES - 1 or min(left, right) - dark <= _STANDS_OUT * (light - dark):
        return Post(0.0, 0.0, 0.0, 0.0)
    start, end, area, moment = max(first - 2, 0), min(last + 2, _SAMPLES - 1), 0.0, 0.0
    for sample in range(start, end + 1):
        behind = left + (right - left) * (sample - start) / (end - start)
        area += 1 - image[2 * sample] / behind
        moment += sample * (1 - image[2 * sample] / behind)
    slope = ((PIXELS - 1) / 4 - moment / max(area, 0.1)) * _SLOPE
    sharpness = min(left_rise / (left - dark), right_rise / (right - dark))
    return Post(1 - 2 * dark / (left + right), slope, max(area, 0.1) * _SLOPE, sharpness)


def _edge(image: np.ndarray, sample: int, step: int, grey: int) -> int:
    """The last sample that way that is no lighter than `grey`."""
    while 0 <= sample + step < _SAMPLES and image[2 * (sample + step)] <= grey:
        sample += step
    return sample


def _beside(image: np.ndarray, edge: int, step: int) -> tuple[float, float]:
    """The grey beyond an edge, and the edge's steepest rise over two samples."""
    rise = 0
    for away in range(-1, 1):
        rise = max(rise, _grey(image, edge + step * (away + 2)) - _grey(image, edge + step * away))
    return (_grey(image, edge + step * _SKIRT) + _grey(image, edge + step * (_SKIRT + 1))) / 2, 1.0 * rise


def _grey(image: np.ndarray, sample: int) -> int:
    return image[2 * min(max(sample, 0), _SAMPLES - 1)]
