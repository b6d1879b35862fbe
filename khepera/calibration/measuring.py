"""What every step of a calibration uses: steady readings, and moves of the arm that press on nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from khepera.clock import NS_PER_S
from khepera.errors import KheperaError
from khepera.robot import Khepera
from khepera.units import ARM_SAGGING, wrapped

_REFRESH_S = 0.02  # of the proximity sensors


class CalibrationError(KheperaError):
    """A measurement made no sense. The message says what to change."""


class Gap:
    """The gap to something straight ahead, by the wheel counters: a move may end a little short or long."""

    def __init__(self, robot: Khepera, now_mm: float) -> None:
        self._robot, self._start, self._start_mm = robot, robot.counters(), now_mm
        self.mm = now_mm

    def set(self, gap_mm: float) -> None:
        robot = self._robot
        robot.move(self.mm - gap_mm)
        pause(robot, 0.1)
        pulses = [
            wrapped(int(now) - then)
            for now, then in zip(steady(robot, robot.counters), self._start, strict=True)
        ]
        self.mm = self._start_mm - sum(pulses) / 2 * robot.mm_per_pulse


def pause(robot: Khepera, seconds: float) -> None:
    robot.clock.sleep_ns(round(seconds * NS_PER_S))


def now_s(robot: Khepera) -> float:
    return robot.clock.now_ns() / NS_PER_S


def samples(robot: Khepera, read: Callable[[], Any], count: int) -> np.ndarray:
    """Several readings, each of them fresh."""
    readings = []
    for _ in range(count):
        pause(robot, _REFRESH_S)
        readings.append(read())
    return np.array(readings)


def steady(robot: Khepera, read: Callable[[], Any], count: int = 3) -> Any:
    """The median of several readings: the line has no checksum."""
    return np.median(samples(robot, read, count), axis=0)


def move_arm(robot: Khepera, position: int) -> float:
    """Where the arm comes to rest, on the scale of commands. If it falls short, it is told to stay there."""
    gripper = robot.gripper
    gripper.set_arm(position)
    gripper.wait_for_arm(position, within=1)
    reached = float(steady(robot, gripper.arm) - gripper.calibration.arm_offset)
    if abs(reached - position) > ARM_SAGGING:
        gripper.set_arm(min(max(round(reached), 0), 255))
    return reached


def move_jaws(robot: Khepera, closed: bool) -> float:
    """Their reading once they have stopped, however slow they are."""
    robot.gripper.close() if closed else robot.gripper.open()
    samples(robot, robot.gripper.jaws, round((robot.gripper.calibration.dead_time_s + 0.2) / _REFRESH_S))
    before, latest = -10.0, steady(robot, robot.gripper.jaws)
    for _ in range(50):
        if abs(latest - before) < 2:
            break
        before, latest = latest, np.median(samples(robot, robot.gripper.jaws, 10)[-3:])
    return float(latest)


def rounded(values: np.ndarray, digits: int) -> tuple[float, ...]:
    return tuple(values.round(digits).tolist())
