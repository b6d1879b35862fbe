"""Trying the leash on a robot: does it follow renewed position targets, and stop when they cease?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from khepera.clock import NS_PER_MS, NS_PER_S
from khepera.errors import NoReply, Stalled
from khepera.robot import Khepera

# Turns on the spot, which need no room and leave the tether as it was: a speed, and for how many renewals.
_PATTERN = ((4, 4), (8, 4), (-6, 8))
_RENEWAL_NS = 250 * NS_PER_MS  # the longest that the leash allows
_SAMPLE_NS = 20 * NS_PER_MS
_SETTLING_RENEWALS = 2
_LAST_SPEED = 5
_WATCH_NS = 1500 * NS_PER_MS

WORST_PLAIN_ERROR = 0.5
WORST_EXTRA_ERROR = 0.15
LONGEST_RUN_ON_S = 1.0


@dataclass(frozen=True)
class LeashTrial:
    """Errors are the root mean square of the wheels' departure from their speed, as a share of it."""

    passed: bool
    verdict: str
    plain_error: float
    leash_error: float | None = None
    run_on_s: float | None = None  # after the last target


def try_leash(robot: Khepera) -> LeashTrial:
    """Turns the robot on the spot for ten seconds, first by speeds and then on the leash."""
    was_leashed = robot.leash
    try:
        with robot.control_loop():
            trial = _compare(robot)
            robot.stop()
    finally:
        robot.leash = was_leashed
    return trial


def _compare(robot: Khepera) -> LeashTrial:
    plain = _speed_error(robot, leash=False)
    if plain > WORST_PLAIN_ERROR:
        raise Stalled(
            f"the wheels miss plain speed commands by {plain:.0%}, so the leash cannot be judged. "
            "Check that the robot can turn freely, and its battery."
        )
    try:
        leashed, run_on_s = _speed_error(robot, leash=True), _run_on_s(robot)
    except NoReply:
        robot.stop()  # raises if it is the line that has failed, not the firmware
        return LeashTrial(False, "The robot does not accept position targets in quick succession.", plain)
    errors = f"speed error {leashed:.0%}, against {plain:.0%} without it"
    if run_on_s > LONGEST_RUN_ON_S:
        passed, verdict = False, f"The wheels still turned {run_on_s:.1f} s after the last target."
    elif leashed > plain + WORST_EXTRA_ERROR:
        passed, verdict = False, f"The robot moves jerkily on the leash: {errors}."
    else:
        passed, verdict = True, f"Smooth ({errors}), and still {run_on_s:.1f} s after the last target."
    return LeashTrial(passed, verdict, plain, leashed, run_on_s)


def _speed_error(robot: Khepera, leash: bool) -> float:
    robot.leash, squares = leash, []
    for speed, renewals in _PATTERN:
        for renewal in range(renewals):
            start_ns = robot.clock.now_ns()
            robot.set_speed(-speed, speed)
            for left, right in _speeds_until(robot, start_ns + _RENEWAL_NS):
                if renewal >= _SETTLING_RENEWALS:
                    squares += [(left / -speed - 1) ** 2, (right / speed - 1) ** 2]
    return math.sqrt(sum(squares) / len(squares))


def _run_on_s(robot: Khepera) -> float:
    robot.set_speed(_LAST_SPEED, -_LAST_SPEED)
    start_ns = moved_ns = robot.clock.now_ns()
    for speeds in _speeds_until(robot, start_ns + _WATCH_NS):
        if max(map(abs, speeds)) > 1:  # a controller that holds its position may twitch
            moved_ns = robot.clock.now_ns()
    return (moved_ns - start_ns) / NS_PER_S


def _speeds_until(robot: Khepera, end_ns: int) -> Iterator[tuple[int, int]]:
    while True:
        yield robot.speeds()
        robot.clock.sleep_ns(min(_SAMPLE_NS, end_ns - robot.clock.now_ns()))
        if robot.clock.now_ns() >= end_ns:
            return
