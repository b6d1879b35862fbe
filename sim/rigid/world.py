"""The rigid-body engine: it runs the robot's controllers every 10 ms, and MuJoCo in between."""

import math
from functools import cached_property
from typing import Any

import mujoco
import numpy as np

from khepera import units
from sim import motors
from sim.engine import Engine, Truth
from sim.geometry import clip
from sim.motors import STEP_NS, STEP_S, Wheel
from sim.optics import REFRESH_NS, light_level
from sim.rigid.contacts import NO_BALL, Contacts
from sim.rigid.gripper import Gripper
from sim.rigid.model import (
    BALLS,
    HEADING,
    LEFT_WHEEL,
    MM,
    MOTORS,
    RIGHT_WHEEL,
    WHEEL_RADIUS_MM,
    Scene,
    X,
    Y,
    build,
)
from sim.rigid.placing import Placing, ball_joint
from sim.rigid.sensors import Camera, Infrared, barrier_broken
from sim.rigid.tyres import Tyres

_FINE_STEPS = 5  # MuJoCo's steps in one of the controller's, while anything is touched
_STRIDE_MM = 1.0  # the farthest that the robot goes in one of MuJoCo's steps
_BLOW_STRIDE_MM = 0.25  # and in a blow with a held ball, whose outcome hangs on it


class RigidWorld(Engine):
    """A robot in an arena, with contacts, friction and forces. It needs the `mujoco` extra."""

    name = "mujoco"

    @cached_property
    def scene(self) -> Scene:
        """MuJoCo's model is `scene.model`, and its state is `data`."""
        return build(self.arena, self.body)

    def restart(self, seed: int, time_ns: int = 0) -> None:
        body, scene = self.body, self.scene
        self._epoch_ns, self._time_ns = time_ns, 0
        self._random, sensing, seeing, placing = np.random.default_rng(seed).spawn(4)
        self.data, self._scanned = mujoco.MjData(scene.model), mujoco.MjData(scene.model)
        self._option, self._qpos, self._qvel = scene.model.opt, self.data.qpos, self.data.qvel
        self._infrared, self._camera = Infrared(scene, self.arena, body, sensing), Camera(scene, body, seeing)
        self._contacts = Contacts(scene, self.data)
        self._placing = Placing(scene, self.arena, body, placing)
        self._tyres = Tyres(scene.model, self.data, body)
        self._slips: list[list[float]] = []
        self._gripper, self._refreshed = Gripper(body, self._qpos), -1
        self.reboot()
        self.scatter()

    def advance(self, time_ns: int) -> None:
        while self._time_ns + STEP_NS <= time_ns - self._epoch_ns:
            self._time_ns += STEP_NS
            self._step()
            if self._time_ns >= self._scanned_ns + self._scan_period_ns:
                self._scan()

    def reboot(self) -> None:
        self._wheels = Wheel(), Wheel()
        self._gripper.stay(self._contacts.held != NO_BALL)
        self.set_scan_period(units.SCAN_PERIODS_MS[0])

    @property
    def wheels(self) -> tuple[Wheel, Wheel]:
        return self._wheels

    def alter(self, **changes: Any) -> None:
        super().alter(**changes)
        self._gripper.body = self.body

    def proximity(self) -> list[int]:
        if self._refreshed != self._time_ns // REFRESH_NS:
            self._refreshed = self._time_ns // REFRESH_NS
            self._proximity = self._infrared.proximity(self.data, self.body.daylight)
        return self._proximity.copy()

    def ambient(self) -> list[int]:
        return self._infrared.ambient(self.data)

    def set_arm(self, position: int) -> None:
        self._gripper.order_arm(position, self._time_ns)

    def set_jaws(self, closed: bool) -> None:
        self._gripper.order_jaws(bool(closed), self._time_ns)
        if not closed:
            self._contacts.let_go()

    def arm(self) -> int:
        return round(clip(self._gripper.arm_value() + self.body.arm_reading_offset, 0, 255))

    def jaws(self) -> int:
        return min(round(self._gripper.opening_mm() / self.body.jaw_mm_per_count), 255)

    def presence(self) -> int:
        broken = barrier_broken(self.scene.model, self.data)
        return self.body.presence_full if broken else self.body.presence_empty

    def resistivity(self) -> int:
        return 255 * (self._gripper.opening_mm() < 0.1)

    def image(self) -> list[int]:
        return self._exposed().image.copy()

    def light_level(self) -> int:
        return light_level(self._exposed().light)

    def set_scan_period(self, period_ms: int) -> None:
        self._scan_period_ns = period_ms * 1_000_000

    def scatter(self, band_mm: float = math.inf) -> None:
        self._move(self._placing.scattered(self._qpos, band_mm))
        self._contacts.let_go()

    def place_robot(self, x_mm: float, y_mm: float, heading_deg: float = 0.0) -> None:
        if not math.isfinite(heading_deg):
            raise ValueError(f"the robot cannot have a heading of {heading_deg}")
        held = self._contacts.held
        self._move(self._placing.with_robot(self._qpos, held, x_mm, y_mm, math.radians(heading_deg)))

    def place_ball(self, index: int, x_mm: float, y_mm: float) -> None:
        if not 0 <= index < self.arena.balls:
            raise ValueError(f"there is no ball {index}: the arena has {self.arena.balls}, counted from 0")
        self._move(self._placing.with_ball(self._qpos, index, x_mm, y_mm))
        if index == self._contacts.held:
            self._contacts.let_go()

    def truth(self) -> Truth:
        qpos, contacts = self._qpos.tolist(), self._contacts
        left, right = (wheel.measured * self.body.mm_per_pulse for wheel in self._wheels)
        balls = [qpos[ball_joint(index)] for index in range(self.arena.balls)]
        return Truth(
            time_s=self._time_ns / 1e9,
            x_mm=qpos[X] / MM,
            y_mm=qpos[Y] / MM,
            heading_deg=math.degrees(qpos[HEADING]),
            left_mm_s=left,
            right_mm_s=right,
            arm=self._gripper.arm_value(),
            jaw_mm=self._gripper.opening_mm(),
            balls=[(x / MM, y / MM) for x, y, _ in balls],
            held=contacts.held,
            knocked_out=contacts.knocked_out,
            knocked_at_s=contacts.knocked_at_s,
            contacts=contacts.events.copy(),
        )

    def _step(self) -> None:
        body, (left, right), qpos = self.body, self._wheels, self._qpos
        motors.run_motor(left, body.motor_lag_s)
        motors.run_motor(right, body.motor_lag_s)
        left_radians, right_radians = self._radians_per_pulse()
        gripper, holding = self._gripper, self._contacts.held != NO_BALL
        arm_speed, jaw_speed = (
            gripper.arm_speed(self._time_ns, holding),
            gripper.jaw_speed(self._time_ns, holding),
        )
        self._qvel[MOTORS] = left.speed * left_radians, right.speed * right_radians, arm_speed, jaw_speed
        left_before, right_before = qpos.item(LEFT_WHEEL), qpos.item(RIGHT_WHEEL)

        steps = self._steps(arm_speed, jaw_speed)
        self._tyres.steer()
        self._option.timestep = STEP_S / steps
        for _ in range(steps):
            mujoco.mj_step(self.scene.model, self.data)
            self._contacts.notice()

        left.measured = (qpos.item(LEFT_WHEEL) - left_before) / left_radians / STEP_S
        right.measured = (qpos.item(RIGHT_WHEEL) - right_before) / right_radians / STEP_S
        left.count += left.measured * STEP_S
        right.count += right.measured * STEP_S
        self._contacts.watch(self._time_ns, gripper.told_shut)

    def _steps(self, arm_speed: float, jaw_speed: float) -> int:
        """How many steps MuJoCo takes in this one of the controller's: few, until something is touched."""
        (left, right), contacts = self._wheels, self._contacts
        travel_mm = max(abs(left.speed), abs(right.speed)) * self.body.mm_per_pulse * STEP_S
        if contacts.held == NO_BALL:
            calm, stride_mm = contacts.quiet and not jaw_speed, _STRIDE_MM
        else:
            calm = contacts.quiet and not contacts.nears_stick(2 * travel_mm)
            stride_mm = _STRIDE_MM if calm else _BLOW_STRIDE_MM
        return max(1 + int(travel_mm / stride_mm), 1 if calm and abs(arm_speed) < 0.1 else _FINE_STEPS)

    def _radians_per_pulse(self) -> list[float]:
        """Of each wheel, for one step. The tyres are uneven, so it wavers."""
        if not self._slips:
            body = self.body
            means = 1 - body.wheel_mismatch, 1 + body.wheel_mismatch
            shares = self._random.normal(means, body.slip, (500, 2))
            self._slips = (shares * body.mm_per_pulse / WHEEL_RADIUS_MM).tolist()
        return self._slips.pop()

    def _move(self, qpos: np.ndarray) -> None:
        """Whatever is moved is put down at rest."""
        for index in range(self.arena.balls):
            if (qpos[ball_joint(index)] != self._qpos[ball_joint(index)]).any():
                self._qvel[BALLS + 6 * index : BALLS + 6 * index + 6] = 0
        if (qpos[: HEADING + 1] != self._qpos[: HEADING + 1]).any():
            self._qvel[: HEADING + 1] = 0
        self._qpos[:] = qpos
        mujoco.mj_forward(self.scene.model, self.data)
        self._refreshed = -1
        self._scan()

    def _scan(self) -> None:
        """The picture is made only if somebody reads it."""
        self._scanned_ns, self._unexposed = self._time_ns, self._qpos.copy()

    def _exposed(self) -> Camera:
        if self._unexposed is not None:
            self._scanned.qpos, self._unexposed = self._unexposed, None
            mujoco.mj_kinematics(self.scene.model, self._scanned)
            self._camera.expose(self._scanned, self._scanned_ns // STEP_NS)
        return self._camera
