"""The macro that knocks a ball out against the stick.

A head-on push with the arm down only seats the ball deeper: the jaws are open upwards and forwards alone. So
the arm is tilted up, and the stick drives the ball out over the fingers. How hard that must be depends on the
grip.
"""

import math

from khepera.tick import (
    DONE,
    GRIPPER,
    HALF_IMAGE,
    HALT,
    KEEP,
    LOWER,
    OPEN,
    RAISE,
    REAR_LEFT,
    REAR_RIGHT,
    Command,
    Senses,
    drive,
    grip,
    tilt,
)
from macros.parts import (
    STILL_S,
    at_least,
    between,
    closing_rate,
    elapsed_s,
    enter,
    has_moved,
    has_turned,
    move_to_goal,
    travelled_mm,
    turn_to_goal,
)
from macros.tasks.ball_and_stick.features import Tracker, is_holding
from macros.tasks.ball_and_stick.sighting import bearing_deg, gap_mm

LINE_UP, CHECK, TILTING, STROKE, WITHDRAW, LIFT, TURN_AWAY, PUT_DOWN, LEAVE = range(9)

# How far the arm is lifted towards the carrying pose, and the speed in mm/s. Calibration finds the gentlest
# that works. A stroke that fails is followed by the next, and from HARD on they take turns.
STROKES = ((0.6, 180.0), (0.62, 280.0), (0.65, 390.0), (0.82, 390.0), (0.52, 390.0))
HARD = 2
_TRIES = 4  # in one grip, as each may seat the ball deeper
_RUN_UP_MM = 45.0  # from the lowered fingertips to the stick
_AIM_MM = 2.0


def push_stick(senses: Senses, memory: Tracker) -> Command:
    """Line up, tilt the arm, drive the ball at the stick, back off and lift."""
    if memory.phase <= CHECK:
        return _line_up(senses, memory)
    if memory.phase <= STROKE:
        return _strike(senses, memory)
    if memory.phase >= TURN_AWAY:
        return _start_afresh(senses, memory)
    jaws = KEEP if memory.ball_held.on else OPEN  # empty, they may have closed on the stick
    if memory.phase == WITHDRAW:
        if jaws == OPEN and (senses.jaws_closing or senses.jaws_still_s < 0):
            return grip(KEEP, OPEN)
        if not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        enter(memory, senses, LIFT, 0.0)
        memory.reads, memory.strokes = GRIPPER | HALF_IMAGE, memory.strokes + memory.ball_held.on
    if not senses.arm_up:
        return grip(RAISE, jaws)
    if memory.ball_held.on and memory.strokes % _TRIES == 0:
        enter(memory, senses, TURN_AWAY, math.copysign(between(memory, 50, 90), between(memory, -1, 1)))
        return HALT
    return DONE


def _start_afresh(senses: Senses, memory: Tracker) -> Command:
    """Leave the ball on the floor, to be gripped anew. Turn aside first: another may be in the way."""
    if memory.phase == TURN_AWAY:
        if not has_turned(memory, senses):
            return turn_to_goal(memory, senses)
        enter(memory, senses, PUT_DOWN, 0.0)
    if memory.phase == PUT_DOWN:
        if senses.arm_up or (senses.jaws_closing and not senses.arm_down and senses.arm_still_s < STILL_S):
            return grip(LOWER, KEEP)
        if senses.jaws_closing or senses.jaws_still_s < STILL_S:
            return grip(LOWER, OPEN)
        enter(memory, senses, LEAVE, -8.0)
    if not has_moved(memory, senses):
        return move_to_goal(memory, senses)
    return DONE if senses.arm_up else grip(RAISE, OPEN)


def _strike(senses: Senses, memory: Tracker) -> Command:
    lift, top_mm_s = STROKES[stroke_due(senses, memory)]
    if memory.phase == TILTING:
        if senses.arm_up or (not senses.arm_there and senses.arm_still_s < STILL_S):
            return tilt(lift)
        enter(memory, senses, STROKE, gap_mm(memory.stick, senses) - (4 if memory.ball_held.on else 25))
    seconds = elapsed_s(memory, senses)
    spent = travelled_mm(memory, senses) > memory.goal or seconds > 0.4 + memory.goal / top_mm_s
    if spent or (memory.aimed and not is_holding(senses, memory)):
        enter(memory, senses, WITHDRAW, -45.0)
        return HALT
    # It gathers speed, as spinning tyres would spoil the aim. Empty jaws have no need of any.
    return drive(min(top_mm_s if memory.ball_held.on else 100.0, 100 + 2000 * (seconds + senses.tick_s)), 0)


def stroke_due(senses: Senses, memory: Tracker) -> int:
    """Its index in `STROKES`."""
    index = senses.calibration.stroke + memory.strokes
    return index if index < HARD else HARD + (index - HARD) % (len(STROKES) - HARD)


def _line_up(senses: Senses, memory: Tracker) -> Command:
    """Images lag, so the aim is checked standing still."""
    stick, rate = memory.stick, closing_rate(senses) / 2
    excess_mm = gap_mm(stick, senses) - senses.calibration.reach_mm - _RUN_UP_MM
    hemmed = min(senses.gaps_mm[REAR_LEFT], senses.gaps_mm[REAR_RIGHT]) < 18
    placed = excess_mm < 15 and (excess_mm > -8 or hemmed)
    memory.committed = True
    if memory.phase == LINE_UP:
        if not (placed and abs(stick.left_mm) < _AIM_MM) and elapsed_s(memory, senses) < 3:
            forward_mm_s = 0.0 if placed else math.copysign(30 + 2 * rate * abs(excess_mm), excess_mm)
            return drive(forward_mm_s, at_least(2 * rate * bearing_deg(stick), 18.0))
        enter(memory, senses, CHECK, memory.goal + 1)
    if elapsed_s(memory, senses) < 0.15 + senses.frame_s or not senses.fresh & HALF_IMAGE:
        return HALT
    if not stick.glimpsed:
        return DONE
    if abs(stick.left_mm) > 1.5 * _AIM_MM and memory.goal < 3:
        enter(memory, senses, LINE_UP, memory.goal)
    else:
        enter(memory, senses, TILTING, 0.0)
        memory.reads = GRIPPER
    return HALT
