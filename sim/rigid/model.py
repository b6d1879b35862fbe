"""An arena and a robot as a MuJoCo model, in metres and kilograms.

The chassis slides and turns but never tilts; `tyres` holds it to the floor. Each motor is a flywheel, whose
speed the controller sets, and a friction clutch that slips at the motor's force. The constraint solver then
finds what stalls and what spins, which stays stable at steps too long for a stiff servo.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from sim.arena import Arena, Obstacle, Wall
from sim.body import (
    ARM_THICKNESS_MM,
    ARM_WIDTH_MM,
    CROSSBAR_MM,
    FINGER_THICKNESS_MM,
    GRAVITY_M_S2,
    PIVOT_FORWARD_MM,
    PIVOT_HEIGHT_MM,
    SIDE_BAR_MM,
    Body,
)

MM = 1e-3
WHEEL_RADIUS_MM = 7.5  # Webots
FLOOR_BRIGHTNESS = 0.8

# The joints, in the order of both `qpos` and `qvel`. Those of the balls follow.
X, Y, HEADING, ARM, LEFT_FINGER, RIGHT_FINGER, LEFT_WHEEL, RIGHT_WHEEL = range(8)
MOTORS = slice(8, 12)  # the flywheels of the left wheel, the right wheel, the arm and the jaws
BALLS = 12

SCENE, GRIPPER, FLOOR, UNSEEN = range(4)  # groups of geoms, by which rays choose what they can meet

_ON_FLOOR, _FIXED, _BALL, _FENCE = 1, 2, 4, 8  # collision bits
_ARM_G, _FINGER_G = 12.0, 4.0
_GEARS_G = 20.0  # a motor and its gears, as a mass at a tyre or a finger
_INNER_WALL_MM, _OUTER_WALL_MM = 2.0, 40.0
_PAD_RADIUS_MM = 1.5  # of the patch where a finger meets a ball, which resists twisting
_HOLLOW = 2 / 3  # a ball's moment of inertia, over its mass and the square of its radius
# Nearly rigid contacts. MuJoCo lengthens the time constant to twice the step.
_SOLREF, _SOLIMP = (0.004, 1.0), (0.99, 0.999, 0.0002, 0.5, 2.0)
_RIGID = (0.9999, 0.9999, 0.001, 0.5, 2.0)

_Geom, _Joint = mujoco.mjtGeom, mujoco.mjtJoint


@dataclass(frozen=True)
class Scene:
    """A compiled model, and for each of its geoms what it is and how bright."""

    model: Any
    kinds: list[str]
    brightness: np.ndarray
    balls: list[int]  # their geoms


def build(arena: Arena, body: Body) -> Scene:
    """The robot stands at the origin, and so do the balls, until they are placed."""
    builder = _Builder(body)
    builder.add_arena(arena)
    builder.add_robot()
    for _ in range(arena.balls):
        builder.add_ball(arena.ball_diameter_mm / 2)
    model = builder.spec.compile()
    kinds = [model.geom(index).name.partition("#")[0] for index in range(model.ngeom)]
    balls = [index for index, kind in enumerate(kinds) if kind == "ball"]
    return Scene(model, kinds, model.geom_rgba[:, 0].astype(float), balls)


def _metres(*lengths_mm: float) -> list[float]:
    return [length * MM for length in lengths_mm]


class _Builder:
    """Takes millimetres and grams."""

    def __init__(self, body: Body) -> None:
        self.body, self.spec = body, mujoco.MjSpec()
        self.spec.compiler.degree = False
        option = self.spec.option
        option.cone, option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 20
        option.gravity = 0, 0, -GRAVITY_M_S2
        option.enableflags |= mujoco.mjtEnableBit.mjENBL_SLEEP
        option.sleep_tolerance = 1e-3
        option.tolerance = 1e-11  # so light a robot has tiny costs: by default the solver stops far too soon

    def add_arena(self, arena: Arena) -> None:
        body, world = self.body, self.spec.worldbody
        radius_mm = arena.ball_diameter_mm / 2
        rolling_mm = body.ball_deceleration_mm_s2 * MM / GRAVITY_M_S2 * (1 + _HOLLOW) * radius_mm
        floor = self._geom(world, "floor", _Geom.mjGEOM_PLANE, (0, 0, 1), (0, 0, 0), FLOOR, FLOOR_BRIGHTNESS)
        floor.contype, floor.priority, floor.condim = _ON_FLOOR, 2, 6
        floor.friction = body.floor_friction, 2 * rolling_mm * MM, rolling_mm * MM
        for index, wall in enumerate(arena.all_walls):
            self._add_wall(wall, arena, outer=index < 4)
        for post in arena.posts:
            self._add_post(post, "stick" if post is arena.stick else "obstacle")

    def add_robot(self) -> None:
        body = self.body
        radius_mm = body.infrared.radius_mm
        chassis = self.spec.worldbody.add_body(name="chassis", sleep=mujoco.mjtSleepPolicy.mjSLEEP_NEVER)
        chassis.add_joint(name="x", type=_Joint.mjJNT_SLIDE, axis=(1, 0, 0))
        chassis.add_joint(name="y", type=_Joint.mjJNT_SLIDE, axis=(0, 1, 0))
        chassis.add_joint(name="heading", axis=(0, 0, 1))
        # A capsule, whose contacts have closed forms. Only its straight side is at the height of a ball.
        shell = self._part(chassis, "body", _Geom.mjGEOM_CAPSULE, (radius_mm, 7, 0), (0, 0, 16), UNSEEN)
        shell.mass = (body.moving_mass_g - _ARM_G - 2 * _FINGER_G) * 1e-3
        self._add_wheels()
        turret, crossbar = self._add_turret(chassis), self._add_arm(chassis)
        self.spec.add_pair(geomname1=turret.name, geomname2=crossbar.name, solref=_SOLREF, solimp=_SOLIMP)
        wheel_n_m = body.motor_force_n * WHEEL_RADIUS_MM * MM
        self._add_motor(["left wheel"], wheel_n_m)
        self._add_motor(["right wheel"], wheel_n_m)
        self._add_motor(["arm"], body.arm_torque_n_mm * MM)
        self._add_motor(["left finger", "right finger"], body.finger_force_n)

    def add_ball(self, radius_mm: float) -> None:
        mass = self.body.ball_mass_g * 1e-3
        inertia = [_HOLLOW * mass * (radius_mm * MM) ** 2] * 3
        ball = self.spec.worldbody.add_body(explicitinertial=True, mass=mass, ipos=(0, 0, 0), inertia=inertia)
        ball.add_freejoint()
        geom = self._geom(ball, "ball", _Geom.mjGEOM_SPHERE, (radius_mm, 0, 0), (0, 0, 0), SCENE)
        geom.contype, geom.conaffinity = _BALL, _ON_FLOOR | _FIXED | _BALL | _FENCE

    def _add_wall(self, wall: Wall, arena: Arena, outer: bool) -> None:
        """An outer wall is thick outwards, and hides a fence of no end in height that keeps the balls in."""
        start, end = np.array([wall.x1_mm, wall.y1_mm]), np.array([wall.x2_mm, wall.y2_mm])
        length, half_height = math.dist(start, end), arena.wall_height_mm / 2
        along, middle = (end - start) / length, (start + end) / 2
        inwards = np.array([-along[1], along[0]])
        half = (_OUTER_WALL_MM if outer else _INNER_WALL_MM) / 2
        size = length / 2 + 2 * half * outer, half, half_height
        place = *(middle - inwards * half * outer), half_height
        box = self._fixture("wall", _Geom.mjGEOM_BOX, size, place, arena.wall_brightness)
        heading = math.atan2(along[1], along[0])
        box.quat = math.cos(heading / 2), 0, 0, math.sin(heading / 2)
        if outer:
            fence = self._fixture("wall", _Geom.mjGEOM_PLANE, (0, 0, 1), (*(middle - inwards * half), 0), 0)
            fence.contype, fence.group, fence.quat = _FENCE, UNSEEN, (1, -inwards[1], inwards[0], 0)

    def _add_post(self, post: Obstacle, kind: str) -> None:
        size, place = (
            (post.diameter_mm / 2, post.height_mm / 2, 0),
            (post.x_mm, post.y_mm, post.height_mm / 2),
        )
        self._fixture(kind, _Geom.mjGEOM_CYLINDER, size, place, post.brightness)

    def _add_wheels(self) -> None:
        """The first three tendons measure how the tyres skid: the left, the right, and both sideways."""
        radius, grip_n = WHEEL_RADIUS_MM * MM, self.body.tyre_force_n
        for name, side in ("left wheel", 1), ("right wheel", -1):
            self._add_rotor(name, _GEARS_G * 1e-3 * radius**2)
            self._add_friction(
                {"x": 1, "y": 1, "heading": -side * self.body.wheel_base_mm / 2 * MM, name: -radius}, grip_n
            )
        self._add_friction({"x": 1, "y": 1}, 2 * grip_n)

    def _add_turret(self, chassis: Any) -> Any:
        """No source gives its shape, so it is a block whose face the crossbar meets at `arm_strike_deg`."""
        length, strike = self.body.arm_length_mm, math.radians(self.body.arm_strike_deg)
        ahead = min((length - CROSSBAR_MM) * math.cos(strike), length * math.cos(strike))
        face = PIVOT_FORWARD_MM + ahead - ARM_THICKNESS_MM / 2 * math.sin(strike)
        size, place = (5, 15, length / 2), (face - 5, 0, PIVOT_HEIGHT_MM + CROSSBAR_MM + length / 2)
        turret = self._geom(chassis, "turret", _Geom.mjGEOM_BOX, size, place, UNSEEN)
        turret.mass = 0
        return turret

    def _add_arm(self, chassis: Any) -> Any:
        body, length, half = self.body, self.body.arm_length_mm, ARM_THICKNESS_MM / 2
        arm = chassis.add_body(pos=_metres(PIVOT_FORWARD_MM, 0, PIVOT_HEIGHT_MM))
        limits = math.radians(body.lowest_arm_deg), math.pi
        self._limit(arm.add_joint(name="arm", axis=(0, -1, 0), armature=2e-5), limits)
        for side in 1, -1:
            place = length / 2, side * (ARM_WIDTH_MM - SIDE_BAR_MM) / 2, 0
            self._bar(arm, "arm", (length / 2, SIDE_BAR_MM / 2, half), place, _ARM_G / 4)
        size, place = (CROSSBAR_MM / 2, ARM_WIDTH_MM / 2, half), (length - CROSSBAR_MM / 2, 0, 0)
        crossbar = self._bar(arm, "arm", size, place, _ARM_G / 2)
        for name, side in ("left finger", 1), ("right finger", -1):
            self._add_finger(arm, name, side)
        rack = self.spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1="left finger", name2="right finger")
        rack.data[:5], rack.solref, rack.solimp = (0, 1, 0, 0, 0), _SOLREF, _RIGID
        return crossbar

    def _add_finger(self, arm: Any, name: str, side: int) -> None:
        body, half_length = self.body, self.body.finger_length_mm / 2
        finger = arm.add_body(pos=_metres(body.arm_length_mm, side * FINGER_THICKNESS_MM / 2, 0))
        joint = finger.add_joint(
            name=name, type=_Joint.mjJNT_SLIDE, axis=(0, side, 0), armature=_GEARS_G * 1e-3
        )
        self._limit(joint, _metres(-0.1, body.jaws_open_mm / 2 + 0.1))
        size = half_length, FINGER_THICKNESS_MM / 2, ARM_THICKNESS_MM / 2
        pad = self._bar(finger, name, size, (half_length, 0, 0), _FINGER_G)
        pad.priority, pad.condim = 1, 4
        pad.friction[:2] = body.pad_friction, body.pad_friction * _PAD_RADIUS_MM * MM
        finger.add_site(name=name, pos=_metres(body.barrier_mm, 0, 0))

    def _add_motor(self, joints: list[str], force: float) -> None:
        """The flywheel's speed is that of the joints, added up."""
        flywheel = f"{joints[0]} motor"
        self._add_rotor(flywheel, 1e4)
        self._add_friction(dict.fromkeys(joints, 1) | {flywheel: -1}, force)

    def _add_rotor(self, name: str, inertia: float) -> None:
        rotor = self.spec.worldbody.add_body(
            explicitinertial=True, mass=1, ipos=(0, 0, 0), inertia=[inertia] * 3
        )
        rotor.sleep = mujoco.mjtSleepPolicy.mjSLEEP_NEVER
        rotor.add_joint(name=name)

    def _add_friction(self, weights: Mapping[str, float], force: float) -> None:
        """Dry friction against any change in a weighted sum of joints."""
        tendon = self.spec.add_tendon(frictionloss=force, solref_friction=_SOLREF, solimp_friction=_RIGID)
        for joint, weight in weights.items():
            tendon.wrap_joint(joint, weight)

    def _limit(self, joint: Any, limits: Any) -> None:
        joint.range, joint.solref_limit, joint.solimp_limit = limits, _SOLREF, _RIGID

    def _bar(self, parent: Any, kind: str, size: Any, place: Any, mass_g: float) -> Any:
        bar = self._part(parent, kind, _Geom.mjGEOM_BOX, size, place, GRIPPER)
        bar.mass = mass_g * 1e-3
        if not self.body.turrets:
            bar.conaffinity, bar.group = 0, UNSEEN
        return bar

    def _part(self, parent: Any, kind: str, shape: Any, size: Any, place: Any, group: int) -> Any:
        part = self._geom(parent, kind, shape, size, place, group, self.body.arm_brightness)
        part.conaffinity = _FIXED | _BALL
        return part

    def _fixture(self, kind: str, shape: Any, size: Any, place: Any, brightness: float) -> Any:
        fixture = self._geom(self.spec.worldbody, kind, shape, size, place, SCENE, brightness)
        fixture.contype, fixture.priority = _FIXED, 2
        return fixture

    def _geom(
        self, parent: Any, kind: str, shape: Any, size: Any, place: Any, group: int, brightness: float = 1
    ) -> Any:
        """One that collides with nothing, as yet. `size` holds half lengths."""
        geom = parent.add_geom(type=shape, size=_metres(*size), pos=_metres(*place), group=group)
        geom.name, geom.rgba = f"{kind}#{len(self.spec.geoms)}", (*[brightness] * 3, 1)
        geom.contype = geom.conaffinity = 0
        geom.friction[0], geom.solref, geom.solimp = self.body.wall_friction, _SOLREF, _SOLIMP
        return geom
