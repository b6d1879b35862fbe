"""Where the robot is, reckoned from its wheels."""

import math
from typing import NamedTuple

from khepera import units

_SLACK_PULSES = 30  # for a wheel that overshoots its speed, and a reading that was a moment on its way


def within_reach(left_pulses: int, right_pulses: int, top_speed: float, seconds: float) -> bool:
    """Whether wheels no faster than `top_speed`, in pulses per 10 ms, can have gone so far in that time.

    A longer jump of the counters is a wrong digit or, if it lasts, a reboot.
    """
    reach = top_speed * units.PULSES_PER_S_PER_SPEED * seconds + _SLACK_PULSES
    return max(abs(left_pulses), abs(right_pulses)) <= reach


class Pose(NamedTuple):
    """x is the way the robot faced at first, and y is to the left of that."""

    x_mm: float = 0.0
    y_mm: float = 0.0
    heading_deg: float = 0.0  # anticlockwise, and not wrapped, so that it counts whole turns

    def after(self, left_mm: float, right_mm: float, wheel_base_mm: float) -> Pose:
        """The pose at the end of the arc that this travel of the wheels makes."""
        return self.along((left_mm + right_mm) / 2, math.degrees((right_mm - left_mm) / wheel_base_mm))

    def along(self, travel_mm: float, turn_deg: float) -> Pose:
        """The pose at the end of an arc of this length, which turns this far to the left."""
        half_turn = math.radians(turn_deg) / 2
        chord_mm = travel_mm * (math.sin(half_turn) / half_turn if half_turn else 1.0)
        direction = math.radians(self.heading_deg) + half_turn
        return Pose(
            self.x_mm + chord_mm * math.cos(direction),
            self.y_mm + chord_mm * math.sin(direction),
            self.heading_deg + turn_deg,
        )
