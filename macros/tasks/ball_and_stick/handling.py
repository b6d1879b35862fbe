"""Macros that use the gripper."""

import math

from khepera.calibration import GRASP_GAP_MM, LINED_UP_MM
from khepera.models import FINGERS_MM
from khepera.tick import (
    CLOSE,
    DONE,
    FRONT_LEFT,
    FRONT_RIGHT,
    GRIPPER,
    HALF_IMAGE,
    HALT,
    KEEP,
    LEFT_DIAGONAL,
    LOWER,
    OPEN,
    RAISE,
    RIGHT_DIAGONAL,
    Command,
    Senses,
    drive,
    grip,
)
from macros.parts import (
    between,
    closing_rate,
    elapsed_s,
    enter,
    gap_ahead_mm,
    has_moved,
    has_turned,
    limited,
    move_to_goal,
    open_side,
    travelled_mm,
    turn_to_goal,
    turned_deg,
)
from macros.tasks.ball_and_stick.features import Tracker, stick_bearing_deg, stick_distance_mm

LINE_UP, CREEP, LOWERING, CLOSING, PUSH, WITHDRAW, LIFT, JAB, BACK_OFF, TURN_AWAY, STEP_ASIDE = range(11)

PUSH_MM_S = 100.0
JAB_MM_S = 300.0
STILL_S = 0.2  # an arm or jaws that have not moved for this long have met something
_BEARINGS_DEG = (65.0, 40.0, 12.0, -12.0, -40.0, -65.0)  # of a thing just in front of each forward sensor


def grasp(senses: Senses, memory: Tracker) -> Command:
    """Line up, lower the arm, close, check and lift. Back off from what is no ball."""
    if memory.phase == LINE_UP:
        memory.reads = GRIPPER
        bearing_deg, excess_mm = _bearing_deg(senses), _front_gap_mm(senses) - LINED_UP_MM
        lined_up = abs(bearing_deg) < 3 and abs(excess_mm) < 2
        if not lined_up and elapsed_s(memory, senses) < 1 + 8 / closing_rate(senses):
            forward = (
                limited(excess_mm, 8.0) if abs(bearing_deg) < 15 else min(gap_ahead_mm(senses) - 22, 0.0)
            )
            return drive(_at_least(closing_rate(senses) * forward, 8.0), closing_rate(senses) * bearing_deg)
        memory.committed = True
        if abs(bearing_deg) < 8 and abs(excess_mm) < 6 and not _wide(senses):
            enter(memory, senses, CREEP, senses.ball_gap_mm + excess_mm / 2 - GRASP_GAP_MM)
        else:
            _give_up(senses, memory)
    if memory.phase == CREEP:
        if not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        enter(memory, senses, LOWERING, 0.0)
        return grip(LOWER, OPEN)
    return _pick_up(senses, memory) if memory.phase <= LIFT else _leave(senses, memory)


def _pick_up(senses: Senses, memory: Tracker) -> Command:
    if memory.phase == LOWERING:
        if senses.arm_down and senses.object_in_jaws:
            enter(memory, senses, CLOSING, 0.0)
            return grip(LOWER, CLOSE)
        if senses.arm_still_s < STILL_S and not (senses.arm_down and senses.fresh & GRIPPER):
            return HALT
    if memory.phase == CLOSING and senses.jaws_still_s < STILL_S:
        return HALT
    memory.phase, memory.reads = LIFT, GRIPPER | HALF_IMAGE
    if not senses.arm_up:
        return _lift(memory)
    if memory.ball_held.on:  # done, once the sensors that the arm hid agree with what is believed
        return HALT if memory.object_near.against else DONE
    _give_up(senses, memory)
    return HALT


def _give_up(senses: Senses, memory: Tracker) -> None:
    memory.reads = GRIPPER
    enter(memory, senses, JAB, min(gap_ahead_mm(senses), 30) - 15)


def _leave(senses: Senses, memory: Tracker) -> Command:
    """Jab, back off and turn away.

    A ball reads as farther than it is, so the jab reaches a ball but not a wall. It knocks balls out of the
    places where the fingers do not fit; without it, an unattended arena soon has every ball against a wall.
    """
    jab_mm_s = min(JAB_MM_S, 12 / senses.tick_s)
    if memory.phase == JAB:
        if travelled_mm(memory, senses) < memory.goal and elapsed_s(memory, senses) < 0.25:
            return drive(jab_mm_s, 0)
        enter(memory, senses, BACK_OFF, -25.0)
    if memory.phase == BACK_OFF:
        if not has_moved(memory, senses):
            return drive(-jab_mm_s, 0) if elapsed_s(memory, senses) < 0.08 else move_to_goal(memory, senses)
        enter(memory, senses, TURN_AWAY, open_side(senses) * between(memory, 70, 175))
        memory.reads = GRIPPER | HALF_IMAGE
    if not has_turned(memory, senses):
        return turn_to_goal(memory, senses)
    if memory.object_near.on and abs(turned_deg(memory, senses)) < 400 and elapsed_s(memory, senses) < 8:
        return drive(0, math.copysign(20 * closing_rate(senses), memory.goal))
    return DONE


def push_stick(senses: Senses, memory: Tracker) -> Command:
    """Line up, drive the lowered jaws at the stick so that a held ball jumps out, back off and lift."""
    bearing_deg = stick_bearing_deg(senses, memory)
    # What is left between the ends of the lowered fingers and the stick.
    gap_mm = stick_distance_mm(senses, memory) - senses.radius_mm - FINGERS_MM - senses.stick_diameter_mm / 2
    if memory.phase == LINE_UP:
        if (abs(bearing_deg) > 2 or gap_mm < 15) and elapsed_s(memory, senses) < 3:
            rate = closing_rate(senses) / 2
            return drive(-rate * max(25 - gap_mm, 0.0), _at_least(rate * bearing_deg, 18.0))
        memory.committed = True
        enter(memory, senses, LOWERING, 0.0)
        return grip(LOWER, KEEP)
    if memory.phase == LOWERING:
        if not senses.arm_down and senses.arm_still_s < STILL_S:
            return grip(LOWER, KEEP)
        enter(memory, senses, PUSH if senses.arm_down else LIFT, gap_mm + 25)
    if memory.phase == PUSH:
        knocked_out = memory.aimed and not memory.ball_held.on
        far_enough = travelled_mm(memory, senses) > memory.goal
        if not (knocked_out or far_enough or elapsed_s(memory, senses) > 0.5 + memory.goal / PUSH_MM_S):
            return drive(PUSH_MM_S, closing_rate(senses) / 2 * bearing_deg)
        enter(memory, senses, WITHDRAW, -30.0)
    if memory.phase == WITHDRAW:
        if not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        enter(memory, senses, LIFT, 0.0)
    if not senses.arm_up:
        return _lift(memory)
    return _step_aside(senses, memory) if memory.ball_held.on else DONE


def _step_aside(senses: Senses, memory: Tracker) -> Command:
    """Something is in the way of the stick, most likely another ball, so come again from another side."""
    if memory.phase == LIFT:
        enter(memory, senses, TURN_AWAY, math.copysign(between(memory, 50, 100), between(memory, -1, 1)))
    if memory.phase == TURN_AWAY:
        if not has_turned(memory, senses):
            return turn_to_goal(memory, senses)
        enter(memory, senses, STEP_ASIDE, 90.0)
    return DONE if has_moved(memory, senses) or memory.object_near.on else move_to_goal(memory, senses)


def _lift(memory: Tracker) -> Command:
    return grip(RAISE, KEEP if memory.ball_held.on else OPEN)


def _bearing_deg(senses: Senses) -> float:
    """Of what the forward sensors see, weighted by nearness."""
    total = weighted = 0.0
    for sensor in range(6):
        weight = max(1 / senses.gaps_mm[sensor] - 1 / min(senses.sight_mm + 8, 50.0), 0.0) ** 2
        total, weighted = total + weight, weighted + weight * _BEARINGS_DEG[sensor]
    return weighted / total if total > 0 else 0.0


def _front_gap_mm(senses: Senses) -> float:
    return (senses.gaps_mm[FRONT_LEFT] + senses.gaps_mm[FRONT_RIGHT]) / 2


def _wide(senses: Senses) -> bool:
    """A wall shows on both diagonals; a ball, even one beside a wall, does not."""
    return max(senses.gaps_mm[LEFT_DIAGONAL], senses.gaps_mm[RIGHT_DIAGONAL]) < 48


def _at_least(value: float, least: float) -> float:
    """The wheels have no speed between still and 8 mm/s."""
    return value if abs(value) < least / 4 or abs(value) > least else least * value / abs(value)
