"""Finding a dark post in the camera's line."""

import math

import numpy as np

from khepera.units import FIELD_OF_VIEW_DEG, PIXELS

_SAMPLES = PIXELS // 2  # every second pixel is enough
_SLOPE = 2 * math.tan(math.radians(FIELD_OF_VIEW_DEG / 2)) / _SAMPLES  # from one sample to the next
_WIDEST = 22  # samples
_SHARP = 0.85  # how much of its rise over four samples an edge must make in the first two
_STANDS_OUT = 0.35  # how much of the whole contrast that must be


def find_post(image: np.ndarray) -> tuple[float, float, float]:
    """The darkest thing's contrast from 0 to 1, bearing in degrees, and width over distance.

    The contrast is 0 unless it has a sharp edge on both sides. The room beyond low walls is out of focus, and
    one wrong pixel has no width worth the name, but is told from a far post only by not lasting.
    """
    darkest, light = 0, 1
    for sample in range(_SAMPLES):
        light = max(light, image[2 * sample])
        if image[2 * sample] < image[2 * darkest]:
            darkest = sample
    dark = image[2 * darkest]
    edge = dark + (light - dark) // 6
    first = last = darkest
    while first > 0 and image[2 * first - 2] <= edge:
        first -= 1
    while last < _SAMPLES - 1 and image[2 * last + 2] <= edge:
        last += 1
    if first == 0 or last == _SAMPLES - 1 or last - first >= _WIDEST:
        return 0.0, 0.0, 0.0
    left = max(image[2 * first - 2], image[2 * max(first - 2, 0)])
    right = max(image[2 * last + 2], image[2 * min(last + 2, _SAMPLES - 1)])
    left_beyond, right_beyond = image[2 * max(first - 4, 0)], image[2 * min(last + 4, _SAMPLES - 1)]
    blurred = left - dark < _SHARP * (left_beyond - dark) or right - dark < _SHARP * (right_beyond - dark)
    if blurred or min(left, right) - dark < _STANDS_OUT * (light - dark):
        return 0.0, 0.0, 0.0
    # The samples on either side are partly covered, by as much as they are dark.
    start = first - (left - image[2 * first - 2]) / (left - dark)
    end = last + 1 + (right - image[2 * last + 2]) / (right - dark)
    slope = ((_SAMPLES + 0.5) / 2 - (start + end) / 2) * _SLOPE
    return 1 - dark / light, math.degrees(math.atan(slope)), (end - start) * _SLOPE
