"""Macros that move the robot about, with the arm up."""

import math

from khepera.tick import (
    CLOSE,
    DONE,
    HALT,
    KEEP,
    LEFT,
    OPEN,
    RAISE,
    REAR_LEFT,
    REAR_RIGHT,
    RIGHT,
    Command,
    Senses,
    drive,
    grip,
    twist_deg,
)
from macros.parts import (
    between,
    closing_rate,
    cruising_mm_s,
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
from macros.tasks.ball_and_stick import sighting
from macros.tasks.ball_and_stick.features import Tracker
from macros.tasks.ball_and_stick.following import follow

START, LOOK_ROUND, TURN, DRIVE, BACK_OFF = range(5)
_NUDGES = 6
_BESIDE_MM = 35.0  # leaving walls at an angle meets more balls than running along them does


def search(senses: Senses, memory: Tracker) -> Command:
    """Wander, or follow a wall, turning away from what is in front. With a ball, look for the stick first."""
    stick, holding = memory.stick, memory.ball_held.on
    if not (holding or senses.jaws_closing):
        return grip(KEEP, CLOSE)  # open fingers would catch on the walls
    if memory.phase == START:
        worth_a_look = sighting.is_known(stick) or abs(senses.travel_mm - memory.looked_at_mm) > 40
        if holding and worth_a_look and not (memory.stick_seen.on or sighting.is_close(stick)):
            memory.looked_at_mm = senses.travel_mm
            side = math.copysign(1.0, stick.left_mm) if sighting.is_known(stick) else open_side(senses)
            enter(memory, senses, LOOK_ROUND, side)
        else:
            enter(memory, senses, DRIVE, 0.0)
    if memory.phase == LOOK_ROUND:
        if abs(turned_deg(memory, senses)) < 370 and elapsed_s(memory, senses) < 10:
            return _look_round(senses, memory, memory.goal)
        enter(memory, senses, TURN, -memory.goal * between(memory, 90, 270))
    if (
        memory.phase == DRIVE
        and holding
        and travelled_mm(memory, senses) > 90
        and not sighting.is_close(stick)
    ):
        return DONE
    if memory.phase == DRIVE and travelled_mm(memory, senses) > 600:
        # It has met nothing for so long that it may be hooked on the stick, and going round and round.
        memory.course.side, senses.tether.suspect = 0, True
        enter(memory, senses, BACK_OFF, -30.0)
    if memory.phase == BACK_OFF:
        if not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        _turn_away(senses, memory, open_side(senses) * between(memory, 60, 160))
    return _wander(senses, memory)


def approach(senses: Senses, memory: Tracker) -> Command:
    """Steer to the stick by camera, and stop short of it."""
    bearing_deg = sighting.bearing_deg(memory.stick)
    remaining_mm = sighting.distance_mm(memory.stick) - 0.85 * memory.thresholds.stick_near_mm
    if memory.stick_near.on and remaining_mm < 5:
        return DONE
    speed = min(max(closing_rate(senses) * remaining_mm / 2, 15.0), cruising_mm_s(senses))
    return drive(speed if abs(bearing_deg) < 12 else 0.0, closing_rate(senses) / 2 * bearing_deg)


def escape(senses: Senses, memory: Tracker) -> Command:
    """Back off from what holds the robot, turn away, and drive clear."""
    if not memory.ball_held.on and (senses.jaws_closing or senses.jaws_still_s < 0.1):
        memory.committed = True
        return grip(KEEP, OPEN)
    if memory.phase == START:
        behind_mm = min(senses.gaps_mm[REAR_LEFT], senses.gaps_mm[REAR_RIGHT])
        enter(memory, senses, BACK_OFF, 30.0 if behind_mm < gap_ahead_mm(senses) else -30.0)
        memory.committed, memory.course.side = True, 0
    if memory.phase == BACK_OFF:
        if not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        _turn_away(senses, memory, open_side(senses) * between(memory, 50, 130))
    far_enough = travelled_mm(memory, senses) > 60 or elapsed_s(memory, senses) > 2 or memory.object_near.on
    return DONE if memory.phase == DRIVE and far_enough else _wander(senses, memory)


def tidy(senses: Senses, memory: Tracker) -> Command:
    """Between unattended trials: empty the jaws, turn away from the stick, and wander off."""
    if memory.phase == START:
        if not senses.arm_up or senses.jaws_closing or senses.jaws_still_s < 0.3:
            return grip(RAISE, OPEN)
        enter(memory, senses, LOOK_ROUND, open_side(senses))
        return grip(RAISE, CLOSE)
    if memory.phase == LOOK_ROUND:
        if not (memory.stick_seen.on or memory.strain.stuck) and abs(turned_deg(memory, senses)) < 370:
            return _look_round(senses, memory, memory.goal)
        memory.farthest_mm = senses.travel_mm + between(memory, 150, 450)
        enter(memory, senses, TURN, -math.copysign(between(memory, 135, 225), twist_deg(senses)))
    if memory.phase == DRIVE and senses.travel_mm > memory.farthest_mm:
        enter(memory, senses, BACK_OFF, sighting.turn_away_deg(memory.stick, between(memory, -180, 180)))
    if memory.phase == BACK_OFF:
        return DONE if has_turned(memory, senses) else turn_to_goal(memory, senses)
    return _wander(senses, memory)


def _turn_away(senses: Senses, memory: Tracker, angle_deg: float) -> None:
    enter(memory, senses, TURN, sighting.turn_away_deg(memory.stick, angle_deg))


def _look_round(senses: Senses, memory: Tracker, side: float) -> Command:
    """Turn by a little over half the camera's view from one image to the next, and pause on a glimpse."""
    if memory.stick.glimpsed and not memory.stick_seen.on:
        return drive(0, closing_rate(senses) * sighting.bearing_deg(memory.stick))
    return drive(0, side * 20 / max(senses.frame_s, 0.15))


def _wander(senses: Senses, memory: Tracker) -> Command:
    """TURN and DRIVE: go straight, edging away from what is beside, until something is in front."""
    blocked = gap_ahead_mm(senses) < memory.thresholds.object_near_mm
    if memory.phase == TURN:
        if not has_turned(memory, senses):
            return turn_to_goal(memory, senses)
        if blocked and memory.object_near.on:
            memory.nudges += 1
            if memory.nudges % _NUDGES == 0:  # no way is open, so the turns may be getting nowhere
                enter(memory, senses, BACK_OFF, -30.0)
                return HALT
            _turn_away(senses, memory, math.copysign(30, memory.goal))
            return turn_to_goal(memory, senses)
        memory.nudges = 0
        enter(memory, senses, DRIVE, 0.0)
    at_stick = sighting.is_in_the_way(memory.stick, senses, 45.0)
    if memory.course.side:
        if not (at_stick or memory.object_near.on or memory.strain.stuck or memory.ball_held.on):
            return HALT if blocked else follow(memory.course, senses, cruising_mm_s(senses))
        memory.course.side = 0
    if at_stick and not blocked:
        enter(memory, senses, TURN, -math.copysign(between(memory, 45, 100), memory.stick.left_mm))
        return turn_to_goal(memory, senses)
    if blocked or memory.strain.stuck:
        if memory.object_near.on or memory.strain.stuck:
            _turn_away(senses, memory, open_side(senses) * between(memory, 60, 160))
            return turn_to_goal(memory, senses)
        return HALT
    crowding = max(_BESIDE_MM - senses.gaps_mm[RIGHT], 0.0) - max(_BESIDE_MM - senses.gaps_mm[LEFT], 0.0)
    return drive(cruising_mm_s(senses), limited(6 * crowding, 45.0))
