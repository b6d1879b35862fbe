"""The infrared sensors with their emitters off: the light of the arena's lamps."""

import math

from khepera.units import SENSORS
from sim.geometry import crosses, to_segment
from sim.optics import DARK, LAMP_FALLOFF_MM, ambient_level
from sim.planar.infrared import digitised
from sim.planar.state import State, ahead, noise_index


def measure_ambient(world: State) -> None:
    """Each sensor gets light from the lamps that it faces, unless it is in their shadow."""
    rays, pose, model, at = world.proximity, world.pose, world.body.infrared, noise_index(world)
    for sensor in range(SENSORS):
        x, y = ahead(pose, 1.0 * rays.x[sensor], 1.0 * rays.y[sensor])
        cos = rays.cos[sensor] * pose.cos - rays.sin[sensor] * pose.sin
        sin = rays.cos[sensor] * pose.sin + rays.sin[sensor] * pose.cos
        light = 0.0
        for index in range(world.light_count):
            lamp = world.lights[index]
            dx, dy = lamp.x_mm - x, lamp.y_mm - y
            facing = dx * cos + dy * sin
            if facing > 0 and not _shaded(world, x, y, dx, dy, lamp.height_mm - world.body.ir_height_mm):
                squared = dx * dx + dy * dy
                light += lamp.power * facing / (math.sqrt(squared) * (1 + squared / LAMP_FALLOFF_MM**2))
        reading = (ambient_level(light) if light else DARK) + model.noise * world.noise[at + sensor]
        rays.ambient[sensor] = digitised(reading, world.body.reading_step)


def _shaded(world: State, x: float, y: float, dx: float, dy: float, rise: float) -> bool:
    """Whether a wall or a post cuts the ray from a sensor to a lamp, before it has risen above their top."""
    below = min((world.wall_height - world.body.ir_height_mm) / rise, 1.0)
    for index in range(world.wall_count):
        wall = world.walls[index]
        if crosses(x, y, below * dx, below * dy, wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm):
            return True
    for index in range(world.ball_count, world.disc_count):
        post = world.discs[index]
        below = min((post.height - world.body.ir_height_mm) / rise, 1.0)
        to_x, to_y = to_segment(post.x, post.y, x, y, x + below * dx, y + below * dy)
        if to_x * to_x + to_y * to_y < post.radius**2:
            return True
    return False
