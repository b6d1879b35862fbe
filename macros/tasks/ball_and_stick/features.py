"""The state filter of the ball-and-stick task: six features, from readings alone."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from khepera.tick import GRIPPER, HALF_IMAGE, IMAGE, Senses
from macros.parts import Flag, gap_ahead_mm, steady
from macros.task import Memory
from macros.tasks.ball_and_stick import sighting
from macros.tasks.ball_and_stick.following import Course
from macros.tasks.ball_and_stick.sighting import Stick
from macros.tasks.ball_and_stick.strain import Strain, feel


class Features(NamedTuple):
    stuck: bool
    object_near: bool
    stick_seen: bool
    stick_near: bool
    ball_held: bool
    stick_hit: bool


@dataclass(frozen=True)
class Thresholds:
    """What a study's `thresholds` can change. A `near` feature stays on until it is a fifth farther."""

    object_near_mm: float = 42  # as the gap to a wall with the same reading
    stick_near_mm: float = 150  # from the robot's centre
    stick_contrast: float = 0.45  # of the calibrated contrast
    stick_centred_deg: float = 8  # a stroke counts if the stick was this near straight ahead
    ball_tolerance_mm: float = 7  # of the gap between the jaws
    stuck_s: float = 0.8  # for how long the wheels must be held
    stuck_ratio: float = 0.6  # of the wheels' travel to what they were told
    pressing_mm: float = 20  # driving on with something this near is being stuck, whatever the wheels say
    backed_off_mm: float = 15  # from the stick, before a hit counts

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise ValueError(f"{name} is {value}, but must be above 0")


@dataclass
class Tracker(Memory):
    thresholds: Thresholds = field(default_factory=Thresholds)
    strain: Strain = field(default_factory=Strain)
    stick: Stick = field(default_factory=Stick)
    object_near: Flag = field(default_factory=Flag)
    stick_seen: Flag = field(default_factory=Flag)
    stick_near: Flag = field(default_factory=Flag)
    ball_held: Flag = field(default_factory=Flag)
    course: Course = field(default_factory=Course)
    ball_seen: bool = False  # by the light barrier, since the arm came down
    nudges: int = 0  # turns in a row that have left the way blocked
    aimed: bool = False  # the held ball has been driven as far as the stick
    knocked: bool = False  # and has then left the shut jaws
    farthest_mm: float = 0
    looked_at_mm: float = math.inf  # where it last looked round for the stick
    strokes: int = 0  # that have failed in this trial
    stick_hit: bool = False


def perceive(senses: Senses, memory: Tracker) -> Features:
    limits = memory.thresholds
    feel(memory.strain, senses, _fits(senses, memory), limits.stuck_s, limits.stuck_ratio, limits.pressing_mm)
    if senses.arm_up:  # otherwise the forward sensors and the camera may see only the arm
        limit_mm = _with_slack(limits.object_near_mm, memory.object_near)
        steady(memory.object_near, gap_ahead_mm(senses) < limit_mm, 3 if memory.object_near.on else 2)
        if senses.fresh & (HALF_IMAGE | IMAGE):
            _look(senses, memory)
    sighting.reckon(memory.stick, senses)
    if senses.fresh & GRIPPER:
        gripped = _fits(senses, memory) and (memory.ball_held.on or senses.jaws_still_s > 0.1)
        steady(memory.ball_held, gripped, 2)
    _watch_for_hit(senses, memory)
    seen = memory.stick_seen.on
    return Features(
        memory.strain.stuck,
        memory.object_near.on,
        seen,
        seen and memory.stick_near.on,
        memory.ball_held.on,
        memory.stick_hit,
    )


def _with_slack(limit: float, flag: Flag) -> float:
    return limit * 1.2 if flag.on else limit


def _fits(senses: Senses, memory: Tracker) -> bool:
    return (
        senses.jaws_closing
        and abs(senses.jaws_mm - senses.ball_diameter_mm) < memory.thresholds.ball_tolerance_mm
    )


def _look(senses: Senses, memory: Tracker) -> None:
    stick, limits = memory.stick, memory.thresholds
    sighting.look(stick, senses, limits.stick_contrast * senses.stick_contrast)
    near = sighting.distance_mm(stick) < _with_slack(limits.stick_near_mm, memory.stick_near)
    steady(memory.stick_near, stick.glimpsed and near, 2)
    steady(memory.stick_seen, stick.glimpsed, 2)


def _watch_for_hit(senses: Senses, memory: Tracker) -> None:
    """The ball was still held on reaching the stick, left the shut jaws, and the robot has backed off."""
    if senses.arm_up:
        memory.aimed = memory.ball_seen = False
    elif senses.forward_mm_s > 0:
        memory.ball_seen = memory.ball_seen or senses.object_in_jaws
        memory.aimed = memory.aimed or (is_holding(senses, memory) and _meets_stick(senses, memory))
        memory.farthest_mm = senses.travel_mm
    if memory.aimed and not memory.ball_held.on and senses.jaws_closing:
        memory.knocked = True
    memory.aimed = memory.aimed and senses.jaws_closing
    if memory.knocked and memory.farthest_mm - senses.travel_mm > memory.thresholds.backed_off_mm:
        memory.stick_hit = True


def is_holding(senses: Senses, memory: Tracker) -> bool:
    """By this tick's readings alone, which tell of a loss sooner than `ball_held` does."""
    return memory.ball_held.on and _fits(senses, memory) and senses.object_in_jaws >= memory.ball_seen


def _meets_stick(senses: Senses, memory: Tracker) -> bool:
    """Whether the held ball may do so before the next reading."""
    stick = memory.stick
    tip_mm = senses.radius_mm + senses.calibration.reach_mm + senses.ball_diameter_mm / 2
    next_mm = stick.forward_mm - senses.forward_mm_s * senses.tick_s - senses.stick_diameter_mm / 2
    centred = abs(stick.left_mm) < tip_mm * math.radians(memory.thresholds.stick_centred_deg)
    return memory.stick_near.on and centred and next_mm < tip_mm
