"""Measures a robot, with the help of somebody who places it and holds a ruler."""

import enum
import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import numpy as np

from khepera import units
from khepera.calibration.file import GRASP_GAP_MM, LINED_UP_MM, Calibration
from khepera.clock import NS_PER_MS
from khepera.control.schedule import SCAN_PERIOD_MS, gap_table, table_index
from khepera.control.vision import find_post
from khepera.errors import KheperaError
from khepera.models import CAMERA_FORWARD_MM, HEADINGS_DEG, MODELS, ModelName
from khepera.robot import Khepera
from khepera.tick import FRONT_LEFT, FRONT_RIGHT

STICK_GAP_MM = 100
_RULER_MM = 200
WALL_GAPS_MM = 0.8 * _RULER_MM, 1.25 * _RULER_MM  # what a ruler can show, if the wheels are a Khepera's
_SPIN_GAP_MM = 20
_ARM_STEP = 3
_ARM_SWEEP = range(21, 100, _ARM_STEP)  # lifts from the floor
_TRIES = 3

Found = TypeVar("Found")
Undo = Callable[[Khepera, Calibration], None]  # gets the gripper ready for a step to be repeated


class Scene(enum.Enum):
    """What the assistant is asked to set up."""

    OPEN = "Put the robot in the middle of the arena, with nothing within 12 cm of it."
    WALL = "Put the robot's front squarely against the middle of a wall, with 25 cm free behind it."
    BALL = "Put the robot in the middle of the arena, and one ball against the very centre of its front."
    STICK = f"Leave the ball in the jaws. Face the robot to the stick, its body {STICK_GAP_MM} mm from it."


class Assistant(Protocol):
    def arrange(self, scene: Scene) -> None: ...

    def measure_wall_gap_mm(self) -> float: ...

    def will_retry(self, problem: Exception) -> bool:
        """Whether to repeat the step that failed. The earlier ones are kept."""


class CalibrationError(KheperaError):
    """A measurement made no sense. The message says what to check."""


def calibrate(robot: Khepera, assistant: Assistant, name: str, ball_diameter_mm: float = 35.0) -> Calibration:
    """Steps that need a turret which the robot lacks are left out, and keep their nominal values."""

    def step(scene: Scene, measure: Callable[..., Found], *known: Any, undo: Undo | None = None) -> Found:
        again = False
        while True:
            try:
                if again and undo:
                    undo(robot, known[0])
                assistant.arrange(scene)
                return measure(robot, *known)
            except (KheperaError, ValueError) as problem:
                if not (again := assistant.will_retry(problem)):
                    raise

    found, clear_lift = step(Scene.OPEN, _in_the_open)
    found = replace(found, robot=name, ball_diameter_mm=ball_diameter_mm)
    found = step(Scene.WALL, _at_the_wall, found, assistant)
    if not robot.has_gripper:
        return found
    for drops in itertools.count(1):
        found = step(Scene.BALL, _with_the_ball, found, undo=_put_down)
        if robot.has_camera:
            found = step(Scene.STICK, _at_the_stick, found, clear_lift, undo=_lower)
        held = robot.gripper.object_present()
        _put_down(robot, found)
        if held:
            break
        problem = CalibrationError("the ball keeps falling out. Check the jaws' pads, or use a lighter ball.")
        if drops >= _TRIES and not assistant.will_retry(problem):
            raise problem
    return found


def _lower(robot: Khepera, found: Calibration) -> None:
    _move_arm(robot, found.arm_lowered)


def _put_down(robot: Khepera, found: Calibration) -> None:
    _lower(robot, found)
    robot.gripper.open(wait=True)
    _move_arm(robot, found.arm_carrying)


def _in_the_open(robot: Khepera) -> tuple[Calibration, int]:
    """The model, the sensors' offsets, the floor, and the lift from which the arm clears the sensors."""
    floor, clear_lift = units.ARM_LOWERED, 0
    if robot.has_gripper:
        robot.gripper.open()
        floor = _move_arm(robot, 255)
        forward = []
        for lift in _ARM_SWEEP:
            _move_arm(robot, floor - lift)
            forward.append(np.median(_readings(robot, 3), axis=0)[:6])
        hidden = (np.array(forward) > np.min(forward, axis=0) + 25).any(axis=1)
        clear_lift = _ARM_SWEEP[int(hidden.argmin())]
        _move_arm(robot, floor - clear_lift - 3 * _ARM_STEP)
    readings = _readings(robot, 40)
    model: ModelName = "khepera2" if np.mean(readings % MODELS["khepera2"].step == 0) > 0.95 else "khepera1"
    offsets = np.mean(np.sort(readings, axis=0)[4:-4], axis=0)
    if offsets.max() > 300:
        raise CalibrationError(
            f"sensor {offsets.argmax()} reads {offsets.max():.0f} with nothing near. "
            "Check for something in front of it, and for sunlight or a halogen lamp."
        )
    carrying = floor - clear_lift - 3 * _ARM_STEP if clear_lift else units.ARM_RAISED
    found = replace(Calibration.nominal(model), offsets=_rounded(offsets, 1))
    return replace(found, arm_lowered=floor, arm_carrying=carrying), clear_lift


def _at_the_wall(robot: Khepera, found: Calibration, assistant: Assistant) -> Calibration:
    """A ruler gives the travel of a pulse. Turning beside the wall gives the wheel base and the gains."""
    robot.move(-_RULER_MM)
    measured_mm = assistant.measure_wall_gap_mm()
    if not WALL_GAPS_MM[0] <= measured_mm <= WALL_GAPS_MM[1]:
        raise CalibrationError(f"the gap should be near {_RULER_MM} mm, not {measured_mm:g}. Is that in mm?")
    robot.mm_per_pulse *= measured_mm / _RULER_MM
    robot.move(measured_mm - _SPIN_GAP_MM)
    arcs_mm, readings = _spin(robot)
    readings = readings - found.offsets
    # After one turn the readings repeat.
    bases_mm, first = np.arange(46, 62, 0.05), np.linspace(0, math.pi * 46, 200)

    def at(arc_mm: np.ndarray) -> np.ndarray:
        return np.array([np.interp(arc_mm, arcs_mm, sensor) for sensor in readings.T])

    robot.wheel_base_mm = float(
        min(bases_mm, key=lambda b: np.abs(at(first + math.pi * b) - at(first)).sum())
    )
    robot.turn(-math.degrees(2 * arcs_mm[-1] / robot.wheel_base_mm))
    means = at(np.linspace(0, 2 * math.pi * robot.wheel_base_mm, 720)).mean(axis=1)
    if means.min() < 3:
        raise CalibrationError(
            f"sensor {means.argmin()} does not see the wall. Check that the robot began touching it, "
            "that the wall is light, and that the sensor is clean."
        )
    gains = [_gain(found, sensor, mean) for sensor, mean in enumerate(means)]
    wheels = {"mm_per_pulse": round(robot.mm_per_pulse, 5), "wheel_base_mm": round(robot.wheel_base_mm, 2)}
    return replace(found, gains=_rounded(np.array(gains), 3), **wheels)  # type: ignore[arg-type]


def _spin(robot: Khepera) -> tuple[np.ndarray, np.ndarray]:
    """Each wheel's travel, and the readings, through a good two turns."""
    (left0, right0), arcs_mm, readings = robot.counters(), [0.0], [robot.proximity()]
    deadline_ns = robot.clock.now_ns() + 30_000 * NS_PER_MS
    with robot.control_loop():
        while arcs_mm[-1] < 2 * math.pi * 62:
            if robot.clock.now_ns() > deadline_ns:
                raise CalibrationError("the robot does not turn. Check that the cable hangs free.")
            robot.set_speed(-5, 5)
            left, right = robot.counters()
            arc_mm = (units.wrapped(right - right0) - units.wrapped(left - left0)) / 2 * robot.mm_per_pulse
            if 0 <= arc_mm - arcs_mm[-1] < 20:  # else a wrong digit
                arcs_mm.append(arc_mm)
                readings.append(robot.proximity())
        robot.stop()
    return np.array(arcs_mm), np.array(readings)


def _gain(found: Calibration, sensor: int, mean: float) -> float:
    """The gain at which the model's mean reading over a turn, saturation included, is the one measured."""
    model, bearings = MODELS[found.model], np.arange(0.0, 360, 2)
    directions = np.array([np.cos(np.radians(bearings)), np.sin(np.radians(bearings))])
    gaps_mm = model.radius_mm + _SPIN_GAP_MM - model.positions_mm[sensor] @ directions
    signals, gains = model.wall_signal(gaps_mm, HEADINGS_DEG[sensor] - bearings), np.geomspace(0.1, 10, 200)
    means = np.clip(np.outer(gains, signals) - model.threshold, 0, model.top - found.offsets[sensor]).mean(
        axis=1
    )
    return float(np.interp(mean, means, gains))


def _with_the_ball(robot: Khepera, found: Calibration) -> Calibration:
    """Back away from the ball until it reads like a wall at `LINED_UP_MM`; then go back and grasp it."""
    table, gaps_mm, seeming_mm = gap_table(found), [0.0], [0.0]
    while seeming_mm[-1] < LINED_UP_MM and gaps_mm[-1] < 36:
        robot.move(-2)
        readings = np.median(_readings(robot, 7), axis=0).astype(int)
        gaps_mm.append(gaps_mm[-1] + 2)
        seeming_mm.append(
            np.mean([min(table[s, table_index(readings[s])], 35) for s in (FRONT_LEFT, FRONT_RIGHT)])
        )
    robot.move(gaps_mm[-1] - GRASP_GAP_MM)
    _move_arm(robot, found.arm_lowered)
    robot.gripper.close(wait=True)
    jaws = np.median([robot.gripper.jaws() for _ in range(3)])
    if not robot.gripper.object_present() or not 0.15 * jaws < found.ball_diameter_mm < 0.5 * jaws:
        raise CalibrationError(
            "the jaws closed on no ball of that size. Check that it began centred in front."
        )
    return replace(
        found,
        ball_gap_mm=round(float(np.interp(LINED_UP_MM, seeming_mm[-2:], gaps_mm[-2:])), 1),
        jaw_mm_per_count=round(float(found.ball_diameter_mm / jaws), 4),
    )


def _at_the_stick(robot: Khepera, found: Calibration, clear_lift: int) -> Calibration:
    """The stick's look, and a carrying pose midway between hiding the sensors and hiding the stick."""
    robot.camera.set_scan_period(SCAN_PERIOD_MS)
    distance_mm = MODELS[found.model].radius_mm + STICK_GAP_MM - CAMERA_FORWARD_MM
    sightings = []
    for back_mm in range(0, 50, 10):  # from several places, as each width is in whole pixels
        contrast, width = _sighting(robot)
        sightings.append((contrast, width * (distance_mm + back_mm) / (1 - width / 2)))
        robot.move(-10)
    contrast, diameter_mm = np.median(sightings, axis=0)
    if contrast < 0.3 or not 5 <= diameter_mm <= 30:
        raise CalibrationError(
            "the camera shows no dark stick from 5 to 30 mm thick. Check that the robot faces it, "
            "and that the wall behind it is light."
        )
    lifts = []
    for lift in range(clear_lift, clear_lift + 45, _ARM_STEP):
        _move_arm(robot, found.arm_lowered - lift)
        if _sighting(robot)[0] < 0.8 * contrast:
            break
        lifts.append(lift)
    if not lifts:
        raise CalibrationError("no carrying pose clears both the sensors and the camera. Try a smaller ball.")
    return replace(
        found,
        stick_contrast=round(float(contrast), 2),
        stick_diameter_mm=round(float(diameter_mm), 1),
        arm_carrying=found.arm_lowered - (lifts[0] + lifts[-1]) // 2,
    )


def _sighting(robot: Khepera) -> tuple[float, float]:
    robot.clock.sleep_ns(2 * SCAN_PERIOD_MS * NS_PER_MS)
    contrast, _, width = find_post(np.median([robot.camera.image() for _ in range(3)], axis=0).astype(int))
    return contrast, width


def _move_arm(robot: Khepera, position: int) -> int:
    """Where the arm comes to rest. It is then told to stay there, so that it presses on nothing."""
    robot.gripper.set_arm(position)
    seen = [-10, -10, robot.gripper.arm()]
    while (abs(seen[-1] - seen[-3]) > 1 or abs(seen[-1] - seen[-2]) > 1) and len(seen) < 100:
        robot.clock.sleep_ns(60 * NS_PER_MS)
        seen.append(robot.gripper.arm())
    if abs(seen[-1] - position) > _ARM_STEP:
        robot.gripper.set_arm(seen[-1])
    return seen[-1]


def _readings(robot: Khepera, count: int) -> np.ndarray:
    readings = []
    for _ in range(count):
        robot.clock.sleep_ns(20 * NS_PER_MS)
        readings.append(robot.proximity())
    return np.array(readings)


def _rounded(values: np.ndarray, digits: int) -> tuple[float, ...]:
    return tuple(values.round(digits).tolist())
