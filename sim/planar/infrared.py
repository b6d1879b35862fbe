"""The eight proximity sensors.

Each object within range is met by all the rays at once, in loops without branches, which the compiler turns
into vector instructions.
"""

import math

import numpy as np
from numpy import float32

from khepera.models import RANGE_MM
from khepera.units import MAX_READING, SENSORS
from sim.body import CROSSBAR_MM, FINGER_THICKNESS_MM, PIVOT_FORWARD_MM, PIVOT_HEIGHT_MM, SIDE_BAR_MM
from sim.geometry import clip
from sim.optics import REFRESH_NS
from sim.planar.arm import HALF_THICKNESS_MM, HALF_WIDTH_MM, arm_length, held_ball
from sim.planar.state import BEAM_DEG, ECHO_STEP_MM, NOTHING, RAYS, Proximity, State, noise_index, seen_from

_BEAM = len(BEAM_DEG)
_CLEAR_SINE = 0.45  # of the elevation above which no ray meets the arm
_ZERO, _ONE = float32(0), float32(1)


def read_proximity(world: State) -> None:
    """Bring `world.proximity.readings` up to date. They hold between refreshes."""
    if world.proximity.refreshed != world.time_ns // REFRESH_NS:
        world.proximity.refreshed = world.time_ns // REFRESH_NS
        measure_proximity(world)


def measure_proximity(world: State) -> None:
    """Take fresh readings."""
    rays, body, model = world.proximity, world.body, world.body.infrared
    _cast(world)
    at, strength = noise_index(world), model.strength / _BEAM
    for sensor in range(SENSORS):
        signal = body.gains[sensor] * strength * _echo(rays, sensor)
        signal *= 1 + model.relative_noise * world.noise[at + sensor]
        floor = body.offsets[sensor] + body.daylight + model.noise * world.noise[at + SENSORS + sensor]
        rays.readings[sensor] = digitised(floor + max(signal - model.threshold, 0.0), body.reading_step)


def _echo(rays: Proximity, sensor: int) -> float32:
    """The light that comes back along all of a sensor's rays."""
    total = _ZERO
    for beam in range(_BEAM):
        ray = beam * SENSORS + sensor
        step = np.uint32(rays.depth[ray] * float32(1 / ECHO_STEP_MM) + float32(0.5))
        total += rays.light[ray] * rays.echoes[step]
    return total


def digitised(reading: float, step: int) -> int:
    """The nearest multiple of the step that the converter can give."""
    return int(clip(reading * (1 / step) + 0.5, 0.0, MAX_READING * (1 / step) + 1e-9)) * step


def _cast(world: State) -> None:
    rays, pose, reach = world.proximity, world.pose, world.body.infrared.radius_mm + RANGE_MM
    if not rays.shadowed:
        _meet_gripper(world)
    for ray in range(RAYS):
        rays.depth[ray], rays.light[ray] = rays.gripper_depth[ray], rays.gripper_light[ray]
    for index in range(world.wall_count):
        wall = world.walls[index]
        beside = max(min(wall.x1_mm, wall.x2_mm) - pose.x, pose.x - max(wall.x1_mm, wall.x2_mm))
        beyond = max(min(wall.y1_mm, wall.y2_mm) - pose.y, pose.y - max(wall.y1_mm, wall.y2_mm))
        if max(beside, beyond) < reach:
            x1, y1 = seen_from(pose, wall.x1_mm, wall.y1_mm)
            x2, y2 = seen_from(pose, wall.x2_mm, wall.y2_mm)
            reflectance = _reflectance(world, world.wall_brightness)
            _meet_wall(rays, float32(x1), float32(y1), float32(x2 - x1), float32(y2 - y1), reflectance)
    for index in range(world.disc_count):
        disc = world.discs[index]
        x, y = seen_from(pose, disc.x, disc.y)
        if x * x + y * y < (reach + disc.radius) ** 2 and index != world.gripper.held:
            section = disc.radius**2
            if index < world.ball_count:  # the rays meet it above and below its equator
                depth = math.sqrt(x * x + y * y) - world.body.infrared.radius_mm
                section -= (world.body.ir_height_mm - disc.radius) ** 2 + rays.spread * depth * depth
            scale = _reflectance(world, disc.brightness) / disc.radius
            _meet_disc(rays, float32(x), float32(y), float32(section), float32(scale))


def _reflectance(world: State, brightness: float) -> float:
    return world.body.black_reflectance + (1 - world.body.black_reflectance) * brightness


def _meet_gripper(world: State) -> None:
    """The gripper moves with the sensors, so what they see of it is kept until it moves against them."""
    rays, gripper, length = world.proximity, world.gripper, world.body.arm_length_mm
    for ray in range(RAYS):
        rays.depth[ray], rays.light[ray] = RANGE_MM, 0.0
    if world.body.turrets and gripper.sin < _CLEAR_SINE:
        _meet_bars(world, 0.0, length, HALF_WIDTH_MM - SIDE_BAR_MM, HALF_WIDTH_MM)
        _meet_bars(world, length - CROSSBAR_MM, length, -HALF_WIDTH_MM, HALF_WIDTH_MM)
        _meet_bars(
            world, length, arm_length(world), gripper.opening / 2, gripper.opening / 2 + FINGER_THICKNESS_MM
        )
        if gripper.held != NOTHING:
            _meet_held_ball(world)
    for ray in range(RAYS):
        rays.gripper_depth[ray], rays.gripper_light[ray] = rays.depth[ray], rays.light[ray]
    rays.shadowed = True


def _meet_bars(world: State, start: float, end: float, inner: float, outer: float) -> None:
    """A pair of boxes along the arm. Each ray meets the one on the side of its sensor, from inside too."""
    rays, cos, sin = world.proximity, world.gripper.cos, world.gripper.sin
    up, reflectance = (
        world.body.ir_height_mm - PIVOT_HEIGHT_MM,
        _reflectance(world, world.body.arm_brightness),
    )
    for ray in range(RAYS):
        forward, dx, dz = rays.x[ray] - PIVOT_FORWARD_MM, rays.dx[ray], rays.dz[ray]
        along, left, above = (
            dx * cos + dz * sin,
            rays.dy[ray] * math.copysign(1.0, rays.y[ray]),
            dz * cos - dx * sin,
        )
        in_a, out_a = _slab(forward * cos + up * sin, along, start, end)
        in_b, out_b = _slab(1.0 * abs(rays.y[ray]), left, inner, outer)
        in_c, out_c = _slab(up * cos - forward * sin, above, -HALF_THICKNESS_MM, HALF_THICKNESS_MM)
        enters, leaves = max(in_a, in_b, in_c), min(out_a, out_b, out_c)
        depth = enters if enters > 0 else leaves
        facing = (
            along
            if (depth == in_a) | (depth == out_a)
            else left
            if (depth == in_b) | (depth == out_b)
            else above
        )
        _keep(rays, ray, enters < leaves, float32(depth), float32(abs(facing) * reflectance))


def _slab(start: float, rate: float, low: float, high: float) -> tuple[float, float]:
    """How far along a ray it enters, and leaves, the space between two planes."""
    inverse = 1 / rate
    return min((low - start) * inverse, (high - start) * inverse), max(
        (low - start) * inverse, (high - start) * inverse
    )


def _meet_held_ball(world: State) -> None:
    rays, radius, (forward, height) = world.proximity, world.discs[0].radius, held_ball(world.gripper)
    z = height - world.body.ir_height_mm
    for ray in range(RAYS):
        x, y = forward - rays.x[ray], -rays.y[ray]
        along = (x * rays.dx[ray] + y * rays.dy[ray] + z * rays.dz[ray]) / math.sqrt(1.0 + rays.dz[ray] ** 2)
        inside = math.sqrt(max(radius * radius + along * along - x * x - y * y - z * z, 0.0))
        _keep(rays, ray, inside > 0, float32(along - inside), float32(inside / radius))


def _meet_wall(rays: Proximity, x: float32, y: float32, dx: float32, dy: float32, reflectance: float) -> None:
    scale = float32(reflectance / math.sqrt(dx * dx + dy * dy))
    for ray in range(RAYS):
        across = rays.dx[ray] * dy - rays.dy[ray] * dx
        to_x, to_y, inverse = x - rays.x[ray], y - rays.y[ray], _ONE / across
        depth, along = (
            (to_x * dy - to_y * dx) * inverse,
            (to_x * rays.dy[ray] - to_y * rays.dx[ray]) * inverse,
        )
        _keep(rays, ray, (along >= _ZERO) & (along <= _ONE), depth, abs(across) * scale)


def _meet_disc(rays: Proximity, x: float32, y: float32, squared_radius: float32, scale: float32) -> None:
    for ray in range(RAYS):
        to_x, to_y = x - rays.x[ray], y - rays.y[ray]
        aside = to_x * rays.dy[ray] - to_y * rays.dx[ray]
        inside = np.sqrt(max(squared_radius - aside * aside, _ZERO))
        _keep(rays, ray, inside > _ZERO, to_x * rays.dx[ray] + to_y * rays.dy[ray] - inside, inside * scale)


def _keep(rays: Proximity, ray: int, met: bool, depth: float32, light: float32) -> None:
    old_depth, old_light = rays.depth[ray], rays.light[ray]
    nearer = met & (depth > _ZERO) & (depth < old_depth)
    rays.depth[ray], rays.light[ray] = (depth, light) if nearer else (old_depth, old_light)
