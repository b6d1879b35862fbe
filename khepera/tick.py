"""One cycle of sensing and acting: what a controller is told, and what it answers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from khepera.models import RANGE_MM
from khepera.units import PIXELS, SENSORS

# What a controller can ask to have read, beside the proximity sensors and the wheel counters.
GRIPPER = 1
HALF_IMAGE = 2  # every second pixel, in half the time
IMAGE = 4
AMBIENT = 8

LEFT, LEFT_DIAGONAL, FRONT_LEFT, FRONT_RIGHT, RIGHT_DIAGONAL, RIGHT, REAR_RIGHT, REAR_LEFT = range(SENSORS)

KEEP, LOWER, RAISE, OPEN, CLOSE = range(5)


def filled(length: int, value: float) -> Any:
    """A dataclass field that starts as an array of one value."""
    return field(default_factory=lambda: np.full(length, value))


@dataclass
class Senses:
    """The latest readings, calibrated. Angles are positive to the left."""

    time_s: float = 0  # robot time: it stands still between decisions
    tick_s: float = 0
    slowest_tick_s: float = 0  # of late; a controller must not outrun it
    fresh: int = 0  # which of GRIPPER, HALF_IMAGE, IMAGE and AMBIENT this tick has read

    proximity: np.ndarray = filled(SENSORS, 0)
    gaps_mm: np.ndarray = filled(SENSORS, RANGE_MM)  # to a light wall that would give each reading
    sight_mm: float = RANGE_MM  # the farthest gap at which every forward sensor responds
    ambient: np.ndarray = filled(SENSORS, 0)

    travel_mm: float = 0  # net, by the wheel counters
    heading_deg: float = 0  # not wrapped
    asked_mm: float = 0  # how far the wheels were told to turn in this tick, on average
    turned_mm: float = 0  # and how far they did
    forward_mm_s: float = 0  # as commanded

    image: np.ndarray = filled(PIXELS, 0)  # from the left; after HALF_IMAGE, each pixel stands twice
    frame_s: float = 0  # between the last two images

    arm_up: bool = True
    arm_down: bool = False
    arm_still_s: float = 0  # since it last moved or was told to
    jaws_closing: bool = False  # as commanded
    jaws_mm: float = 0
    jaws_still_s: float = 0
    object_in_jaws: bool = False

    # What calibration found out about the things in the arena.
    radius_mm: float = 0
    ball_gap_mm: float = 0
    ball_diameter_mm: float = 0
    stick_diameter_mm: float = 0
    stick_contrast: float = 0


class Command(NamedTuple):
    """Make one with `drive` or `grip`, or use `HALT` or `DONE`."""

    forward_mm_s: float
    turn_deg_s: float
    arm: int
    jaws: int
    done: bool


def drive(forward_mm_s: float, turn_deg_s: float) -> Command:
    return Command(forward_mm_s * 1.0, turn_deg_s * 1.0, KEEP, KEEP, False)


def grip(arm: int, jaws: int) -> Command:
    """Stand still, with the arm told to LOWER, RAISE or KEEP, and the jaws to OPEN, CLOSE or KEEP."""
    return Command(0.0, 0.0, arm, jaws, False)


HALT = drive(0, 0)
DONE = Command(0.0, 0.0, KEEP, KEEP, True)  # the macro has finished
