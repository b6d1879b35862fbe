"""Coulomb friction between the tyres and the floor.

It is dry friction on the speeds at which they skid, and no contact. MuJoCo lifts a sliding contact off its
surface, so a blocked robot with spinning wheels would hop.
"""

import math
from typing import Any

import numpy as np

from sim.body import Body
from sim.motors import STEP_S
from sim.rigid.model import HEADING

_SIDEWAYS = 2  # the tendon's index, after those of the left and the right tyre
_CREEP_M_S = 0.005  # a skid much slower than this leaves a tyre all of its sideways grip


class Tyres:
    """Call `steer` before every step of the controller."""

    def __init__(self, model: Any, data: Any, body: Body) -> None:
        self._qpos, self._qvel, self._skids = data.qpos, data.qvel, data.ten_velocity[:3]
        self._weights, self._forces = model.wrap_prm, model.tendon_frictionloss
        self._force_n = body.tyre_force_n
        self._of_x_and_y = np.add.outer(model.tendon_adr[:3], (0, 1)).ravel()

    def steer(self) -> None:
        """Turn the directions of friction with the chassis. A spinning tyre has little left for sideways."""
        heading = self._qpos.item(HEADING) + self._qvel.item(HEADING) * STEP_S / 2
        cos, sin = math.cos(heading), math.sin(heading)
        self._weights[self._of_x_and_y] = cos, sin, cos, sin, -sin, cos
        left, right, sideways = self._skids.tolist()
        sideways = math.hypot(sideways, _CREEP_M_S)
        shares = sideways / math.hypot(sideways, left) + sideways / math.hypot(sideways, right)
        self._forces[_SIDEWAYS] = shares * self._force_n
