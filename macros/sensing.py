"""Walls and lamps, sensed in ways that do not hang on a sensor's curve, a lamp's strength or the daylight."""

import math
from dataclasses import dataclass
from enum import IntEnum

from khepera import tick
from khepera.tick import Command, Senses, drive

SATURATED = 1000  # a proximity reading that can tell no nearer
FAINTEST = 25  # ambient counts between two pairs of sensors: less could be noise
BUMPER_MM = 15.0  # room enough to stop in from 80 mm/s, on the slowest line
_AGREEING = 2  # readings in a row, as the line has no checksum


def room_mm(senses: Senses, sensor: int) -> float:
    """The gap that a sensor sees, or 0 if it is saturated, as a Khepera I's is at about 20 mm."""
    return 0.0 if senses.proximity[sensor] >= SATURATED else senses.gaps_mm[sensor]


def room_ahead_mm(senses: Senses) -> float:
    """The lesser `room_mm` of the two front sensors."""
    return min(room_mm(senses, tick.FRONT_LEFT), room_mm(senses, tick.FRONT_RIGHT))


def room_to_drive_mm(senses: Senses) -> float:
    """The least `room_mm` of the front and diagonal sensors."""
    diagonal_mm = min(room_mm(senses, tick.LEFT_DIAGONAL), room_mm(senses, tick.RIGHT_DIAGONAL))
    return min(room_ahead_mm(senses), diagonal_mm)


def drive_clear(senses: Senses, forward_mm_s: float, turn_deg_s: float) -> Command:
    """Like `drive`, but only the turn within `BUMPER_MM` of something.

    Wheels that skid against a wall count travel that is not made, and lose count of the cable's twist.
    """
    return drive(forward_mm_s if room_to_drive_mm(senses) >= BUMPER_MM else 0.0, turn_deg_s)


def crowding_mm(senses: Senses, within_mm: float) -> float:
    """How much farther things reach into that distance on the right than on the left: steer by it."""
    left = min(room_mm(senses, tick.LEFT), 0.7 * room_mm(senses, tick.LEFT_DIAGONAL), within_mm)
    right = min(room_mm(senses, tick.RIGHT), 0.7 * room_mm(senses, tick.RIGHT_DIAGONAL), within_mm)
    return left - right


class Direction(IntEnum):
    """Where a lamp is."""

    UNSEEN = 0
    AHEAD = 1
    LEFT = 2
    RIGHT = 3
    BEHIND = 4


@dataclass
class Lamp:
    """What `watch_lamp` keeps in a memory. The bearing is rough, but it is 0 at the lamp."""

    direction: int = 0  # a `Direction`
    bearing_deg: float = 0
    against: int = 0


def watch_lamp(lamp: Lamp, senses: Senses) -> None:
    """For each tick of a task that reads `AMBIENT`. It compares opposite sensors, so daylight cancels."""
    ambient = senses.ambient  # a reading falls as the light grows
    left = ambient[tick.LEFT] + ambient[tick.LEFT_DIAGONAL]
    right = ambient[tick.RIGHT] + ambient[tick.RIGHT_DIAGONAL]
    front = ambient[tick.FRONT_LEFT] + ambient[tick.FRONT_RIGHT]
    rear = ambient[tick.REAR_LEFT] + ambient[tick.REAR_RIGHT]
    lamp.bearing_deg = math.degrees(math.atan2(right - left, rear - front))
    lit = math.hypot(right - left, rear - front) > FAINTEST * (1.0 if lamp.direction else 1.5)
    direction = _direction(lamp) if lit else Direction.UNSEEN
    lamp.against = lamp.against + 1 if direction != lamp.direction else 0
    if lamp.against >= _AGREEING:
        lamp.direction, lamp.against = direction, 0


def _direction(lamp: Lamp) -> Direction:
    """Each direction is wider once it holds, so that it does not flicker."""
    if abs(lamp.bearing_deg) < (35 if lamp.direction == Direction.AHEAD else 18):
        return Direction.AHEAD
    if abs(lamp.bearing_deg) > (140 if lamp.direction == Direction.BEHIND else 160):
        return Direction.BEHIND
    return Direction.LEFT if lamp.bearing_deg > 0 else Direction.RIGHT
