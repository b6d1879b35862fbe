"""Driving along a wall. Loose balls come to rest by the walls, and most of all in the corners.

The gap is such that a robot which meets the next wall stands on the corner's diagonal, at grasping distance
from any ball there. From any other side the fingers do not fit.
"""

from dataclasses import dataclass

from khepera.control.tether import squared_deg
from khepera.tick import LEFT, LEFT_DIAGONAL, RIGHT, RIGHT_DIAGONAL, Command, Senses, drive
from macros.parts import closing_rate, limited

_GAP_MM = 31.0
_LOST_MM = 200.0
_CROSSINGS = 5  # after a whole round of empty corners
_WEAVE_DEG = 10.0  # the most that the robot heads towards or away from the wall


@dataclass
class Course:
    side: float = 0  # 1 with the wall on the left, -1 on the right, and 0 with none
    heading_deg: float = 0  # along the wall
    corners: int = 0  # that have been found empty
    crossings: int = 0  # of the arena that are due before the next wall is followed
    unseen_mm: float = 0  # since the wall was last beside it


def take_up(course: Course, senses: Senses, side: float) -> None:
    """The robot faces a wall squarely. Follow it, unless it is time to try the middle of the arena."""
    if course.crossings > 0:
        course.crossings -= 1
    else:
        course.side, course.heading_deg = side, squared_deg(senses.tether, senses.heading_deg) - 90 * side


def turn_corner(course: Course) -> None:
    """It was empty."""
    course.heading_deg, course.corners = course.heading_deg - 90 * course.side, course.corners + 1
    if course.corners % 4 == 0:
        course.side, course.crossings = 0.0, _CROSSINGS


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
    course.unseen_mm = (
        course.unseen_mm + senses.turned_mm if beside_mm(course, senses) > senses.sight_mm else 0.0
    )
    if course.unseen_mm > _LOST_MM:
        course.side = course.unseen_mm = 0.0
    return drive(speed_mm_s, closing_rate(senses) * (course.heading_deg + lean_deg - senses.heading_deg))
