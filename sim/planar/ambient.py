"""The infrared sensors with their emitters off: the light of the arena's lamps."""

import math

from khepera.units import SENSORS
from sim.arena import Light
from sim.geometry import crosses, to_segment
from sim.optics import DARK, LAMP_FALLOFF_MM, ambient_level
from sim.planar.infrared import digitised
from sim.planar.state import State, ahead, noise_index


def measure_ambient(world: State) -> None:
    """Each sensor gets light from the lamps that it faces, unless it is in their shadow."""
    rays, model, at = world.proximity, world.body.infrared, noise_index(world)
    for sensor in range(SENSORS):
        rays.lamplight[sensor] = 0.0
    for index in range(world.light_count):
        _shine(world, world.lights[index])
    for sensor in range(SENSORS):
        light = rays.lamplight[sensor]
        reading = (ambient_level(light) if light else DARK) + model.noise * world.noise[at + sensor]
        rays.ambient[sensor] = digitised(reading, world.body.reading_step)


def _shine(world: State, lamp: Light) -> None:
    rays, pose = world.proximity, world.pose
    shaded = _behind_walls(world, lamp) | _behind_posts(world, lamp)
    for sensor in range(SENSORS):
        _, _, dx, dy = _ray(world, sensor, lamp)
        cos = rays.cos[sensor] * pose.cos - rays.sin[sensor] * pose.sin
        sin = rays.cos[sensor] * pose.sin + rays.sin[sensor] * pose.cos
        facing, squared = dx * cos + dy * sin, dx * dx + dy * dy
        if facing > 0 and not shaded & 1 << sensor:
            spread = math.sqrt(squared) * (1 + squared / LAMP_FALLOFF_MM**2)
            rays.lamplight[sensor] += lamp.power * facing / spread


def _behind_walls(world: State, lamp: Light) -> int:
    """A bit for each sensor in a wall's shadow. Only a wall in the box round robot and lamp can cast one."""
    pose, radius = world.pose, world.body.infrared.radius_mm
    west, east = min(pose.x - radius, lamp.x_mm), max(pose.x + radius, lamp.x_mm)
    south, north = min(pose.y - radius, lamp.y_mm), max(pose.y + radius, lamp.y_mm)
    below, shaded = _share_below(world, world.wall_height, lamp), 0
    for index in range(world.wall_count):
        wall = world.walls[index]
        x1, y1, x2, y2 = wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm
        if max(x1, x2) < west or min(x1, x2) > east or max(y1, y2) < south or min(y1, y2) > north:
            continue
        for sensor in range(SENSORS):
            x, y, dx, dy = _ray(world, sensor, lamp)
            shaded |= crosses(x, y, below * dx, below * dy, x1, y1, x2, y2) << sensor
    return shaded


def _behind_posts(world: State, lamp: Light) -> int:
    """A bit for each sensor in a post's shadow."""
    shaded = 0
    for index in range(world.ball_count, world.disc_count):
        post = world.discs[index]
        below = _share_below(world, post.height, lamp)
        for sensor in range(SENSORS):
            x, y, dx, dy = _ray(world, sensor, lamp)
            to_x, to_y = to_segment(post.x, post.y, x, y, x + below * dx, y + below * dy)
            shaded |= (to_x * to_x + to_y * to_y < post.radius**2) << sensor
    return shaded


def _ray(world: State, sensor: int, lamp: Light) -> tuple[float, float, float, float]:
    """Where a sensor is, and the step from there to a lamp."""
    x, y = ahead(world.pose, 1.0 * world.proximity.x[sensor], 1.0 * world.proximity.y[sensor])
    return x, y, lamp.x_mm - x, lamp.y_mm - y


def _share_below(world: State, height_mm: float, lamp: Light) -> float:
    """How much of a ray from the sensors to a lamp has yet to rise above this height."""
    return min((height_mm - world.body.ir_height_mm) / (lamp.height_mm - world.body.ir_height_mm), 1.0)
