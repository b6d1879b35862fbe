"""One cycle of sensing and acting: what a controller is told, and what it answers."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from khepera.calibration import Calibration
from khepera.control import tether
from khepera.control.tether import Tether
from khepera.models import RANGE_MM
from khepera.units import PIXELS, SENSORS

# What a controller can ask to have read, beside the proximity sensors and the wheel counters.
GRIPPER = 1  # the arm, the jaws and the light barrier
HALF_IMAGE = 2  # every second pixel, in half the time
IMAGE = 4  # all 64 pixels
AMBIENT = 8  # the light at each proximity sensor

LEFT, LEFT_DIAGONAL, FRONT_LEFT, FRONT_RIGHT, RIGHT_DIAGONAL, RIGHT, REAR_RIGHT, REAR_LEFT = range(SENSORS)

KEEP, LOWER, RAISE, OPEN, CLOSE, TILT = range(6)


def filled(length: int, value: float | np.floating) -> Any:
    """A dataclass field that starts as an array of one value."""
    return field(default_factory=lambda: np.full(length, value))


@dataclass
class Senses:
    """The latest readings, calibrated. Angles are positive to the left."""

    time_s: float = 0  # robot time: it stands still between decisions
    tick_s: float = 0  # how long the last tick took
    slowest_tick_s: float = 0  # the longest recent tick; a controller must not outrun it
    fresh: int = 0  # which of GRIPPER, HALF_IMAGE, IMAGE and AMBIENT this tick has read

    proximity: np.ndarray = filled(SENSORS, 0)  # from 0 to 1023, clockwise from the left; larger is nearer
    gaps_mm: np.ndarray = filled(SENSORS, RANGE_MM)  # to a light wall that would give each reading
    sight_mm: float = RANGE_MM  # the farthest gap at which every forward sensor responds
    daylight: float = 0  # the counts that it adds to every proximity reading, since calibrating
    ambient: np.ndarray = filled(SENSORS, 0)  # from about 475 in the dark to 50

    travel_mm: float = 0  # net, by the wheel counters
    heading_deg: float = 0  # not wrapped
    tether: Tether = field(default_factory=Tether)
    asked_mm: float = 0  # how far the wheels were told to turn in this tick, on average
    turned_mm: float = 0  # how far they did turn
    forward_mm_s: float = 0  # as commanded

    image: np.ndarray = filled(PIXELS, 0)  # from the left; after HALF_IMAGE, each pixel stands twice
    frame_s: float = 0  # between the last two images

    arm_up: bool = True  # in the carrying pose
    arm_down: bool = False  # in the gripping pose
    arm_there: bool = True  # where it was told to be, whichever pose that is
    arm_still_s: float = 0  # since it last moved or should have begun to
    jaws_closing: bool = False  # as commanded
    jaws_mm: float = 0  # the gap between them
    jaws_still_s: float = 0
    object_in_jaws: bool = False  # something breaks the light barrier

    # What calibration found out about the things in the arena.
    radius_mm: float = 0
    ball_gap_mm: float = 0
    ball_diameter_mm: float = 0
    stick_diameter_mm: float = 0
    stick_contrast: float = 0
    calibration: Calibration = field(default_factory=Calibration.nominal)


def twist_deg(senses: Senses) -> float:
    """How far the tether is twisted, positive to the left."""
    return tether.twist_deg(senses.tether, senses.heading_deg)


class Command(NamedTuple):
    """Make one with `drive`, `grip` or `tilt`, or use `HALT` or `DONE`."""

    forward_mm_s: float
    turn_deg_s: float
    arm: int
    jaws: int
    done: bool
    lift: float  # of the arm, unless it is to KEEP: 0 at the floor, and 1 at the carrying pose


def drive(forward_mm_s: float, turn_deg_s: float) -> Command:
    """Drive forwards, or backwards if negative, while turning to the left, or to the right if negative."""
    return Command(forward_mm_s * 1.0, turn_deg_s * 1.0, KEEP, KEEP, False, 0.0)


def grip(arm: int, jaws: int) -> Command:
    """Stand still, with the arm told to LOWER, RAISE or KEEP, and the jaws to OPEN, CLOSE or KEEP."""
    return Command(0.0, 0.0, arm, jaws, False, 0.0 if arm == LOWER else 1.0)


def tilt(lift: float) -> Command:
    """Stand still, with the arm sent part of the way from the floor (0) to the carrying pose (1)."""
    return Command(0.0, 0.0, TILT, KEEP, False, min(max(lift, 0.0), 1.0))


def while_driving(command: Command, forward_mm_s: float) -> Command:
    """The same `grip` or `tilt`, while driving straight."""
    return Command(forward_mm_s * 1.0, 0.0, command.arm, command.jaws, False, command.lift)


HALT = drive(0, 0)  # stand still, and go on with the macro
DONE = Command(0.0, 0.0, KEEP, KEEP, True, 0.0)  # the macro has finished
