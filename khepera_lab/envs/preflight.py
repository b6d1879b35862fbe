"""Before a task moves a robot: is it the robot that the macros take it for, and what is unmeasured?"""

from collections.abc import Callable

import numpy as np

from khepera import Khepera, KheperaError
from khepera.calibration import Calibration, procedure
from khepera.calibration.file import FORMAT
from khepera.diagnostics.checkup import Checkup, examine, named_sensors, other_rate_advice
from khepera.models import ModelName, possible_models
from macros import Task

TOLERANCE = 12  # counts; four times the noise of one reading


class WrongRobot(KheperaError):
    """The macros would misread this robot's sensors, or misuse its gripper."""


def preflight(
    robot: Khepera,
    task: Task,
    given: Calibration | None,
    model: ModelName | None,
    warn: Callable[[str], None],
) -> Calibration:
    """The calibration to run the task with. The robot may turn on the spot, to measure what is lacking.

    Raises:
        WrongRobot: if the calibration is another robot's, or there is none and the task cannot do without;
            or if an arm that the task does not use is down.
    """
    checkup = examine(robot, measure_baudrate=robot.has_camera)  # only an image is long enough to be sure
    for problem in checkup.problems:
        warn(problem)
    if not 0.5 < checkup.baudrate / robot.baudrate < 2:
        warn(other_rate_advice(checkup.baudrate, robot.baudrate))
    if robot.has_gripper and not task.needs_gripper:
        _require_arm_up(robot, given or Calibration.nominal(model or checkup.model))
    uses_turrets = task.needs_gripper or task.needs_camera
    if given is None:
        return _makeshift(robot, model or checkup.model, uses_turrets, warn)
    _compare(checkup, given, warn)
    if given.format < FORMAT and uses_turrets:
        warn(
            "This calibration lacks the arm's and the camera's measurements, so the robot now takes them. To "
            "keep them, and to measure its reach and stroke too, run `khepera calibrate` on the file."
        )
        return procedure.complete(robot, given)
    return given


def _require_arm_up(robot: Khepera, calibration: Calibration) -> None:
    if robot.gripper.arm() > (calibration.arm_carrying + 3 * calibration.arm_lowered) / 4:
        raise WrongRobot(
            "the gripper's arm is down, where it hides the way ahead, and this task never raises it. Take "
            "the gripper off, or raise the arm with `khepera drive`."
        )


def _makeshift(
    robot: Khepera, model: ModelName, uses_turrets: bool, warn: Callable[[str], None]
) -> Calibration:
    if robot.nominal:
        return Calibration.nominal(model)
    if uses_turrets:
        raise WrongRobot(
            "this task uses the gripper or the camera, which differ too much between robots to be guessed. "
            "Run `khepera calibrate FILE --port PORT`, which takes about ten minutes, and give FILE to "
            "--calibration."
        )
    warn(
        "With no calibration, the robot turns once to measure its sensors' offsets. Distances may be out by "
        "a third, and it will soon lose count of the cable's twist: `khepera calibrate` mends both."
    )
    return procedure.makeshift(robot, model)


def _compare(checkup: Checkup, given: Calibration, warn: Callable[[str], None]) -> None:
    """Things add to some readings and daylight to all, so one below the rest proves its offset wrong."""
    if given.model not in possible_models(checkup.proximity):
        raise WrongRobot(
            f"this robot reads like a {checkup.model}, but its calibration is of a {given.model}. Give "
            "--calibration its own file, from `khepera calibrate`."
        )
    excess = np.subtract(checkup.proximity, given.offsets)
    if low := named_sensors(list(excess < min(np.sort(excess)[2], 0) - TOLERANCE)):
        warn(
            f"Reading less than when calibrated: {low}. If this is the same robot, run `khepera calibrate` "
            "again."
        )
