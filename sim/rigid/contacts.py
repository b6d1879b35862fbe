"""What MuJoCo's contacts mean: events, whether a ball is held, and whether the stick knocked it out.

This only watches. Nothing here moves anything.
"""

import functools
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from sim.engine import CONTACT_GAP_NS, THINGS
from sim.rigid.model import MM, Scene

NO_BALL = -1
GRIPPED_NS = 200_000_000  # a ball held this long, and clear of the stick, is gripped
STRUCK_NS = 300_000_000  # a ball that leaves this soon after touching the stick left because of it
# A ball has left the jaws when its centre is this many radii from the pads: no friction holds it there.
_OUT_RADII = 0.75

_FINGERS = ("left finger", "right finger")
_PARTS = {"body": "body", "arm": "arm", **dict.fromkeys(_FINGERS, "arm")}


@dataclass(frozen=True)
class _Touching:
    kinds: frozenset[tuple[str, str]]  # a part of the robot, and a thing
    pinched: int  # the ball that touches both fingers
    quiet: bool  # whether nothing but the floor is touched, and a held ball by the fingers


class Contacts:
    """Call `notice` after each of MuJoCo's steps, and `watch` after each of the controller's."""

    def __init__(self, scene: Scene, data: Any) -> None:
        self._scene, self._places, self._turns = scene, data.geom_xpos, data.geom_xmat
        self._data, self._finger = data, scene.kinds.index(_FINGERS[0])
        self._sticks = [geom for geom, kind in enumerate(scene.kinds) if kind == "stick"]
        self._contacts = data.contact
        self._sizes = scene.model.geom_size.tolist()
        self._touching = functools.lru_cache(maxsize=4096)(self._sort)
        self._last_ns: dict[tuple[str, str], int] = {}
        self.events: Counter[tuple[str, str]] = Counter()
        self.knocked_out, self.knocked_at_s = 0, -math.inf
        self._noticed: list[bytes] = []
        self.quiet = False
        self.let_go()

    def let_go(self) -> None:
        """The jaws are told to open, or a hand takes the ball: whatever follows is no knock."""
        self.held, self._gripped = NO_BALL, False
        self._since_ns = 0

    def notice(self) -> None:
        """A hard blow is over in less than a step of the controller."""
        self._noticed.append(self._contacts.geom.tobytes())

    def watch(self, time_ns: int, shut: bool) -> None:
        """`shut` is whether the jaws were last told to shut."""
        touching = self._touching(self._noticed[-1], self.held)
        kinds = touching.kinds
        for geoms in self._noticed[:-1]:
            kinds |= self._touching(geoms, self.held).kinds
        self._noticed.clear()
        self.quiet = touching.quiet
        for kind in sorted(kinds):
            self.events[kind] += time_ns - self._last_ns.get(kind, -CONTACT_GAP_NS) >= CONTACT_GAP_NS
            self._last_ns[kind] = time_ns
        if self.held == NO_BALL:
            if shut and touching.pinched != NO_BALL and self._in_jaws(touching.pinched):
                self.held, self._since_ns = touching.pinched, time_ns
            return
        struck_ns = self._last_ns.get(("held ball", "stick"), -math.inf)
        if self._in_jaws(self.held):
            self._gripped |= time_ns - max(self._since_ns, struck_ns) >= GRIPPED_NS
            return
        if self._gripped and time_ns - struck_ns <= STRUCK_NS:
            self.knocked_out, self.knocked_at_s = self.knocked_out + 1, time_ns / 1e9
        self.let_go()

    def nears_stick(self, gap_mm: float) -> bool:
        """Whether the held ball is within this gap of the stick."""
        model, ball, gap = self._scene.model, self._scene.balls[self.held], gap_mm * MM
        return any(
            mujoco.mj_geomDistance(model, self._data, ball, stick, gap, None) < gap for stick in self._sticks
        )

    def _in_jaws(self, index: int) -> bool:
        """Touch would not tell: a blow parts a ball from the pads for a moment, and one can lie on them."""
        ball, finger = self._scene.balls[index], self._finger
        along, _, up = (
            (self._places[ball] - self._places[finger]).dot(self._turns[finger].reshape(3, 3)).tolist()
        )
        half_length, _, half_height = self._sizes[finger]
        beyond = math.hypot(max(abs(along) - half_length, 0), max(abs(up) - half_height, 0))
        return beyond < _OUT_RADII * self._sizes[ball][0]

    def _sort(self, geoms: bytes, held: int) -> _Touching:
        names, balls = self._scene.kinds, self._scene.balls
        held_geom = None if held == NO_BALL else balls[held]
        pairs = {
            (a, b)
            for pair in np.frombuffer(geoms, np.int32).reshape(-1, 2).tolist()
            for a, b in (pair, pair[::-1])
        }
        kinds = frozenset(
            (part, names[b])
            for a, b in pairs
            if (part := "held ball" if a == held_geom else _PARTS.get(names[a]))
            and names[b] in THINGS
            and b != held_geom
        )
        left, right = (
            {b for a, b in pairs if names[a] == finger and names[b] == "ball"} for finger in _FINGERS
        )
        pinched = min(map(balls.index, left & right), default=NO_BALL)
        return _Touching(kinds, pinched, not kinds and pinched == held)
