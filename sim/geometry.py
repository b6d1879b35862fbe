"""Plane geometry."""

import numpy as np


def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def to_segment(x: float, y: float, x1: float, y1: float, x2: float, y2: float) -> tuple[float, float]:
    """The vector from a point to the nearest point of a segment."""
    dx, dy = x2 - x1, y2 - y1
    along = np.minimum(np.maximum(((x - x1) * dx + (y - y1) * dy) / (dx * dx + dy * dy), 0.0), 1.0)
    return x1 + along * dx - x, y1 + along * dy - y


def crosses(x: float, y: float, dx: float, dy: float, x1: float, y1: float, x2: float, y2: float) -> bool:
    """Whether the step (dx, dy) from a point crosses a segment. One along its line does not."""
    ax, ay, bx, by = x1 - x, y1 - y, x2 - x, y2 - y
    left_a, left_b = dx * ay - dy * ax, dx * by - dy * bx
    straddles = (left_a * left_b <= 0) & (left_a != left_b)
    return straddles & ((ax * by - ay * bx) * ((ax - dx) * (by - dy) - (ay - dy) * (bx - dx)) <= 0)
