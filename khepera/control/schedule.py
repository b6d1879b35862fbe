"""Which requests a tick sends, and what their replies mean.

The line is the limit, so a tick asks only for what is due. These plain functions serve a real port and the
compiled simulator alike; in between them, each carries out the requests in its own way.
"""

import math
from dataclasses import dataclass

import numpy as np

from khepera import units
from khepera.calibration.file import Calibration, is_present, jaws_mm
from khepera.control import proximity, tether
from khepera.models import MODELS
from khepera.odometry import within_reach
from khepera.tick import AMBIENT, CLOSE, GRIPPER, HALF_IMAGE, IMAGE, KEEP, Command, Senses

# More requests, in the same set of flags as GRIPPER, HALF_IMAGE, IMAGE and AMBIENT.
SET_SPEED, SET_ARM, SET_JAWS, ARM, BASE = 16, 32, 64, 128, 256

SCAN_PERIOD_MS = 50
EARLIEST_BASE_NS = 5_000_000  # into a tick: the proximity sensors refresh only every 20 ms, so why hurry
TOP_SPEED_MM_S = 400.0
_RESEND_SPEED_S = 0.2  # requests get garbled too
_RESEND_GRIPPER_S = 1.0
_IMAGE_S, _IMAGE_TICKS = 0.15, 3  # at least this long, and this many ticks, from one image to the next
_GRIPPER_S, _ARM_S = 0.2, 2.0  # how often they are read when at rest
_AT_REST_S = 0.15
_TOUCHING_MM = 8.0
_TURN_DOUBT, _TOUCHING_TURN_DOUBT = 0.001, 0.2  # how much of a turn may be slip
_MOVED = 2  # counts: less is jitter
_LONG_AGO_S = -1e9


@dataclass
class RequestSchedule:
    """What the robot was last told and what it last answered, from which follows what is due."""

    calibration: Calibration
    gaps_mm: np.ndarray  # by sensor and reading

    has_arm: bool = False  # known once the gripper is asked for
    # The last commands, and when each was sent.
    left: int = 0
    right: int = 0
    lift: float = 1
    closing: bool = False
    speed_sent_s: float = _LONG_AGO_S
    gripper_sent_s: float = _LONG_AGO_S

    # The last replies, and when each was asked for.
    elapsed_ns: int = 0
    left_count: int = 0
    right_count: int = 0
    arm: int = 0
    jaws: int = 0
    presence: int = 0
    image_s: float = _LONG_AGO_S
    ticks_since_image: int = _IMAGE_TICKS
    gripper_s: float = _LONG_AGO_S
    arm_s: float = _LONG_AGO_S

    # The last values that were believed.
    left_believed: int = 0
    right_believed: int = 0
    believed_s: float = 0
    doubts: int = 2
    arm_rest: int = 0
    jaws_rest: int = 0
    excess: float = math.inf  # of the proximity readings over their offsets, smoothed


def begin(calibration: Calibration) -> tuple[RequestSchedule, Senses]:
    table = proximity.gap_table(calibration)
    return RequestSchedule(calibration, table), Senses(
        sight_mm=proximity.sight_mm(table),
        radius_mm=MODELS[calibration.model].radius_mm,
        ball_gap_mm=calibration.ball_gap_mm,
        ball_diameter_mm=calibration.ball_diameter_mm,
        stick_diameter_mm=calibration.stick_diameter_mm,
        stick_contrast=calibration.stick_contrast,
        calibration=calibration,
    )


def forget(schedule: RequestSchedule) -> None:
    """After a fault, the robot may not be doing what it was told."""
    schedule.speed_sent_s = schedule.gripper_sent_s = schedule.arm_s = _LONG_AGO_S


def arm_goal(schedule: RequestSchedule) -> int:
    known = schedule.calibration
    top = known.arm_carrying if schedule.lift == 1 else min(known.arm_carrying, known.arm_highest)
    return math.floor(known.arm_lowered + schedule.lift * (top - known.arm_lowered) + 0.5)


def plan(schedule: RequestSchedule, senses: Senses, command: Command, reads: int) -> int:
    """The requests that are due, as flags."""
    due = BASE | reads & AMBIENT | plan_speed(schedule, senses, command)
    schedule.ticks_since_image += 1
    if senses.time_s - schedule.image_s >= _IMAGE_S and schedule.ticks_since_image >= _IMAGE_TICKS:
        due |= IMAGE if reads & IMAGE else reads & HALF_IMAGE
    if reads & GRIPPER:
        due |= _plan_gripper(schedule, senses, command)
    return due


def plan_speed(schedule: RequestSchedule, senses: Senses, command: Command) -> int:
    arc_mm_s = math.radians(command.turn_deg_s) * schedule.calibration.wheel_base_mm / 2
    left = _speed(schedule, command.forward_mm_s - arc_mm_s)
    right = _speed(schedule, command.forward_mm_s + arc_mm_s)
    senses.forward_mm_s = command.forward_mm_s
    unchanged = left == schedule.left and right == schedule.right
    if unchanged and senses.time_s - schedule.speed_sent_s < _RESEND_SPEED_S:
        return 0
    schedule.left, schedule.right, schedule.speed_sent_s = left, right, senses.time_s
    return SET_SPEED


def absorb(schedule: RequestSchedule, senses: Senses, done: int) -> None:
    """Bring `senses` up to date with the replies to the requests in `done`."""
    before_s, senses.time_s = senses.time_s, schedule.elapsed_ns / 1e9
    senses.tick_s, senses.fresh = senses.time_s - before_s, done
    senses.slowest_tick_s = max(senses.tick_s, 0.98 * senses.slowest_tick_s)
    _absorb_proximity(schedule, senses)
    _absorb_counters(schedule, senses)
    if done & (IMAGE | HALF_IMAGE):
        if schedule.calibration.mirrored:
            _mirror(senses.image)
        senses.frame_s = min(before_s - schedule.image_s, max(2 * senses.frame_s, 2 * _IMAGE_S), 1.0)
        schedule.image_s, schedule.ticks_since_image = before_s, 0
    if done & ARM:
        _absorb_arm(schedule, senses)
    if done & GRIPPER:
        _absorb_jaws(schedule, senses)


def _speed(schedule: RequestSchedule, mm_s: float) -> int:
    if math.isnan(mm_s):
        raise ValueError("a macro asked for a speed that is not a number")
    unit_mm_s = schedule.calibration.mm_per_pulse * units.PULSES_PER_S_PER_SPEED
    return math.floor(min(max(mm_s, -TOP_SPEED_MM_S), TOP_SPEED_MM_S) / unit_mm_s + 0.5)


def _plan_gripper(schedule: RequestSchedule, senses: Senses, command: Command) -> int:
    due, now_s, schedule.has_arm = 0, senses.time_s, True
    if command.arm != KEEP and command.lift != schedule.lift:
        schedule.lift, senses.arm_up, senses.arm_down, senses.arm_there = command.lift, False, False, False
        due, senses.arm_still_s = SET_ARM, -schedule.calibration.dead_time_s
    if command.jaws != KEEP and (command.jaws == CLOSE) != schedule.closing:
        senses.jaws_closing = schedule.closing = not schedule.closing
        due, senses.jaws_still_s = due | SET_JAWS, -schedule.calibration.dead_time_s
    arm_moving = not senses.arm_there
    jaws_moving = senses.jaws_still_s < 0.5
    if now_s - schedule.gripper_sent_s >= (
        _RESEND_GRIPPER_S if arm_moving or jaws_moving else 5 * _RESEND_GRIPPER_S
    ):
        due, schedule.gripper_sent_s = SET_ARM | SET_JAWS, now_s
    if arm_moving or now_s - schedule.arm_s >= _ARM_S:
        due, schedule.arm_s = due | ARM, now_s
    if (
        jaws_moving
        or schedule.lift < 1
        or now_s - schedule.gripper_s >= max(_GRIPPER_S, 3 * senses.slowest_tick_s)
    ):
        due, schedule.gripper_s = due | GRIPPER, now_s
    return due


def _absorb_proximity(schedule: RequestSchedule, senses: Senses) -> None:
    latest = proximity.unlit_excess(senses.proximity, schedule.calibration.offsets)
    if schedule.excess == math.inf:
        schedule.excess = senses.daylight = latest
    schedule.excess = proximity.smoothed(schedule.excess, latest, senses.tick_s)
    senses.daylight = proximity.followed(senses.daylight, schedule.excess, senses.tick_s)
    for sensor in range(units.SENSORS):
        reading = float(senses.proximity[sensor])
        index = proximity.table_index(reading - (senses.daylight if reading < proximity.SATURATED else 0.0))
        senses.gaps_mm[sensor] = schedule.gaps_mm[sensor, index]


def _mirror(image: np.ndarray) -> None:
    for pixel in range(units.PIXELS // 2):
        image[pixel], image[-1 - pixel] = image[-1 - pixel], image[pixel]


def _absorb_counters(schedule: RequestSchedule, senses: Senses) -> None:
    """A jump that the wheels cannot have made is a wrong digit, or, if it lasts, a reboot."""
    calibration = schedule.calibration
    left = units.wrapped(schedule.left_count - schedule.left_believed)
    right = units.wrapped(schedule.right_count - schedule.right_believed)
    asked = (abs(schedule.left) + abs(schedule.right)) / 2 * units.PULSES_PER_S_PER_SPEED
    senses.asked_mm = asked * calibration.mm_per_pulse * senses.tick_s
    if not within_reach(
        left, right, TOP_SPEED_MM_S / units.MM_S_PER_SPEED + 10, senses.time_s - schedule.believed_s
    ):
        schedule.doubts += 1
        left = right = 0
        senses.asked_mm = senses.turned_mm = 0.0
        if schedule.doubts < 3:
            return
    schedule.left_believed, schedule.right_believed = schedule.left_count, schedule.right_count
    schedule.believed_s, schedule.doubts = senses.time_s, 0
    mm, mismatch = calibration.mm_per_pulse, calibration.wheel_mismatch
    can_catch = senses.forward_mm_s != 0 or schedule.has_arm  # with no arm, it spins freely
    _reckon(senses, left * mm * (1 - mismatch), right * mm * (1 + mismatch), can_catch)


def _reckon(senses: Senses, left_mm: float, right_mm: float, can_catch: bool) -> None:
    base_mm = senses.calibration.wheel_base_mm
    travel_mm, turn_deg = (left_mm + right_mm) / 2, math.degrees((right_mm - left_mm) / base_mm)
    senses.travel_mm += travel_mm
    senses.heading_deg += turn_deg
    touching = can_catch and senses.arm_up and senses.gaps_mm.min() < _TOUCHING_MM
    veer_deg = math.degrees(2 * senses.calibration.wheel_mismatch_doubt * abs(travel_mm) / base_mm)
    tether.wear(
        senses.tether,
        travel_mm,
        veer_deg + abs(turn_deg) * (_TOUCHING_TURN_DOUBT if touching else _TURN_DOUBT),
    )
    if senses.arm_up:
        tether.sight_wall(senses.tether, senses.gaps_mm, senses.sight_mm, senses.heading_deg)
    senses.turned_mm = (abs(left_mm) + abs(right_mm)) / 2


def _absorb_arm(schedule: RequestSchedule, senses: Senses) -> None:
    senses.arm_still_s += senses.tick_s
    if abs(schedule.arm - schedule.arm_rest) >= _MOVED:
        schedule.arm_rest, senses.arm_still_s = schedule.arm, 0.0
    miss = abs(schedule.arm - schedule.calibration.arm_offset - arm_goal(schedule))
    there = senses.arm_there = miss <= (
        units.ARM_SAGGING if senses.arm_still_s > _AT_REST_S else units.ARM_ARRIVED
    )
    senses.arm_up, senses.arm_down = there and schedule.lift == 1, there and schedule.lift == 0


def _absorb_jaws(schedule: RequestSchedule, senses: Senses) -> None:
    senses.object_in_jaws = is_present(schedule.calibration, schedule.presence)
    senses.jaws_mm = jaws_mm(schedule.calibration, schedule.jaws)
    senses.jaws_still_s += senses.tick_s
    if abs(schedule.jaws - schedule.jaws_rest) >= _MOVED:
        schedule.jaws_rest, senses.jaws_still_s = schedule.jaws, 0.0
