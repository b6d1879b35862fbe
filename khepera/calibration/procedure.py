"""Measures a robot, with the help of somebody who places it and holds a ruler."""

import enum
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from khepera import units
from khepera.calibration import ball, camera, gripper, wall
from khepera.calibration.file import FORMAT, RANGES, Calibration
from khepera.calibration.measuring import CalibrationError, move_arm, move_jaws, rounded, samples, steady
from khepera.control.schedule import SCAN_PERIOD_MS
from khepera.errors import KheperaError
from khepera.models import HEADINGS_DEG, ModelName
from khepera.robot import Khepera

type Step = Callable[[Khepera, Calibration], Calibration]

_BLIND_POSE = 175  # with no camera to clear: Pyro's raised pose
_BRIGHTEST_OFFSET = 300


class Scene(enum.Enum):
    """What the operator is asked to set up."""

    OPEN = "Put the robot in the middle of the arena, with nothing within 12 cm of it."
    WALL = "Put the robot's back squarely against the middle of a wall, with 25 cm free in front of it."
    STICK = "Put the very centre of the robot's front against the stick, with 25 cm free behind the robot."
    BALL = "Put the robot in the middle of the arena, and one ball against the very centre of its front."


class CalibrationOperator(Protocol):
    """A person, or a simulated one."""

    def arrange(self, scene: Scene) -> None:
        """Return once the robot and the ball are in place."""

    def measure_wall_gap_mm(self) -> float:
        """From the wall to the back of the robot's body."""

    def will_retry(self, problem: Exception) -> bool:
        """Whether to repeat the step that failed. The earlier ones are kept."""


def scenes(robot: Khepera) -> list[Scene]:
    """Those that this robot's turrets call for, in order."""
    needs = {Scene.STICK: robot.has_camera, Scene.BALL: robot.has_gripper}
    return [scene for scene in Scene if needs.get(scene, True)]


def calibrate(
    robot: Khepera,
    operator: CalibrationOperator,
    name: str,
    ball_diameter_mm: float = 35.0,
    practise: Step | None = None,
) -> Calibration:
    """Measure the robot in each of its `scenes`. What needs a turret that it lacks keeps its nominal value.

    `practise` ends the last step of a robot with both turrets, with the ball in front of it. A step that
    fails raises `CalibrationError`, unless the operator will retry it.
    """

    def with_ball(robot: Khepera, found: Calibration) -> Calibration:
        found = ball.measure_with_ball(robot, found)
        return practise(robot, found) if practise and robot.has_camera else found

    steps: dict[Scene, Step] = {
        Scene.OPEN: _in_the_open,
        Scene.WALL: lambda robot, found: wall.measure_at_wall(robot, found, operator.measure_wall_gap_mm),
        Scene.STICK: camera.measure_at_stick,
        Scene.BALL: with_ball,
    }
    found = Calibration("khepera2", (0.0,) * units.SENSORS, name, ball_diameter_mm=ball_diameter_mm)
    for scene in scenes(robot):
        while True:
            operator.arrange(scene)
            try:
                found = _within_ranges(steps[scene], robot, found)
                break
            except KheperaError as problem:
                if robot.has_gripper and scene is not Scene.OPEN:
                    robot.gripper.open()
                    move_arm(robot, found.arm_carrying)
                if isinstance(problem, ball.SqueezedOut):
                    found = problem.found
                if not operator.will_retry(problem):
                    raise
    return found


def _within_ranges(step: Step, robot: Khepera, found: Calibration) -> Calibration:
    try:
        return step(robot, found)
    except ValueError as error:
        raise CalibrationError(f"a measurement is implausible: {error}. Check the placing.") from error


def complete(robot: Khepera, old: Calibration) -> Calibration:
    """Measure what a calibration of format 1 lacks, as far as that can be done with nobody there.

    The robot leaves any wall, turns on the spot and moves its arm. Its fingers are taken to reach as far as
    format 1 took them to, since it grasped a ball on that footing.
    """
    found = replace(old, format=FORMAT)
    _find_room(robot, old)
    if robot.has_gripper:
        found = gripper.measure_gripper(robot, found, around=max(old.arm_carrying, gripper.MIDWAY - 12))
    if robot.has_camera:
        found = _clear_view(robot, found, old.arm_lowered - 14)
    return found


def _find_room(robot: Khepera, found: Calibration) -> None:
    """Drive away from whatever is near, so that the arm can come down."""
    for _ in range(3):
        excess = steady(robot, robot.proximity) - found.offsets
        if np.ptp(excess) < 20:
            return
        robot.turn(HEADINGS_DEG[int(excess.argmax())] % 360 - 180)
        robot.move(70)


def makeshift(robot: Khepera, model: ModelName) -> Calibration:
    """What can be measured wherever the robot stands: in a whole turn, each sensor faces the open."""
    readings = []
    for _ in range(8):
        readings.append(steady(robot, robot.proximity, 9))
        robot.turn(45)
    robot.turn(-360)
    return Calibration(
        model, rounded(np.sort(readings, axis=0)[1].clip(0, RANGES["offsets"][1]), 1), "uncalibrated"
    )


def _offsets(robot: Khepera) -> tuple[float, ...]:
    """Each proximity sensor's reading with nothing near."""
    offsets = np.mean(np.sort(samples(robot, robot.proximity, 40), axis=0)[4:-4], axis=0)
    if offsets.max() > _BRIGHTEST_OFFSET:
        raise CalibrationError(
            f"sensor {offsets.argmax()} ({units.SENSOR_NAMES[offsets.argmax()]}) reads {offsets.max():.0f} "
            "with nothing near. Check for something in front of it, and for sunlight or a halogen lamp."
        )
    return rounded(offsets, 1)


def _in_the_open(robot: Khepera, found: Calibration) -> Calibration:
    if robot.has_gripper:
        found = gripper.measure_gripper(robot, found)
        floor = gripper.find_floor(robot)
        found = replace(found, arm_floor=floor, arm_lowered=floor, arm_carrying=_BLIND_POSE)
    if robot.has_camera:
        found = _clear_view(robot, found, found.arm_lowered - 8)
    elif robot.has_gripper:
        for pose in gripper.rising(robot, gripper.MIDWAY):
            if pose <= _BLIND_POSE:
                break
        found = replace(found, arm_carrying=pose)
    return replace(found, offsets=_offsets(robot))


def _clear_view(robot: Khepera, found: Calibration, lowest: int) -> Calibration:
    """Which way the image runs, and the carrying pose. The pose `lowest` must be below the camera's line."""
    robot.camera.set_scan_period(SCAN_PERIOD_MS)
    if robot.has_gripper:
        move_jaws(robot, closed=False)
        move_arm(robot, lowest)
    if not (facing := camera.face_stick(robot, found)):
        raise CalibrationError(
            "in a whole turn the camera showed no dark stick. Check that the stick is matt black and at "
            "least 70 mm high, that the walls behind it are light and evenly lit, and that the lens is "
            "clean."
        )
    if robot.has_gripper:
        facing = camera.find_carrying_pose(robot, facing, lowest)
        robot.rest_arm_at(facing.arm_carrying)
    return facing
