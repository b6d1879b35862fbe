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
    twist_deg,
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
from macros.tasks.ball_and_stick.following import diagonal_mm, follow, following_gap_mm, take_up, turn_corner
from macros.tasks.ball_and_stick.sighting import is_close, is_in_the_way, turn_away_deg

(
    START,
    CLOSE_IN,
    FACE,
    LINE_UP,
    PROBE,
    STAND_OFF,
    CREEP,
    SEAT,
    CLOSING,
    WITHDRAW,
    LIFT,
    BACK_OFF,
    TURN_AWAY,
) = range(13)

_PROBE_MM = 5.0  # from a ball, if it is one. A wall is then near enough for the diagonal sensors
_SHORT_MM = 6.0  # of the barrier, where the fingers come down
_BEARINGS_DEG = (65.0, 40.0, 12.0, -12.0, -40.0, -65.0)  # of a thing just in front of each forward sensor


def grasp(senses: Senses, memory: Tracker) -> Command:
    """Line up, lower the fingers, bring them round the ball, close and lift. Leave what is no ball."""
    if memory.phase == START:
        if memory.course.unseen_mm > 25:  # with no wall beside it, this is no corner
            memory.course.side = memory.course.unseen_mm = 0.0
        memory.reads, memory.committed = GRIPPER, memory.course.side != 0
        enter(memory, senses, CLOSE_IN if memory.course.side else LINE_UP, 0.0)
    if memory.phase <= FACE:
        return _turn_from_wall(senses, memory)
    if memory.phase == LINE_UP:
        return _line_up(senses, memory)
    if memory.phase == PROBE:
        return _probe(senses, memory)
    if memory.phase <= CLOSING:
        return _pick_up(senses, memory)
    return _lift(senses, memory) if memory.phase <= LIFT else _leave(senses, memory)


def _turn_from_wall(senses: Senses, memory: Tracker) -> Command:
    """What is met along a wall is a corner or a ball. Either way, face it at half a right angle."""
    course = memory.course
    if memory.phase == CLOSE_IN:
        to_corner_mm = _front_gap_mm(senses) - following_gap_mm(senses)
        to_ball_mm = diagonal_mm(course, senses) - 0.8 * senses.calibration.lined_up_mm
        if (
            min(to_corner_mm, to_ball_mm) > 1
            and travelled_mm(memory, senses) < 35
            and elapsed_s(memory, senses) < 2
        ):
            return follow(course, senses, 16 + closing_rate(senses) * min(to_corner_mm, to_ball_mm, 10.0))
        enter(memory, senses, FACE, course.heading_deg + 45 * course.side - senses.heading_deg)
    if not has_turned(memory, senses):
        return turn_to_goal(memory, senses)
    enter(memory, senses, LINE_UP, 0.0)
    if min(senses.gaps_mm[FRONT_LEFT], senses.gaps_mm[FRONT_RIGHT]) > 1.05 * following_gap_mm(senses):
        turn_corner(course)
        enter(memory, senses, TURN_AWAY, course.heading_deg - senses.heading_deg)
    return HALT


def _line_up(senses: Senses, memory: Tracker) -> Command:
    by_wall, rate, goal_mm = memory.course.side != 0, closing_rate(senses), senses.calibration.lined_up_mm
    bearing_deg = _bearing_deg(senses, 2 if by_wall else 0)
    excess_mm = _front_gap_mm(senses) - goal_mm
    at_stick = is_in_the_way(memory.stick, senses, 28.0)
    lined_up = abs(bearing_deg) < 4 and abs(excess_mm) < 2
    if not (lined_up or at_stick) and elapsed_s(memory, senses) < 1 + 8 / rate:
        forward_mm = (
            limited(excess_mm, 8.0) if abs(bearing_deg) < 15 else min(gap_ahead_mm(senses) - goal_mm + 3, 0.0)
        )
        return drive(at_least(rate * forward_mm, 8.0), rate * bearing_deg)
    memory.committed, gap_mm = True, senses.ball_gap_mm + excess_mm / 2
    far_mm = max(senses.gaps_mm[LEFT_DIAGONAL], senses.gaps_mm[RIGHT_DIAGONAL])
    in_corner = far_mm < 1.3 * _front_gap_mm(senses)  # it is empty if its walls are nearer than what is ahead
    if (
        at_stick
        or abs(bearing_deg) > 10
        or abs(excess_mm) > 6
        or (in_corner and far_mm < 0.85 * _front_gap_mm(senses))
    ):
        memory.course.side = 0
        enter(memory, senses, BACK_OFF, -15.0)
    elif by_wall or in_corner:
        _stand_off(senses, memory, gap_mm)
    else:
        enter(memory, senses, PROBE, max(gap_mm - _PROBE_MM, 1.0))
    return HALT


def _probe(senses: Senses, memory: Tracker) -> Command:
    """A wall shows on both diagonals, or on one if the robot is short-sighted. A ball does not."""
    left_mm, right_mm = senses.gaps_mm[LEFT_DIAGONAL], senses.gaps_mm[RIGHT_DIAGONAL]
    if (min(left_mm, right_mm) if senses.sight_mm < 45 else max(left_mm, right_mm)) < 48:
        _meet_wall(senses, memory, senses.calibration.lined_up_mm - travelled_mm(memory, senses))
    elif has_moved(memory, senses):
        _stand_off(senses, memory, _PROBE_MM + memory.goal - travelled_mm(memory, senses))
    else:
        return move_to_goal(memory, senses)
    return HALT


def _meet_wall(senses: Senses, memory: Tracker, gap_mm: float) -> None:
    """To follow a wall on the left is to go round to the right, which may untwist the tether."""
    take_up(memory.course, senses, math.copysign(1.0, twist_deg(senses) + between(memory, -180, 180)))
    enter(
        memory, senses, BACK_OFF, min(gap_mm - following_gap_mm(senses) - 8 * (memory.course.side == 0), -1.0)
    )


def _stand_off(senses: Senses, memory: Tracker, gap_mm: float) -> None:
    memory.course.side = 0
    enter(memory, senses, STAND_OFF, min(gap_mm - senses.calibration.barrier_gap_mm - _SHORT_MM, -1.0))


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
            enter(memory, senses, CLOSING, 110.0)
    if memory.phase == SEAT:
        if memory.goal > 1 and not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        enter(memory, senses, CLOSING, 0.0)
    if not senses.jaws_closing or senses.jaws_still_s < STILL_S or memory.ball_held.against:
        moving = abs(elapsed_s(memory, senses) - known.dead_time_s - 0.08) < 0.2
        return while_driving(grip(LOWER, CLOSE), memory.goal * moving)
    enter(memory, senses, WITHDRAW, -8.0 if memory.ball_held.on else -20.0)
    return HALT


def _lift(senses: Senses, memory: Tracker) -> Command:
    if not memory.ball_held.on and (senses.jaws_closing or senses.jaws_still_s < 0):
        return grip(KEEP, OPEN)  # they may have closed on the stick
    if memory.phase == WITHDRAW and not has_moved(memory, senses):
        return move_to_goal(memory, senses)
    memory.phase, memory.reads = LIFT, GRIPPER | HALF_IMAGE
    if not senses.arm_up:
        return grip(RAISE, KEEP)
    if memory.ball_held.on:  # done, once the sensors that the arm hid agree with what is believed
        return HALT if memory.object_near.against else DONE
    enter(memory, senses, BACK_OFF, -1.0)
    return HALT


def _leave(senses: Senses, memory: Tracker) -> Command:
    course = memory.course
    if memory.phase == BACK_OFF:
        if not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        away_deg = turn_away_deg(memory.stick, open_side(senses) * between(memory, 90, 175))
        enter(memory, senses, TURN_AWAY, course.heading_deg - senses.heading_deg if course.side else away_deg)
    memory.reads = GRIPPER | HALF_IMAGE
    if not has_turned(memory, senses):
        return turn_to_goal(memory, senses)
    if course.side and gap_ahead_mm(senses) > 0.8 * memory.thresholds.object_near_mm:
        memory.object_near.on = False  # the wall beside it is no news
    free = not (memory.strain.stuck or is_close(memory.stick)) and elapsed_s(memory, senses) < 8
    if memory.object_near.on and free and abs(turned_deg(memory, senses)) < 300:
        course.side = 0
        return drive(0, math.copysign(20 * closing_rate(senses), memory.goal))
    return DONE


def _bearing_deg(senses: Senses, ignored: int) -> float:
    """Of what the forward sensors see, weighted by nearness, without the `ignored` outermost on each side."""
    total = weighted = 0.0
    for sensor in range(ignored, 6 - ignored):
        weight = max(1 / senses.gaps_mm[sensor] - 1 / min(senses.sight_mm + 8, 50.0), 0.0) ** 2
        total, weighted = total + weight, weighted + weight * _BEARINGS_DEG[sensor]
    return weighted / total if total > 0 else 0.0


def _front_gap_mm(senses: Senses) -> float:
    return (senses.gaps_mm[FRONT_LEFT] + senses.gaps_mm[FRONT_RIGHT]) / 2
