"""The rigid-body engine: it runs the robot's controllers every 10 ms, and MuJoCo in between."""

import math
from collections import deque
from functools import cached_property

import mujoco
import numpy as np

from khepera import units
from sim import motors
from sim.engine import Engine, Truth
from sim.geometry import clip
from sim.motors import STEP_NS, STEP_S, Wheel
from sim.rigid.contacts import NO_BALL, Contacts
from sim.rigid.model import (
    ARM,
    BALLS,
    HEADING,
    LEFT_FINGER,
    LEFT_WHEEL,
    MM,
    MOTORS,
    RIGHT_FINGER,
    RIGHT_WHEEL,
    WHEEL_RADIUS_MM,
    Scene,
    X,
    Y,
    build,
    lowest_angle_deg,
)
from sim.rigid.placing import Placing, ball_joint
from sim.rigid.sensors import Camera, Infrared, barrier_broken
from sim.rigid.tyres import Tyres

REFRESH_NS = 20_000_000  # of the proximity sensors (KiKS, citing the manual)
_WHITE_LEVEL, _BLACK_LEVEL = 100, 2600  # of the camera's light meter (KiKS)
_SERVO_GAIN_PER_S = 50.0  # of the arm and the jaws, near their goals
_SQUEEZE_M_S = 1.0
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
        self._lowest = math.radians(lowest_angle_deg(body))
        self._qpos[ARM] = math.radians(min(body.arm_angle_deg(units.ARM_RAISED), body.arm_strike_deg - 3))
        self._qpos[[LEFT_FINGER, RIGHT_FINGER]] = body.jaws_open_mm / 2 * MM
        self._told_shut = self._closing = False
        self._grip_mm = self._last_opening_mm = 0.0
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
        self._arm_goal = self._arm_value() - self._sag()
        self._arm_orders: deque[tuple[int, int]] = deque()  # each with the time at which it takes effect
        self._jaw_orders: deque[tuple[int, bool]] = deque()
        self._told_shut = self._closing
        self.set_scan_period(units.SCAN_PERIODS_MS[0])

    @property
    def wheels(self) -> tuple[Wheel, Wheel]:
        return self._wheels

    def proximity(self) -> list[int]:
        if self._refreshed != self._time_ns // REFRESH_NS:
            self._refreshed = self._time_ns // REFRESH_NS
            self._proximity = self._infrared.proximity(self.data, self.body.daylight)
        return self._proximity.copy()

    def ambient(self) -> list[int]:
        return self._infrared.ambient(self.data)

    def set_arm(self, position: int) -> None:
        self._arm_orders.append((self._due_ns(), position))

    def set_jaws(self, closed: bool) -> None:
        self._jaw_orders.append((self._due_ns(), bool(closed)))
        self._told_shut = bool(closed)
        if not closed:
            self._contacts.let_go()

    def arm(self) -> int:
        return round(clip(self._arm_value() + self.body.arm_reading_offset, 0, 255))

    def jaws(self) -> int:
        return min(round(self._opening_mm() / self.body.jaw_mm_per_count), 255)

    def presence(self) -> int:
        broken = barrier_broken(self.scene.model, self.data)
        return self.body.presence_full if broken else self.body.presence_empty

    def resistivity(self) -> int:
        return 255 * (self._opening_mm() < 0.1)

    def image(self) -> list[int]:
        return self._exposed().image.copy()

    def light_level(self) -> int:
        return round(_BLACK_LEVEL + (_WHITE_LEVEL - _BLACK_LEVEL) * self._exposed().light)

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
            arm=self._arm_value(),
            jaw_mm=self._opening_mm(),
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
        arm_speed, jaw_speed = self._arm_speed(), self._jaw_speed()
        self._qvel[MOTORS] = left.speed * left_radians, right.speed * right_radians, arm_speed, jaw_speed
        left_before, right_before = qpos.item(LEFT_WHEEL), qpos.item(RIGHT_WHEEL)

        steps = self._steps(arm_speed, jaw_speed)
        self._tyres.steer()
        self._option.timestep = STEP_S / steps
        mujoco.mj_step(self.scene.model, self.data, steps)

        left.measured = (qpos.item(LEFT_WHEEL) - left_before) / left_radians / STEP_S
        right.measured = (qpos.item(RIGHT_WHEEL) - right_before) / right_radians / STEP_S
        left.count += left.measured * STEP_S
        right.count += right.measured * STEP_S
        self._contacts.watch(self._time_ns, self._told_shut)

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

    def _arm_speed(self) -> float:
        """In radians a second, upwards."""
        body = self.body
        while self._arm_orders and self._arm_orders[0][0] < self._time_ns:
            self._arm_goal = self._arm_orders.popleft()[1]
        goal = max(math.radians(body.arm_angle_deg(self._arm_goal + self._sag())), self._lowest)
        top = 0.0 if body.arm_jammed else math.radians(body.arm_per_s * body.arm_deg_per_count)
        return clip(_SERVO_GAIN_PER_S * (goal - self._qpos.item(ARM)), -top, top)

    def _jaw_speed(self) -> float:
        """In metres a second, apart."""
        body = self.body
        while self._jaw_orders and self._jaw_orders[0][0] < self._time_ns:
            self._closing = self._jaw_orders.popleft()[1]
        error_mm = (0.0 if self._closing else body.jaws_open_mm) - self._opening_mm()
        if body.jaws_jammed or abs(error_mm) < 0.02:
            return 0.0
        if self._squeezes():
            return -_SQUEEZE_M_S
        return clip(_SERVO_GAIN_PER_S * error_mm, -body.jaws_mm_s, body.jaws_mm_s) * MM

    def _squeezes(self) -> bool:
        """Whether the jaws are stalled on a ball.

        MuJoCo lifts the pads off a ball that slides. Coming back at the jaws' own slow speed, they would
        press for only a part of the time, and a blow would meet a fraction of the true friction.
        """
        if self._contacts.held == NO_BALL:
            self._grip_mm = 0.0
            return False
        before_mm, opening_mm = self._last_opening_mm, self._opening_mm()
        self._last_opening_mm = opening_mm
        if abs(opening_mm - before_mm) < 0.01:
            self._grip_mm = opening_mm
        return 0 < self._grip_mm < opening_mm + 0.5

    def _due_ns(self) -> int:
        return self._time_ns + round(self.body.arm_dead_time_s * 1e9)

    def _sag(self) -> float:
        return 0.0 if self._contacts.held == NO_BALL else self.body.arm_sag

    def _arm_value(self) -> float:
        return self.body.arm_value(math.degrees(self._qpos.item(ARM)))

    def _opening_mm(self) -> float:
        return max(self._qpos.item(LEFT_FINGER) + self._qpos.item(RIGHT_FINGER), 0.0) / MM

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
