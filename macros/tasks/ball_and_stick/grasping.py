"""The macro that picks a ball up.

Infrared finds a ball only to within some millimetres, so the fingers come down short of it and the light
barrier tells how far to go.
"""

import math

from khepera.calibration.file import grip_gap_mm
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
    while_driving,
)
from macros.parts import (
    STILL_S,
    at_least,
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
from macros.tasks.ball_and_stick.features import Tracker
from macros.tasks.ball_and_stick.sighting import is_in_the_way

LINE_UP, PROBE, STAND_OFF, CREEP, SEAT, CLOSING, WITHDRAW, LIFT, BACK_OFF, TURN_AWAY = range(10)

_PROBE_MM = 5.0  # from a ball, if it is one. A wall is then near enough for the diagonal sensors
_SHORT_MM = 6.0  # of the barrier, where the fingers come down
_BEARINGS_DEG = (65.0, 40.0, 12.0, -12.0, -40.0, -65.0)  # of a thing just in front of each forward sensor


def grasp(senses: Senses, memory: Tracker) -> Command:
    """Line up, lower the fingers, bring them round it, close and lift. Turn away from what is no ball."""
    if memory.phase == LINE_UP:
        memory.reads = GRIPPER
        bearing_deg, excess_mm = _bearing_deg(senses), _front_gap_mm(senses) - senses.calibration.lined_up_mm
        at_stick = is_in_the_way(memory.stick, senses, 28.0)
        lined_up = abs(bearing_deg) < 4 and abs(excess_mm) < 2
        if not (lined_up or at_stick) and elapsed_s(memory, senses) < 1 + 8 / closing_rate(senses):
            forward = (
                limited(excess_mm, 8.0)
                if abs(bearing_deg) < 15
                else min(gap_ahead_mm(senses) - senses.calibration.lined_up_mm + 3, 0.0)
            )
            return drive(at_least(closing_rate(senses) * forward, 8.0), closing_rate(senses) * bearing_deg)
        memory.committed = True
        if abs(bearing_deg) < 10 and abs(excess_mm) < 6 and not (at_stick or _is_wide(senses)):
            enter(memory, senses, PROBE, max(senses.ball_gap_mm + excess_mm / 2 - _PROBE_MM, 1.0))
        else:
            enter(memory, senses, BACK_OFF, -15.0)
    if memory.phase == PROBE:
        if not (has_moved(memory, senses) or _is_wide(senses)):
            return move_to_goal(memory, senses)
        gap_mm = _PROBE_MM + memory.goal - travelled_mm(memory, senses)
        if _is_wide(senses):
            enter(memory, senses, BACK_OFF, -15.0 - travelled_mm(memory, senses))
        else:
            enter(
                memory, senses, STAND_OFF, min(gap_mm - senses.calibration.barrier_gap_mm - _SHORT_MM, -1.0)
            )
    if memory.phase <= CLOSING:
        return _pick_up(senses, memory)
    return _lift(senses, memory) if memory.phase <= LIFT else _leave(senses, memory)


def _pick_up(senses: Senses, memory: Tracker) -> Command:
    known = senses.calibration
    seat_mm = known.barrier_gap_mm - grip_gap_mm(known)
    if memory.phase == STAND_OFF:
        if not has_moved(memory, senses):
            return while_driving(grip(LOWER, OPEN), move_to_goal(memory, senses).forward_mm_s)
        if senses.arm_still_s < (0.0 if senses.arm_down else STILL_S) or senses.jaws_still_s < STILL_S / 2:
            return grip(LOWER, OPEN)
        if senses.arm_up:
            return grip(LOWER, OPEN)
        if not senses.arm_down:
            enter(memory, senses, WITHDRAW, -8.0)
            return HALT
        enter(memory, senses, CREEP, 2 * _SHORT_MM + seat_mm)
    if memory.phase == CREEP:
        speed_mm_s = min(max(1.5 / senses.slowest_tick_s, 16.0), 40.0)
        if senses.object_in_jaws:
            enter(memory, senses, SEAT, seat_mm - speed_mm_s * senses.tick_s)
        elif not has_moved(memory, senses):
            return drive(speed_mm_s, 0)
        else:  # in a corner the open fingers meet the walls first, but slide in along them as they close
            enter(memory, senses, CLOSING, 50.0)
    if memory.phase == SEAT:
        if memory.goal > 1 and not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        enter(memory, senses, CLOSING, 0.0)
    if not senses.jaws_closing or senses.jaws_still_s < STILL_S or memory.ball_held.against:
        moving = (
            senses.jaws_closing
            and 0 <= senses.jaws_still_s < STILL_S / 2
            and travelled_mm(memory, senses) < 25
        )
        return while_driving(grip(LOWER, CLOSE), memory.goal * moving)
    enter(memory, senses, WITHDRAW, -8.0 if memory.ball_held.on else -20.0)
    return HALT


def _lift(senses: Senses, memory: Tracker) -> Command:
    if memory.phase == WITHDRAW and not has_moved(memory, senses):
        return move_to_goal(memory, senses)
    memory.phase, memory.reads = LIFT, GRIPPER | HALF_IMAGE
    if not senses.arm_up:
        return grip(RAISE, KEEP if memory.ball_held.on else OPEN)
    if memory.ball_held.on:  # done, once the sensors that the arm hid agree with what is believed
        return HALT if memory.object_near.against else DONE
    enter(memory, senses, BACK_OFF, -1.0)
    return grip(RAISE, OPEN)


def _leave(senses: Senses, memory: Tracker) -> Command:
    if memory.phase == BACK_OFF:
        if not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        enter(memory, senses, TURN_AWAY, open_side(senses) * between(memory, 70, 175))
        memory.reads = GRIPPER | HALF_IMAGE
    if not has_turned(memory, senses):
        return turn_to_goal(memory, senses)
    if memory.object_near.on and abs(turned_deg(memory, senses)) < 400 and elapsed_s(memory, senses) < 8:
        return drive(0, math.copysign(20 * closing_rate(senses), memory.goal))
    return DONE


def _bearing_deg(senses: Senses) -> float:
    """Of what the forward sensors see, weighted by nearness."""
    total = weighted = 0.0
    for sensor in range(6):
        weight = max(1 / senses.gaps_mm[sensor] - 1 / min(senses.sight_mm + 8, 50.0), 0.0) ** 2
        total, weighted = total + weight, weighted + weight * _BEARINGS_DEG[sensor]
    return weighted / total if total > 0 else 0.0


def _front_gap_mm(senses: Senses) -> float:
    return (senses.gaps_mm[FRONT_LEFT] + senses.gaps_mm[FRONT_RIGHT]) / 2


def _is_wide(senses: Senses) -> bool:
    """A wall shows on both diagonals; a ball, even one beside a wall, does not."""
    return max(senses.gaps_mm[LEFT_DIAGONAL], senses.gaps_mm[RIGHT_DIAGONAL]) < 48
