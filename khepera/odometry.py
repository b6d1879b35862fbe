"""Where the robot is, reckoned from its wheels."""

import math
from typing import NamedTuple


class Pose(NamedTuple):
    """x is the way the robot faced at first, y is to the left of that."""

    x_mm: float = 0.0
    y_mm: float = 0.0
    heading_deg: float = 0.0  # anticlockwise, and not wrapped: it is also the twist in the tether

    def after(self, left_mm: float, right_mm: float, wheel_base_mm: float) -> "Pose":
        """The pose at the end of the arc that this travel of the wheels makes."""
        half_turn = (right_mm - left_mm) / wheel_base_mm / 2
        chord_mm = (left_mm + right_mm) / 2 * (math.sin(half_turn) / half_turn if half_turn else 1)
        direction = math.radians(self.heading_deg) + half_turn
        return Pose(
            self.x_mm + chord_mm * math.cos(direction),
            self.y_mm + chord_mm * math.sin(direction),
            self.heading_deg + math.degrees(2 * half_turn),
        )
