"""What the stick tells: which way the image runs, where the lens is, and a pose that leaves it clear."""

import math
from dataclasses import replace

import numpy as np

from khepera.calibration.file import Calibration
from khepera.calibration.gripper import rising
from khepera.calibration.measuring import CalibrationError, Gap, move_arm, pause
from khepera.control.vision import Post, find_post
from khepera.robot import Khepera
from khepera.units import FIELD_OF_VIEW_DEG, SCAN_PERIODS_MS

_DARK = 0.3  # the least contrast that can be a stick
_HIGHEST, _USUAL_HIGHEST = 135, 156  # KiKS has the arm upright at 127; Pyro's driver stops at 165
_MARGIN, _TUCKED = 1.15, 1.6  # times the lift that just clears the camera: the least, and all that is of use
_GAPS_MM = np.arange(60, 201, 20)


def sighting(robot: Khepera, found: Calibration) -> Post:
    pause(robot, 0.05 + SCAN_PERIODS_MS[0] / 1000)  # whether or not the turret took the shorter period
    image = np.median([robot.camera.image() for _ in range(3)], axis=0).astype(int)
    return find_post(image[::-1] if found.mirrored else image)


def face_stick(robot: Khepera, found: Calibration) -> Calibration | None:
    """Turn to the sharpest dark post, and learn which way the image runs. None if there is no post."""
    step_deg, posts = 360 / math.ceil(2 * 360 / FIELD_OF_VIEW_DEG), []
    for _ in range(round(360 / step_deg)):
        posts.append(post := sighting(robot, found))
        if post.contrast > 2 * _DARK and post.sharpness > 0.7 and abs(post.slope) < 0.2:
            break
        robot.turn(step_deg)
    else:
        best = max(
            range(len(posts)), key=lambda i: posts[i].contrast * posts[i].sharpness - abs(posts[i].slope) / 2
        )
        robot.turn(best * step_deg - 360)
    if (before := sighting(robot, found)).contrast < _DARK:
        return None
    shifts = []
    for side in 1, -1:  # one of them may lose it
        robot.turn(5 * side)
        if (after := sighting(robot, found)).contrast >= _DARK:
            shifts.append((after.slope - before.slope) * side)
        robot.turn(-5 * side)
    if not shifts or abs(np.mean(shifts)) < 0.03:  # what does not move is on the robot
        return None
    flipped = bool(np.mean(shifts) > 0)
    robot.turn(math.degrees(math.atan(-before.slope if flipped else before.slope)))
    return replace(found, mirrored=found.mirrored != flipped)


def find_carrying_pose(robot: Khepera, found: Calibration, lowest: int) -> Calibration:
    """Facing the stick, raise the arm from `lowest` until it and its load have passed the camera's line.

    If a turret stops it before that, the pose is below the line. The arm is left in it.
    """
    contrast, below, hiding = sighting(robot, found).contrast, lowest, None
    for position in rising(robot, lowest):
        if sighting(robot, found).contrast < 0.75 * contrast:
            hiding = position
        elif hiding is None:
            below = position
        if position <= _goal(found.arm_lowered, hiding):
            break
    position += 4  # the last steps may have met a turret, too lightly to show
    carrying = position if hiding is None or position < hiding else min(below + 4, lowest - 2)
    move_arm(robot, carrying)
    return replace(found, arm_carrying=carrying, arm_highest=position)


def _goal(floor: int, hiding: int | None) -> float:
    """As far up as tucks the arm in, within what other drivers allow, unless the camera needs more."""
    if hiding is None:
        return _USUAL_HIGHEST
    clearing = floor - hiding + 2
    return max(min(floor - _MARGIN * clearing - 2, max(floor - _TUCKED * clearing, _USUAL_HIGHEST)), _HIGHEST)


def measure_at_stick(robot: Khepera, found: Calibration) -> Calibration:
    """The robot begins touching the stick, so that backing away leaves the stick on its centre line."""
    gap, posts = Gap(robot, 0.0), []
    for gap_mm in _GAPS_MM.tolist():
        gap.set(gap_mm)
        posts.append(sighting(robot, found))
    seen = np.array([post.contrast > _DARK for post in posts])
    if seen.sum() < 5:
        raise CalibrationError(
            "the stick does not stay in the camera's view. Check that the robot began with the very centre "
            "of its front against it, and that the wall behind the stick is light."
        )
    contrasts, slopes, shades, sharpness = np.array(posts)[seen].T
    gaps_mm, contrast = _GAPS_MM[seen], np.median(contrasts)
    # Its width is its diameter over its distance from the lens.
    per_mm, at_touch = np.polyfit(gaps_mm, contrast / shades, 1, w=1 / gaps_mm)
    diameter_mm, to_centre_mm = 1 / max(per_mm, 1e-3), at_touch / max(per_mm, 1e-3)
    if not (5 <= diameter_mm <= 35 and -15 < to_centre_mm - diameter_mm / 2 < 80):
        raise CalibrationError(
            "what the camera shows is no stick from 5 to 30 mm thick, or the robot did not begin against it."
        )
    curvature = 2 * found.wheel_mismatch / found.wheel_base_mm
    left_mm = curvature * gaps_mm * (gaps_mm / 2 + 40)  # uneven wheels back away along an arc
    distances_mm = gaps_mm + to_centre_mm
    lens_slope, lens_left_mm = np.polyfit(distances_mm, left_mm - slopes * distances_mm, 1)
    return replace(
        found,
        stick_contrast=round(float(contrast), 2),
        stick_sharpness=round(float(np.median(sharpness)), 2),
        stick_diameter_mm=round(float(diameter_mm), 1),
        lens_back_mm=round(float(to_centre_mm - diameter_mm / 2), 1),
        lens_left_mm=round(float(lens_left_mm), 1),
        lens_slope=round(float(lens_slope), 3),
    )
