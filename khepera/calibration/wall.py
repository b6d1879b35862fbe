"""What a wall and a ruler tell: the wheels, the proximity sensors' response, and the fingers' reach."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from khepera import units
from khepera.calibration.file import MODEL_GAPS_MM, Calibration
from khepera.calibration.measuring import (
    CalibrationError,
    Gap,
    move_arm,
    move_jaws,
    now_s,
    pause,
    rounded,
    steady,
)
from khepera.models import HEADINGS_DEG, MODELS, RANGE_MM, ModelName, possible_models
from khepera.robot import Khepera

_RULER_MM = 200
WALL_GAPS_MM = 0.8 * _RULER_MM, 1.25 * _RULER_MM  # what a ruler can show, if the wheels are a Khepera's
MISMATCH_DOUBT = 0.003  # what is left of the wheels' mismatch, as `benchmarks/robots.py` checks
_SPIN_GAP_MM = 20
_CIRCLES = 4
_BASES_MM = np.arange(46, 62, 0.02)
_FRONT, _REAR = [2, 3], [6, 7]
_UNSATURATED = 600  # counts above the offset
_SEEN = 15  # counts above the offset

type Track = tuple[np.ndarray, np.ndarray]  # a wheel's travel in mm, and the readings above their offsets


def measure_at_wall(robot: Khepera, found: Calibration, ruler: Callable[[], float]) -> Calibration:
    """The robot begins with its back against the wall, and its arm raised."""
    _require_wall_behind(steady(robot, robot.proximity) - found.offsets)
    if robot.has_gripper:
        move_jaws(robot, closed=True)  # so that the fingers keep clear of the wall
    start = robot.counters()
    gaps_mm, leaving = _track(robot, found, 3, 3, 90)
    robot.move(_RULER_MM - _travel_mm(robot, start))
    measured_mm = ruler()
    if not WALL_GAPS_MM[0] <= measured_mm <= WALL_GAPS_MM[1]:
        raise CalibrationError(f"the gap should be near {_RULER_MM} mm, not {measured_mm:g}. Is that in mm?")
    robot.mm_per_pulse *= measured_mm / _RULER_MM
    robot.move(_SPIN_GAP_MM - measured_mm)

    means = _spin(robot, found)
    found = _fit_response(found, means, (gaps_mm * measured_mm / _RULER_MM, leaving))
    if robot.has_gripper:
        found = replace(found, reach_mm=round(_reach_mm(robot, found), 1))
    mismatch = _mismatch(robot, found)
    robot.move(60)
    if robot.has_gripper:
        move_jaws(robot, closed=False)
    return replace(
        found,
        mm_per_pulse=round(robot.mm_per_pulse, 5),
        wheel_base_mm=round(robot.wheel_base_mm, 2),
        wheel_mismatch=round(mismatch, 4),
        wheel_mismatch_doubt=MISMATCH_DOUBT,
    )


def _require_wall_behind(excess: np.ndarray) -> None:
    if excess[_REAR].min() > 100:
        return
    if excess[:6].max() > 100:
        raise CalibrationError(
            "the wall is not behind the robot. Put its back, not its front, against the wall."
        )
    raise CalibrationError(
        f"the rear sensors read only {excess[_REAR].min():.0f} above their offsets. Check that the robot's "
        "back touches the wall, that the wall is light and matt, and that the sensors are clean."
    )


def _travel_mm(robot: Khepera, start: tuple[int, int]) -> float:
    """Of the wheels that have turned, on average."""
    pulses = [abs(units.wrapped(now - then)) for now, then in zip(robot.counters(), start, strict=True)]
    return (sum(pulses) / 2 if min(pulses) > max(pulses) / 2 else max(pulses)) * robot.mm_per_pulse


def _track(robot: Khepera, found: Calibration, left: int, right: int, length_mm: float) -> Track:
    """Drive the wheels at these speeds, reading all the while."""
    start, travel_mm, readings = robot.counters(), [0.0], [robot.proximity()]
    deadline_s = now_s(robot) + 5 + 2 * length_mm / (max(left, right) * units.MM_S_PER_SPEED)
    with robot.control_loop():
        while travel_mm[-1] < length_mm:
            if now_s(robot) > deadline_s:
                raise CalibrationError("the wheels are held. Check that the cable hangs free.")
            robot.set_speed(left, right)
            if 0 <= (latest_mm := _travel_mm(robot, start)) - travel_mm[-1] < 40:  # else a wrong digit
                travel_mm.append(latest_mm)
                readings.append(robot.proximity())
        robot.stop(wait=True)
    return np.array(travel_mm), np.array(readings) - found.offsets


def _at(track: Track, travel_mm: np.ndarray) -> np.ndarray:
    return np.array([np.interp(travel_mm, track[0], sensor) for sensor in track[1].T])


def _base_mm(track: Track, mm_per_base: float, first_mm: np.ndarray, bases_mm: np.ndarray) -> float:
    """The wheel base at which the readings repeat, after `mm_per_base` times that much travel."""
    first = _at(track, first_mm)
    return float(
        min(bases_mm, key=lambda base: ((_at(track, first_mm + mm_per_base * base) - first) ** 2).sum())
    )


def _spin(robot: Khepera, found: Calibration) -> np.ndarray:
    """Find the wheel base and each sensor's mean reading over a turn, and end facing the wall."""
    start = robot.counters()
    track = _track(robot, found, -5, 5, 2 * math.pi * _BASES_MM[-1])
    robot.wheel_base_mm = _base_mm(track, math.pi, np.linspace(5, math.pi * _BASES_MM[0], 200), _BASES_MM)
    turn_mm = math.pi * robot.wheel_base_mm
    first, second = (_at(track, np.linspace(0, turn_mm, 360) + turn * turn_mm) for turn in range(2))
    means = (first + second).mean(axis=1) / 2
    if np.abs(first - second).mean() > 0.4 * means.mean() + 5:
        raise CalibrationError(
            "the robot does not turn freely beside the wall. Check that the cable hangs free, that the tyres "
            "are clean, and whether the arm catches on the wall: if it does, use lower walls."
        )
    if means.min() < 1.5:
        raise CalibrationError(
            f"sensor {means.argmin()} does not see the wall from {_SPIN_GAP_MM} mm. Clean it, and use walls "
            "of white matt paper."
        )
    robot.turn(180 - 360 * _travel_mm(robot, start) / turn_mm)
    return means


def _fit_response(found: Calibration, means: np.ndarray, leaving: Track) -> Calibration:
    """Take the model whose curve is nearer the measured one, and keep what is left as a correction."""
    fits = [_fitted(found, model, means, leaving) for model in possible_models(leaving[1] + found.offsets)]
    return min(fits, key=lambda fit: fit[0])[1]


def _fitted(
    found: Calibration, name: ModelName, means: np.ndarray, leaving: Track
) -> tuple[float, Calibration]:
    model, (travel_mm, readings) = MODELS[name], leaving
    gains = np.array([_gain(name, found.offsets[sensor], sensor, mean) for sensor, mean in enumerate(means)])
    gaps_mm, true_mm, model_mm = np.arange(RANGE_MM, 0, -0.25), [], []
    for sensor in _REAR:
        signal = readings[:, sensor]
        usable = (signal > _SEEN) & (signal + found.offsets[sensor] < model.top - 10)
        true_mm += [travel_mm[usable] + model.radius_mm + model.positions_mm[sensor, 0]]
        seeming = (signal[usable] + model.threshold) / gains[sensor]
        model_mm += [np.interp(seeming, model.wall_signal(gaps_mm), gaps_mm)]
    true, seeming = np.concatenate(true_mm), np.concatenate(model_mm)
    if len(true) < 4:
        raise CalibrationError("the rear sensors lose the wall at once. Use walls of white matt paper.")
    # The ratio of true to seeming gap is smooth, and is held level beyond what was seen.
    ratio = np.polynomial.Polynomial.fit(np.log(seeming), np.log(true / seeming), 2 if len(true) > 20 else 1)
    knots = np.log(np.clip(MODEL_GAPS_MM, *np.percentile(seeming, [3, 97])))
    corrected = np.maximum.accumulate(np.minimum(MODEL_GAPS_MM * np.exp(ratio(knots)), RANGE_MM))
    misfit = float(np.std(np.log(true / seeming)))
    return misfit, replace(found, model=name, gains=rounded(gains, 3), true_gaps_mm=rounded(corrected, 1))


def _gain(name: ModelName, offset: float, sensor: int, mean: float) -> float:
    """The gain at which the model's mean reading over a turn, saturation included, is the one measured."""
    model, bearings = MODELS[name], np.arange(0.0, 360, 2)
    directions = np.array([np.cos(np.radians(bearings)), np.sin(np.radians(bearings))])
    gaps_mm = model.radius_mm + _SPIN_GAP_MM - model.positions_mm[sensor] @ directions
    signals, gains = model.wall_signal(gaps_mm, HEADINGS_DEG[sensor] - bearings), np.geomspace(0.1, 10, 200)
    means = np.clip(np.outer(gains, signals) - model.threshold, 0, model.top - offset).mean(axis=1)
    return float(np.interp(mean, means, gains))


def _ahead(robot: Khepera, found: Calibration) -> float:
    return float((steady(robot, robot.proximity, 7) - found.offsets)[_FRONT].sum())


def _reach_mm(robot: Khepera, found: Calibration) -> float:
    """Nudge the lowered fingers against the wall. The wheels may slip, so the sensors find the way back."""
    gap = Gap(robot, 0.0)
    while (mark := _ahead(robot, found)) > 2 * _UNSATURATED and gap.mm < 25:
        gap.set(gap.mm + 3)
    mark_mm = gap.mm
    gap.set(55)
    move_jaws(robot, closed=False)
    move_arm(robot, found.arm_lowered - 2)
    with robot.control_loop():
        end_s = now_s(robot) + 55 / (3 * units.MM_S_PER_SPEED)
        while now_s(robot) < end_s:
            robot.set_speed(3, 3)
            pause(robot, 0.1)
        robot.stop(wait=True)
    gap = Gap(robot, 0.0)
    gap.set(10)
    move_arm(robot, found.arm_carrying)
    move_jaws(robot, closed=True)
    gaps_mm, seen = [gap.mm], [_ahead(robot, found)]
    while seen[-1] < mark and gap.mm > -55:
        gap.set(gap.mm - (2 if seen[-1] > mark / 4 else 4))
        gaps_mm.append(gap.mm)
        seen.append(_ahead(robot, found))
    beyond_mm = mark_mm - float(np.interp(mark, seen[-2:], gaps_mm[-2:]))
    if not 4 < beyond_mm < 52:
        raise CalibrationError(
            "the lowered fingers did not meet the wall. Check that it is fixed down and at least 30 mm high, "
            "and that the tyres grip the floor."
        )
    gap.set(-beyond_mm)
    return _SPIN_GAP_MM + beyond_mm


def _mismatch(robot: Khepera, found: Calibration) -> float:
    """Circle about each wheel in turn, passing the wall each time. The larger wheel needs fewer pulses."""
    circle_mm, bases_mm = 2 * math.pi * robot.wheel_base_mm, []
    near = robot.wheel_base_mm * np.linspace(0.94, 1.06, 1201)
    for turn_deg, left, right in (90, 0, 9), (-90, 9, 0):  # the wheel that rests is the farther from the wall
        robot.turn(turn_deg)
        for _ in range(4):  # a weak sensor needs it nearer
            if (steady(robot, robot.proximity) - found.offsets).max() > 4 * _SEEN:
                break
            robot.turn(-turn_deg)
            robot.move(3)
            robot.turn(turn_deg)
        start = robot.counters()
        track = _track(robot, found, left, right, (_CIRCLES + 1.25) * circle_mm)
        passing_mm = np.linspace(0.8, 1.2, 200) * circle_mm
        if _at(track, passing_mm + _CIRCLES * circle_mm).max() < _SEEN:
            raise CalibrationError(
                "the robot slid away from the wall as it circled. Clean the tyres and the floor, and check "
                "that the cable hangs free."
            )
        bases_mm.append(_base_mm(track, 2 * math.pi * _CIRCLES, passing_mm, near))
        over = _travel_mm(robot, start) / (2 * math.pi * bases_mm[-1]) - _CIRCLES - 1
        back = round(over * 2 * math.pi * bases_mm[-1] / robot.mm_per_pulse)
        now = robot.counters()
        robot.move_to(now[0] - back * bool(left), now[1] - back * bool(right), wait=True)
        robot.turn(-turn_deg)
    robot.turn(-180)
    mismatch = (bases_mm[1] - bases_mm[0]) / sum(bases_mm)
    if abs(mismatch) > 0.04:
        raise CalibrationError(
            f"one wheel goes {2 * abs(mismatch):.0%} farther than the other. Clean the tyres, and check that "
            "the cable hangs free."
        )
    return mismatch
