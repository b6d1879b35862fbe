"""The state filter of the ball-and-stick task: six features, from readings alone."""

from dataclasses import dataclass, field
from typing import NamedTuple

from khepera.control.vision import find_post
from khepera.models import CAMERA_FORWARD_MM
from khepera.tick import GRIPPER, HALF_IMAGE, IMAGE, Senses
from macros.parts import Flag, gap_ahead_mm, steady
from macros.task import Memory


class Features(NamedTuple):
    stuck: bool
    object_near: bool
    stick_seen: bool
    stick_near: bool
    ball_held: bool
    stick_hit: bool


@dataclass(frozen=True)
class Thresholds:
    """Each `near` stays on until the distance is a fifth greater."""

    object_near_mm: float = 42  # as the gap to a wall with the same reading
    stick_near_mm: float = 130  # from the robot's centre
    stick_contrast: float = 0.55  # of the calibrated contrast
    stick_centred_deg: float = 8
    ball_tolerance_mm: float = 7  # of the gap between the jaws
    stuck_s: float = 0.8
    stuck_ratio: float = 0.6  # of the wheels' travel to what they were told
    pressing_mm: float = 20  # driving on with something this near is being stuck, whatever the wheels say
    backed_off_mm: float = 15

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0:
                raise ValueError(f"{name} is {value}, but must be above 0")


@dataclass
class Tracker(Memory):
    thresholds: Thresholds = field(default_factory=Thresholds)

    stuck: bool = False
    strain_s: float = 0
    asked_mm: float = 0  # lately
    turned_mm: float = 0
    object_near: Flag = field(default_factory=Flag)
    stick_seen: Flag = field(default_factory=Flag)
    stick_near: Flag = field(default_factory=Flag)
    stick_glimpsed: bool = False  # in the last image
    stick_heading_deg: float = 0  # where the robot would face it
    stick_travel_mm: float = 0  # the travel at which the robot's centre would reach it
    ball_held: Flag = field(default_factory=Flag)
    aimed: bool = False  # the lowered ball has been driven at the stick
    farthest_mm: float = 0
    stick_hit: bool = False


def perceive(senses: Senses, memory: Tracker) -> Features:
    _feel_strain(senses, memory)
    if senses.arm_up:  # otherwise the forward sensors see only the arm
        limit_mm = _with_slack(memory.thresholds.object_near_mm, memory.object_near)
        steady(memory.object_near, gap_ahead_mm(senses) < limit_mm, 3 if memory.object_near.on else 2)
    if senses.fresh & (HALF_IMAGE | IMAGE):
        _look(senses, memory)
    if senses.fresh & GRIPPER:
        fits = abs(senses.jaws_mm - senses.ball_diameter_mm) < memory.thresholds.ball_tolerance_mm
        steady(memory.ball_held, senses.jaws_closing and senses.object_in_jaws and fits, 2)
    _watch_for_hit(senses, memory)
    seen = memory.stick_seen.on
    return Features(
        memory.stuck,
        memory.object_near.on,
        seen,
        seen and memory.stick_near.on,
        memory.ball_held.on,
        memory.stick_hit,
    )


def stick_bearing_deg(senses: Senses, memory: Tracker) -> float:
    """From the last sighting and the wheels' travel since."""
    return memory.stick_heading_deg - senses.heading_deg


def stick_distance_mm(senses: Senses, memory: Tracker) -> float:
    return memory.stick_travel_mm - senses.travel_mm


def _with_slack(limit: float, flag: Flag) -> float:
    return limit * 1.2 if flag.on else limit


def _feel_strain(senses: Senses, memory: Tracker) -> None:
    """Blocked wheels may stall or spin, so there are two signs. Standing still shows neither way."""
    limits, kept = memory.thresholds, 0.2 / (0.2 + senses.tick_s)
    memory.asked_mm = kept * memory.asked_mm + senses.asked_mm
    memory.turned_mm = kept * memory.turned_mm + min(senses.turned_mm, 2 * senses.asked_mm)
    if senses.asked_mm > 15 * senses.tick_s and senses.arm_up:
        slowed = memory.turned_mm < limits.stuck_ratio * memory.asked_mm
        pressing = senses.forward_mm_s > 20 and gap_ahead_mm(senses) < limits.pressing_mm
        change_s = min(senses.tick_s, limits.stuck_s / 3) * (1 if slowed or pressing else -2)
        memory.strain_s = min(max(memory.strain_s + change_s, 0.0), limits.stuck_s)
        memory.stuck = memory.strain_s > 0 if memory.stuck else memory.strain_s >= limits.stuck_s


def _look(senses: Senses, memory: Tracker) -> None:
    contrast, bearing_deg, width = find_post(senses.image)
    glimpsed = contrast > memory.thresholds.stick_contrast * senses.stick_contrast
    if glimpsed:
        distance_mm = senses.stick_diameter_mm / width + CAMERA_FORWARD_MM
        steady(
            memory.stick_near,
            distance_mm < _with_slack(memory.thresholds.stick_near_mm, memory.stick_near),
            2,
        )
        if memory.stick_glimpsed:  # the width is known only to a pixel or two, so images are averaged
            distance_mm = (distance_mm + stick_distance_mm(senses, memory)) / 2
        memory.stick_travel_mm = senses.travel_mm + distance_mm
        memory.stick_heading_deg = senses.heading_deg + bearing_deg * (1 - CAMERA_FORWARD_MM / distance_mm)
    else:
        steady(memory.stick_near, False, 2)
    steady(memory.stick_seen, glimpsed, 2)
    memory.stick_glimpsed = glimpsed


def _watch_for_hit(senses: Senses, memory: Tracker) -> None:
    """The ball was driven at the centred stick, and the jaws are empty after backing off."""
    limits = memory.thresholds
    if senses.arm_down and senses.forward_mm_s > 0:
        centred = memory.stick_near.on and abs(stick_bearing_deg(senses, memory)) < limits.stick_centred_deg
        memory.aimed = memory.aimed or (centred and memory.ball_held.on and senses.object_in_jaws)
        memory.farthest_mm = senses.travel_mm
    elif memory.aimed and senses.arm_up:
        memory.aimed = False
    elif memory.aimed and senses.arm_down and memory.farthest_mm - senses.travel_mm > limits.backed_off_mm:
        memory.stick_hit = memory.stick_hit or not memory.ball_held.on
