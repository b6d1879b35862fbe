"""The empty gripper: how its arm reads against its command, its dead time, its jaws and the floor."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from khepera import units
from khepera.calibration.file import Calibration
from khepera.calibration.measuring import CalibrationError, move_arm, move_jaws, now_s, steady
from khepera.robot import Khepera

MIDWAY = 205  # every driver on record allows the arm this value, and none puts the floor or a turret near it
_LONGEST_DEAD_TIME_S = 0.9
_STEP, _LAG = 2, 3  # counts: an arm that meets something is never told to go more than their sum beyond it


def measure_gripper(robot: Khepera, found: Calibration, around: int = MIDWAY) -> Calibration:
    """The arm goes no more than 12 counts below the pose `around`, and the jaws are left open."""
    gripper, poses, readings, dead_times_s = robot.gripper, np.array([around, around + 12] * 2), [], []
    gripper.calibration = found = replace(found, arm_offset=0.0)
    gripper.set_arm(around + 12)
    gripper.wait_for_arm(around + 12, within=0)
    for pose in poses.tolist():
        dead_times_s.append(_dead_time_s(robot, pose))
        gripper.wait_for_arm(pose, within=0)
        readings.append(steady(robot, gripper.arm))
    offsets = np.array(readings) - poses
    if np.ptp(offsets) > 8 or np.abs(offsets).max() > 25:
        gripper.set_arm(round(readings[-1]))
        raise CalibrationError(
            f"the arm does not follow its commands: told {poses[0]} and then {poses[1]}, it read "
            f"{readings[0]:.0f} and {readings[1]:.0f}. Check for something in its way, and that the gripper "
            "is firmly seated."
        )
    gripper.calibration = found = replace(
        found,
        arm_offset=round(float(offsets.mean()), 1),
        dead_time_s=round(float(np.median(dead_times_s)), 2),
    )
    shut, wide = move_jaws(robot, closed=True), move_jaws(robot, closed=False)
    if abs(wide - shut) < 60:
        raise CalibrationError(
            f"the jaws are jammed: they read {shut:.0f} when told to shut, and {wide:.0f} when told to open. "
            "Take out whatever is between them, and check that they slide freely."
        )
    empty = float(steady(robot, gripper.presence, 5))
    held = found.presence_held if empty < units.PRESENCE_THRESHOLD else 0.0  # a guess, until it holds a ball
    return replace(found, jaws_shut=shut, presence_empty=empty, presence_held=held)


def _dead_time_s(robot: Khepera, pose: int) -> float:
    before, start_s = steady(robot, robot.gripper.arm), now_s(robot)
    robot.gripper.set_arm(pose)
    while abs(robot.gripper.arm() - before) < 2 and now_s(robot) - start_s < _LONGEST_DEAD_TIME_S:
        pass
    return now_s(robot) - start_s


def find_floor(robot: Khepera) -> int:
    """Lower the arm a little at a time until it lags, and give the lowest pose that presses on nothing."""
    for position in range(MIDWAY + 20, 256, _STEP):
        if (reached := move_arm(robot, position)) < position - _LAG:
            floor = round(reached) - _STEP
            move_arm(robot, floor)
            if floor < MIDWAY + 20:
                raise CalibrationError(
                    f"the arm stops at {reached:.0f}, well above the floor. Clear the floor in front of it."
                )
            return floor
    return 255


def rising(robot: Khepera, start: int) -> Iterator[int]:
    """Raise the arm a little at a time, giving each pose. If it lags, it backs off to a last one."""
    lags = [move_arm(robot, start) - start]
    for position in range(start - _STEP, 0, -_STEP):
        lags.append((reached := move_arm(robot, position)) - position)
        if lags[-1] - np.median(lags[-6:]) >= _LAG:
            move_arm(robot, clear := round(reached) + 2 * _STEP)
            yield clear
            return
        yield position
