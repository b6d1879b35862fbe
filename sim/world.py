"""A robot in an arena, with the controls and readings of the real one, in the protocol's units."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from khepera import units
from khepera_jit import Compiled, compiled, fields_of, record_of, restorer
from sim.engine import Engine, Truth
from sim.motors import Wheel
from sim.optics import light_level
from sim.placement import floor_of
from sim.planar import ambient, arm, camera, contacts, gripper, infrared, motion
from sim.planar.state import EVENTS, NOTHING, State, draw_luck, initial_state


def _kernel[R](function: Callable[..., R]) -> Compiled[R]:
    return compiled(function, boundscheck=False, records=1)


# The compiled loop calls these too, so both ways of running a task get the same numbers.
advance = _kernel(motion.advance)
put_robot = _kernel(motion.put_robot)
robot_gap = _kernel(contacts.robot_gap)
ball_gap = _kernel(contacts.ball_gap)
read_proximity = _kernel(infrared.read_proximity)
measure_ambient = _kernel(ambient.measure_ambient)
read_image = _kernel(camera.read_image)
presence_reading = _kernel(gripper.presence_reading)


class World(Engine):
    """The fast engine, in the plane. See `Engine` for what each method does."""

    name = "planar"
    _blank_body: object = None  # that `record` was built for

    def restart(self, seed: int, time_ns: int = 0) -> None:
        """Begin afresh, with the world's own time counted from `time_ns`."""
        self._epoch_ns, self._random = time_ns, np.random.default_rng([seed, 1])
        if self._blank_body is not self.body:  # building it takes longer than a trial, each of which restarts
            blank = initial_state(self.arena, self.body)
            arm.pose_arm(blank, blank.gripper.arm)
            self.record, self._floor = record_of(blank), floor_of(self.arena)
            self._make_blank, self._blank_body = restorer(self.record), self.body
            self.state: State = fields_of(self.record)
        self._make_blank()
        draw_luck(self.state, self._random)
        self.scatter()

    def advance(self, time_ns: int) -> None:
        advance(self.record, time_ns - self._epoch_ns)

    def reboot(self) -> None:
        """The motors stop, and counters and settings are lost. The gripper stays where it is."""
        self.record["left"] = self.record["right"] = record_of(Wheel())
        grip = self.state.gripper
        grip.arm_goal = grip.told_arm = grip.arm - self.body.arm_sag * (grip.held != NOTHING)
        grip.obeyed, grip.told_shut = grip.given, grip.closing
        self.set_scan_period(units.SCAN_PERIODS_MS[0])

    @property
    def wheels(self) -> tuple[Wheel, Wheel]:
        return self.state.left, self.state.right

    def alter(self, **changes: Any) -> None:
        super().alter(**changes)
        self.record["body"] = record_of(self.body)

    # Sensors and turrets

    def proximity(self) -> list[int]:
        read_proximity(self.record)
        return self.state.proximity.readings.tolist()

    def ambient(self) -> list[int]:
        measure_ambient(self.record)
        return self.state.proximity.ambient.tolist()

    def set_arm(self, position: int) -> None:
        gripper.order_gripper(self.state, position, self.state.gripper.told_shut)

    def set_jaws(self, closed: bool) -> None:
        gripper.order_gripper(self.state, self.state.gripper.told_arm, bool(closed))

    def arm(self) -> int:
        return gripper.arm_reading(self.state)

    def jaws(self) -> int:
        return gripper.jaw_reading(self.state)

    def presence(self) -> int:
        return presence_reading(self.record)

    def resistivity(self) -> int:
        """Nothing in the arena conducts, so there is a reading only when the jaws touch each other."""
        return 255 * (self.state.gripper.opening == 0)

    def image(self) -> list[int]:
        read_image(self.record)
        return self.state.camera.image.tolist()

    def light_level(self) -> int:
        read_image(self.record)
        return light_level(self.state.camera.light)

    def set_scan_period(self, period_ms: int) -> None:
        self.state.camera.period_ns = period_ms * 1_000_000

    # The truth

    def scatter(self, band_mm: float = math.inf) -> None:
        """Put the robot at a start, and the balls within its reach and within `band_mm` of a wall."""
        state = self.state
        reach_mm = self.body.reach_mm(state.gripper.arm)
        (x_mm, y_mm, heading_deg), places = self._floor.layout(self._random, band_mm, reach_mm)
        put_robot(self.record, float(x_mm), float(y_mm), math.radians(heading_deg))
        state.gripper.held, state.rolling = NOTHING, 0.0
        for ball, place in zip(state.discs, places, strict=False):
            ball.x, ball.y, ball.vx, ball.vy = *place, 0.0, 0.0

    def place_robot(self, x_mm: float, y_mm: float, heading_deg: float = 0.0) -> None:
        """Balls that are in the way are moved elsewhere."""
        if not math.isfinite(heading_deg):
            raise ValueError(f"the robot cannot have a heading of {heading_deg}")
        with self._undone_if_refused():
            put_robot(self.record, float(x_mm), float(y_mm), math.radians(heading_deg))
            while robot_gap(self.record) < 0 and 0 <= self.state.contact.thing < self.arena.balls:
                self._move_aside(self.state.contact.thing)
            fits = robot_gap(self.record) >= 0 and not contacts.arm_behind_wall(self.state)
            if not (self.arena.holds(x_mm, y_mm) and fits):
                raise ValueError(f"the robot does not fit at ({x_mm:g}, {y_mm:g}) mm")

    def place_ball(self, index: int, x_mm: float, y_mm: float) -> None:
        if not 0 <= index < self.arena.balls:
            raise ValueError(f"there is no ball {index}: the arena has {self.arena.balls}, counted from 0")
        with self._undone_if_refused():
            while not self._put(index, x_mm, y_mm):
                thing = self.state.contact.thing
                if not (self.arena.holds(x_mm, y_mm) and 0 <= thing < self.arena.balls):
                    raise ValueError(f"ball {index} does not fit at ({x_mm:g}, {y_mm:g}) mm")
                self._move_aside(thing)

    def truth(self) -> Truth:
        state, grip = self.state, self.state.gripper
        balls = [(ball.x, ball.y) for ball in state.discs[: self.arena.balls]]
        if grip.held != NOTHING:
            balls[grip.held] = arm.held_ball_place(state)
        mm_per_pulse, events = self.body.mm_per_pulse, state.events.tolist()
        pose = state.pose.x, state.pose.y, math.degrees(state.pose.heading)
        return Truth(
            state.time_ns / 1e9,
            *pose,
            state.left.measured * mm_per_pulse,
            state.right.measured * mm_per_pulse,
            grip.arm,
            grip.opening,
            balls,
            grip.held,
            grip.knocked_out,
            grip.knocked_ns / 1e9 if grip.knocked_out else -math.inf,
            Counter({EVENTS[kind]: count for kind, count in enumerate(events) if count} or None),
        )

    @contextmanager
    def _undone_if_refused(self) -> Iterator[None]:
        undo = restorer(self.record)
        try:
            yield
        except ValueError:
            undo()
            raise

    def _put(self, index: int, x_mm: float, y_mm: float) -> bool:
        if not (
            ball_gap(self.record, index, float(x_mm), float(y_mm), True) >= 0 and self.arena.holds(x_mm, y_mm)
        ):
            return False
        ball = self.state.discs[index]
        ball.x, ball.y, ball.vx, ball.vy, self.state.room = x_mm, y_mm, 0, 0, 0
        if self.state.gripper.held == index:
            self.state.gripper.held, self.state.proximity.shadowed = NOTHING, False
        return True

    def _move_aside(self, index: int) -> None:
        places = (self._floor.layout(self._random).balls[index] for _ in range(200))
        if not any(self._put(index, *place) for place in places):
            raise ValueError(f"ball {index} is in the way, and there is no room for it elsewhere")
