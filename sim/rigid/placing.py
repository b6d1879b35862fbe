"""The operator's hand: finds where things fit, in a spare copy of the scene, and never half does a job."""

import math

import mujoco
import numpy as np

from sim.arena import Arena
from sim.body import Body
from sim.placement import floor_of
from sim.rigid.contacts import NO_BALL
from sim.rigid.model import ARM, BALLS, HEADING, MM, Scene, X, Y

_TRIES = 100
_OVERLAP_M = 1e-6
_NOT_IN_THE_WAY = ("floor", "turret")


def ball_joint(index: int) -> slice:
    """Where in `qpos` a ball's position is."""
    return slice(BALLS + 7 * index, BALLS + 7 * index + 3)


class Placing:
    """Each method takes the joints' positions, and gives new ones or raises `ValueError`."""

    def __init__(self, scene: Scene, arena: Arena, body: Body, random: np.random.Generator) -> None:
        self._scene, self._arena, self._body, self._random = scene, arena, body, random
        self._data = mujoco.MjData(scene.model)
        self._robot = {i for i, kind in enumerate(scene.kinds) if kind in ("body", "arm") or "finger" in kind}

    def scattered(self, qpos: np.ndarray, band_mm: float) -> np.ndarray:
        body, self._data.qpos = self._body, qpos
        reach_mm = body.reach_mm(body.arm_value(math.degrees(qpos[ARM])))
        (x_mm, y_mm, heading_deg), balls = floor_of(self._arena).layout(self._random, band_mm, reach_mm)
        self._data.qpos[[X, Y, HEADING]] = x_mm * MM, y_mm * MM, math.radians(heading_deg)
        for index, ball in enumerate(balls):
            self._put(index, *ball)
        return self._data.qpos

    def with_robot(self, qpos: np.ndarray, held: int, x_mm: float, y_mm: float, heading: float) -> np.ndarray:
        moved, self._data.qpos = set(self._robot), qpos
        if not self._arena.holds(x_mm, y_mm):
            raise ValueError(f"the robot does not fit at ({x_mm:g}, {y_mm:g}) mm")
        if held != NO_BALL:
            ball = self._data.qpos[ball_joint(held)]
            offset = complex(*(ball[:2] - qpos[:2])) * np.exp(1j * (heading - qpos[HEADING]))
            ball[:2] = x_mm * MM + offset.real, y_mm * MM + offset.imag
            moved.add(self._scene.balls[held])
        self._data.qpos[[X, Y, HEADING]] = x_mm * MM, y_mm * MM, heading
        self._make_way(moved, f"the robot does not fit at ({x_mm:g}, {y_mm:g}) mm")
        return self._data.qpos

    def with_ball(self, qpos: np.ndarray, index: int, x_mm: float, y_mm: float) -> np.ndarray:
        refusal, self._data.qpos = f"ball {index} does not fit at ({x_mm:g}, {y_mm:g}) mm", qpos
        if not self._arena.holds(x_mm, y_mm):
            raise ValueError(refusal)
        self._put(index, x_mm, y_mm)
        self._make_way({self._scene.balls[index]}, refusal)
        return self._data.qpos

    def _make_way(self, moved: set[int], refusal: str) -> None:
        in_the_way = self._overlapping(moved)
        if in_the_way - set(self._scene.balls):
            raise ValueError(refusal)
        for index in sorted(map(self._scene.balls.index, in_the_way)):
            if not self._drop_ball(index):
                raise ValueError(f"ball {index} is in the way, and there is no room for it elsewhere")

    def _drop_ball(self, index: int) -> bool:
        for _ in range(_TRIES):
            self._put(index, *floor_of(self._arena).layout(self._random).balls[index])
            if not self._overlapping({self._scene.balls[index]}):
                return True
        return False

    def _put(self, index: int, x_mm: float, y_mm: float) -> None:
        self._data.qpos[ball_joint(index)] = x_mm * MM, y_mm * MM, self._arena.ball_diameter_mm / 2 * MM

    def _overlapping(self, moved: set[int]) -> set[int]:
        """The other geoms that these cut into."""
        model, data = self._scene.model, self._data
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        pairs = map(set, data.contact.geom[data.contact.dist < -_OVERLAP_M].tolist())
        others = {geom for pair in pairs if pair & moved for geom in pair - moved}
        return {geom for geom in others if self._scene.kinds[geom] not in _NOT_IN_THE_WAY}
