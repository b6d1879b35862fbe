"""Driving along a wall. Loose balls come to rest by the walls, and most of all in the corners.

The gap is such that a robot which meets the next wall stands on the corner's diagonal, at grasping distance from
any ball there. From any other side the fingers do not fit.
"""

from dataclasses import dataclass

from khepera.tick import LEFT, LEFT_DIAGONAL, RIGHT, RIGHT_DIAGONAL, Command, Senses, drive
from macros.parts import closing_rate, limited

_GAP_MM = 31.0
_WEAVE_DEG = 10.0  # the most that the robot heads towards or away from the wall


@dataclass
class Course:
    side: float = 0  # 1 with the wall on the left, -1 on the right, and 0 with none
    heading_deg: float = 0  # along the wall
    corners: int = 0  # that have been found empty


def following_gap_mm(senses: Senses) -> float:
    return min(max(_GAP_MM, senses.calibration.lined_up_mm), senses.sight_mm - 2)


def beside_mm(course: Course, senses: Senses) -> float:
    return senses.gaps_mm[LEFT if course.side > 0 else RIGHT]


def diagonal_mm(course: Course, senses: Senses) -> float:
    """On the wall's side."""
    return senses.gaps_mm[LEFT_DIAGONAL if course.side > 0 else RIGHT_DIAGONAL]


def follow(course: Course, senses: Senses, speed_mm_s: float) -> Command:
    """Hold the heading by the wheels, and lean on it by the gap: some robots can only just see the wall."""
    lean_deg = course.side * limited(1.5 * (beside_mm(course, senses) - following_gap_mm(senses)), _WEAVE_DEG)
    course.heading_deg += lean_deg * senses.turned_mm / 150  # a lasting lean means that the heading is out
    return drive(speed_mm_s, closing_rate(senses) * (course.heading_deg + lean_deg - senses.heading_deg))
