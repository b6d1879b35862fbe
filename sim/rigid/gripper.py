"""The gripper's controller: it turns orders into the speeds of its two motors, and reads its two joints."""

import math
from collections import deque

import numpy as np

from sim.body import Body
from sim.geometry import clip
from sim.rigid.model import ARM, LEFT_FINGER, MM, RIGHT_FINGER

_GAIN_PER_S = 50.0  # of both servos, near their goals
_SQUEEZE_M_S = 1.0


class Gripper:
    """It starts open, and raised as far as is usual and safe. Times are in nanoseconds."""

    def __init__(self, body: Body, qpos: np.ndarray) -> None:
        self.body, self._qpos = body, qpos
        self._lowest = math.radians(body.lowest_arm_deg)
        qpos[ARM] = math.radians(body.first_arm_deg)
        qpos[[LEFT_FINGER, RIGHT_FINGER]] = body.jaws_open_mm / 2 * MM
        self._closing, self._grip_mm, self._last_opening_mm = False, 0.0, 0.0
        self.stay(holding=False)

    def stay(self, holding: bool) -> None:
        """Forget the orders that have not yet taken effect, and keep the arm where it is."""
        self._arm_goal = self.arm_value() - self.body.arm_sag * holding
        self._arm_orders: deque[tuple[int, int]] = deque()  # each with the time at which it takes effect
        self._jaw_orders: deque[tuple[int, bool]] = deque()
        self.told_shut = self._closing

    def order_arm(self, position: int, time_ns: int) -> None:
        self._arm_orders.append((self._due_ns(time_ns), position))

    def order_jaws(self, closed: bool, time_ns: int) -> None:
        self._jaw_orders.append((self._due_ns(time_ns), closed))
        self.told_shut = closed

    def arm_value(self) -> float:
        return self.body.arm_value(math.degrees(self._qpos.item(ARM)))

    def opening_mm(self) -> float:
        return max(self._qpos.item(LEFT_FINGER) + self._qpos.item(RIGHT_FINGER), 0.0) / MM

    def arm_speed(self, time_ns: int, holding: bool) -> float:
        """In radians a second, upwards, for the step that ends at this time."""
        body = self.body
        while self._arm_orders and self._arm_orders[0][0] < time_ns:
            self._arm_goal = self._arm_orders.popleft()[1]
        goal = max(math.radians(body.arm_angle_deg(self._arm_goal + body.arm_sag * holding)), self._lowest)
        top = 0.0 if body.arm_jammed else math.radians(body.arm_per_s * body.arm_deg_per_count)
        return clip(_GAIN_PER_S * (goal - self._qpos.item(ARM)), -top, top)

    def jaw_speed(self, time_ns: int, holding: bool) -> float:
        """In metres a second, apart, for the step that ends at this time."""
        body = self.body
        while self._jaw_orders and self._jaw_orders[0][0] < time_ns:
            self._closing = self._jaw_orders.popleft()[1]
        error_mm = (0.0 if self._closing else body.jaws_open_mm) - self.opening_mm()
        if body.jaws_jammed or abs(error_mm) < 0.02:
            return 0.0
        if self._squeezes(holding):
            return -_SQUEEZE_M_S
        return clip(_GAIN_PER_S * error_mm, -body.jaws_mm_s, body.jaws_mm_s) * MM

    def _squeezes(self, holding: bool) -> bool:
        """Whether the jaws are stalled on a ball.

        MuJoCo lifts the pads off a ball that slides. Coming back at the jaws' own slow speed, they would
        press for only a part of the time, and a blow would meet a fraction of the true friction.
        """
        if not holding:
            self._grip_mm = 0.0
            return False
        before_mm, opening_mm = self._last_opening_mm, self.opening_mm()
        self._last_opening_mm = opening_mm
        if abs(opening_mm - before_mm) < 0.01:
            self._grip_mm = opening_mm
        return 0 < self._grip_mm < opening_mm + 0.5

    def _due_ns(self, time_ns: int) -> int:
        return time_ns + round(self.body.arm_dead_time_s * 1e9)
