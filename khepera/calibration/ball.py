"""What a ball tells: how it reads, where it breaks the light barrier, and how best to grip it."""

from dataclasses import replace

import numpy as np

from khepera.calibration import camera
from khepera.calibration.file import Calibration, grip_gap_mm, jaws_mm
from khepera.calibration.measuring import CalibrationError, Gap, move_arm, move_jaws, samples, steady
from khepera.control import proximity
from khepera.robot import Khepera
from khepera.tick import FRONT_LEFT, FRONT_RIGHT

_STEP_MM = 1.5
_OFF_FLOOR = 8  # counts: a pose below the camera's line, in which a ball does not drag


class SqueezedOut(CalibrationError):
    """The ball shot away in a trial of a low grip. `found` keeps the next try above that."""

    def __init__(self, found: Calibration) -> None:
        super().__init__("a low grip squeezed the ball out. Put it back, and the robot will grip it higher.")
        self.found = found


def measure_with_ball(robot: Khepera, found: Calibration) -> Calibration:
    """The ball begins against the robot's front, and ends on the floor a little way ahead, the arm raised."""
    gap = Gap(robot, 0.0)
    found = _measure_look(robot, found, gap)
    gap.set(found.reach_mm + 4)
    move_arm(robot, found.arm_lowered)
    saw_ball = _creep(robot, found, gap)
    equator = _equator(robot, found) if saw_ball else found.arm_lowered
    gap.set(grip_gap_mm(replace(found, barrier_gap_mm=gap.mm)))
    lowered, jaws = _lowest_grip(robot, found, equator)
    if not 0.15 * abs(counts := jaws - found.jaws_shut) < found.ball_diameter_mm < 0.5 * abs(counts):
        raise CalibrationError(
            f"the jaws closed on no ball of {found.ball_diameter_mm:g} mm. Check its size, and that it began "
            "against the very centre of the robot's front, on a level floor."
        )
    gap.set(found.reach_mm)
    if not _creep(robot, found, gap):
        if saw_ball and equator < found.arm_lowered:
            raise SqueezedOut(replace(found, arm_lowered=equator))
        raise CalibrationError(
            "the jaws closed on the ball, but their light barrier does not see it. Clean the barrier, or "
            "use a ball that is not see-through."
        )
    found = replace(
        found,
        arm_lowered=lowered,
        barrier_gap_mm=round(gap.mm + _STEP_MM / 2, 1),
        jaw_mm_per_count=round(found.ball_diameter_mm / counts, 4),
    )
    gap.set(held_mm := grip_gap_mm(found))
    found = replace(found, presence_held=float(steady(robot, robot.gripper.presence, 5)))
    move_jaws(robot, closed=True)
    found = _carry(robot, found)
    _put_down(robot, found, Gap(robot, held_mm))
    return found


def _measure_look(robot: Khepera, found: Calibration, gap: Gap) -> Calibration:
    """Back away until the ball reads as it should when it is lined up."""
    table, gaps_mm, seeming_mm = proximity.gap_table(found), [0.0], [0.0]
    goal_mm = proximity.best_gap_mm(table)
    while seeming_mm[-1] < goal_mm and gap.mm < 36:
        gap.set(gap.mm + 2)
        readings = steady(robot, robot.proximity, 7)
        front_mm = [table[each, proximity.table_index(readings[each])] for each in (FRONT_LEFT, FRONT_RIGHT)]
        gaps_mm.append(gap.mm)
        seeming_mm.append(float(np.minimum(front_mm, goal_mm + 10).mean()))
    if len(gaps_mm) == 2:
        raise CalibrationError(
            "the proximity sensors see no ball. Check that it is against the very centre of the robot's "
            "front, and that it is light and matt."
        )
    ball_gap_mm = float(np.interp(goal_mm, seeming_mm[-2:], gaps_mm[-2:]))
    return replace(found, lined_up_mm=round(goal_mm, 1), ball_gap_mm=round(ball_gap_mm, 1))


def _is_broken(robot: Khepera, found: Calibration) -> bool:
    """The light barrier, before its level with a ball is known."""
    readings = samples(robot, robot.gripper.presence, 5)
    noise = np.median(np.abs(readings - np.median(readings)))
    return bool(abs(np.median(readings) - found.presence_empty) > 5 * noise + 0.1 * found.presence_empty)


def _creep(robot: Khepera, found: Calibration, gap: Gap) -> bool:
    """Bring the fingers round the ball until it breaks the barrier. Whether it did."""
    while gap.mm > max(found.reach_mm - 34, 3):
        gap.set(gap.mm - _STEP_MM)
        if _is_broken(robot, found):
            return True
    return False


def _equator(robot: Khepera, found: Calibration) -> int:
    """The barrier has just met the ball, so it stays broken up to as far above the equator as it is below."""
    pose = found.arm_lowered
    while _is_broken(robot, found) and pose > found.arm_lowered - 30:
        move_arm(robot, pose := pose - 2)
    return (found.arm_lowered + pose + 2) // 2


def _lowest_grip(robot: Khepera, found: Calibration, equator: int) -> tuple[int, float]:
    """The lowest pose that grips the ball at its full width, and the jaws' reading there.

    The ball then has the least way to go to come out over the fingers. Lower still, they would squeeze it
    out.
    """
    widths = []
    for pose in range(equator, found.arm_lowered + 1):
        move_arm(robot, pose)
        widths.append(move_jaws(robot, closed=True) - found.jaws_shut)
        move_jaws(robot, closed=False)
        if abs(widths[-1]) < max(map(abs, widths)) - 1.5:
            move_arm(robot, pose := pose - 2)
            break
    return pose, found.jaws_shut + max(widths, key=abs)


def _carry(robot: Khepera, found: Calibration) -> Calibration:
    """Keep the pose of the empty arm, if it will do with a ball. The robot ends facing the stick."""
    move_arm(robot, lowest := found.arm_lowered - _OFF_FLOOR)
    seen = robot.has_camera and camera.face_stick(robot, found) and camera.sighting(robot, found).contrast
    move_arm(robot, found.arm_carrying)
    if seen and camera.sighting(robot, found).contrast < 0.75 * seen:
        move_arm(robot, lowest)
        found = camera.find_carrying_pose(robot, found, lowest)
    if jaws_mm(found, steady(robot, robot.gripper.jaws)) < 0.8 * found.ball_diameter_mm:
        raise CalibrationError(
            "the ball falls out when it is lifted. Clean the jaws' pads, or use a lighter ball."
        )
    if (steady(robot, robot.proximity, 5) - found.offsets)[:6].max() > 25:
        raise CalibrationError(
            "the arm cannot lift the ball above the camera's line, and below it the ball blinds the "
            "proximity sensors. Check what stops the arm, or use balls of 25 mm."
        )
    return found


def _put_down(robot: Khepera, found: Calibration, gap: Gap) -> None:
    move_arm(robot, found.arm_lowered)
    move_jaws(robot, closed=False)
    gap.set(gap.mm + 12)
    move_arm(robot, found.arm_carrying)
    gap.set(found.ball_gap_mm)
