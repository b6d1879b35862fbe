"""The eight infrared sensors: reflected light, and ambient light.

Each object within range is met by all the rays at once, in loops without branches, which the compiler turns
into vector instructions.
"""

import math

from khepera.models import RANGE_MM, RAYS_DEG, echo
from khepera.units import SENSORS
from sim.geometry import clip, crosses, to_segment
from sim.planar.contacts import lift
from sim.planar.state import RAYS, Proximity, State, ahead, noise_index, seen_from

REFRESH_NS = 20_000_000  # KiKS, citing the manual
BALL_RETURN = 0.7  # a ball also curves away above and below the ray
ARM_GAP_MM = 8.0  # what the six forward sensors see of a lowered arm
DARK, BRIGHT = 475.0, 50.0  # ambient readings: K-Team's manual has 450 for darkness, others 500
LAMP_FALLOFF_MM = 150.0  # a lamp gives half its light this far off, along the floor
SENSOR_HEIGHT_MM = 14.5  # Webots
_BEAM = len(RAYS_DEG)


def read_proximity(world: State) -> None:
    """Bring `world.proximity.readings` up to date. They hold between refreshes."""
    if world.proximity.refreshed != world.time_ns // REFRESH_NS:
        world.proximity.refreshed = world.time_ns // REFRESH_NS
        measure_proximity(world)


def measure_proximity(world: State) -> None:
    rays, body, model = world.proximity, world.body, world.body.infrared
    _cast(world)
    for ray in range(RAYS):
        rays.light[ray] *= echo(rays.depth[ray], model.softening_mm)
    at = noise_index(world)
    arm = clip((body.lift_clearing_sensors - lift(world)) / 10, 0.0, 1.0) * echo(
        ARM_GAP_MM, model.softening_mm
    )
    for sensor in range(SENSORS):
        light = 0.0
        for ray in range(_BEAM):
            light += rays.light[ray * SENSORS + sensor]
        light = max(light / _BEAM, arm if sensor < 6 else 0.0)
        signal = (
            body.gains[sensor]
            * model.strength
            * light
            * (1 + model.relative_noise * world.noise[at + sensor])
        )
        floor = body.offsets[sensor] + model.noise * world.noise[at + SENSORS + sensor]
        reading = floor + max(signal - model.threshold, 0.0)
        rays.readings[sensor] = (
            int(clip(reading / model.step + 0.5, 0.0, model.top / model.step)) * model.step
        )


def measure_ambient(world: State) -> None:
    """Each sensor gets light from the lamps that it faces, unless it is in their shadow."""
    rays, model, at = world.proximity, world.body.infrared, noise_index(world)
    for sensor in range(SENSORS):
        x, y = ahead(world.pose, rays.x[sensor], rays.y[sensor])
        heading = world.pose.heading + math.radians(world.body.headings_deg[sensor])
        light = 0.0
        for index in range(world.light_count):
            lamp = world.lights[index]
            dx, dy = lamp.x_mm - x, lamp.y_mm - y
            facing = max(dx * math.cos(heading) + dy * math.sin(heading), 0.0) / (math.hypot(dx, dy) + 1e-9)
            if facing > 0 and not _shaded(world, x, y, dx, dy, lamp.height_mm - SENSOR_HEIGHT_MM):
                light += lamp.power * facing / (1 + (dx * dx + dy * dy) / LAMP_FALLOFF_MM**2)
        reading = BRIGHT + (DARK - BRIGHT) * math.exp(-3 * light) + model.noise * world.noise[at + sensor]
        rays.ambient[sensor] = int(reading / model.step + 0.5) * model.step


def _shaded(world: State, x: float, y: float, dx: float, dy: float, rise: float) -> bool:
    """Whether a wall or a post cuts the ray from a sensor to a lamp, before it has risen above their top."""
    below = min((world.wall_height - SENSOR_HEIGHT_MM) / rise, 1.0)
    for index in range(world.wall_count):
        wall = world.walls[index]
        if crosses(x, y, below * dx, below * dy, wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm):
            return True
    for index in range(world.ball_count, world.disc_count):
        post = world.discs[index]
        below = min((post.height - SENSOR_HEIGHT_MM) / rise, 1.0)
        to_x, to_y = to_segment(post.x, post.y, x, y, x + below * dx, y + below * dy)
        if to_x * to_x + to_y * to_y < post.radius**2:
            return True
    return False


def _cast(world: State) -> None:
    rays, pose, reach = world.proximity, world.pose, world.body.infrared.radius_mm + RANGE_MM
    for ray in range(RAYS):
        rays.depth[ray], rays.light[ray] = RANGE_MM, 0.0
    for index in range(world.wall_count):
        wall = world.walls[index]
        dx, dy = to_segment(pose.x, pose.y, wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm)
        if dx * dx + dy * dy < reach**2:
            x1, y1 = seen_from(pose, wall.x1_mm, wall.y1_mm)
            x2, y2 = seen_from(pose, wall.x2_mm, wall.y2_mm)
            _meet_wall(rays, x1, y1, x2 - x1, y2 - y1, _reflectance(world.wall_brightness))
    for index in range(world.disc_count):
        disc = world.discs[index]
        x, y = seen_from(pose, disc.x, disc.y)
        if x * x + y * y < (reach + disc.radius) ** 2 and index != world.gripper.held:
            share = BALL_RETURN if index < world.ball_count else 1.0
            _meet_disc(rays, x, y, disc.radius, share * _reflectance(disc.brightness))


def _reflectance(brightness: float) -> float:
    """Black halves the signal (KiKS)."""
    return (1 + brightness) / 2


def _meet_wall(rays: Proximity, x: float, y: float, dx: float, dy: float, reflectance: float) -> None:
    scale = reflectance / math.sqrt(dx * dx + dy * dy)
    for ray in range(RAYS):
        across = rays.dx[ray] * dy - rays.dy[ray] * dx
        to_x, to_y, inverse = x - rays.x[ray], y - rays.y[ray], 1 / across
        depth, along = (
            (to_x * dy - to_y * dx) * inverse,
            (to_x * rays.dy[ray] - to_y * rays.dx[ray]) * inverse,
        )
        _keep(rays, ray, (along >= 0) & (along <= 1), depth, abs(across) * scale)


def _meet_disc(rays: Proximity, x: float, y: float, radius: float, reflectance: float) -> None:
    scale = reflectance / radius
    for ray in range(RAYS):
        to_x, to_y = x - rays.x[ray], y - rays.y[ray]
        aside = to_x * rays.dy[ray] - to_y * rays.dx[ray]
        inside = math.sqrt(max(radius * radius - aside * aside, 0.0))
        _keep(rays, ray, inside > 0, to_x * rays.dx[ray] + to_y * rays.dy[ray] - inside, inside * scale)


def _keep(rays: Proximity, ray: int, met: bool, depth: float, light: float) -> None:
    old_depth, old_light = rays.depth[ray], rays.light[ray]
    nearer = met & (depth > 0) & (depth < old_depth)
    rays.depth[ray], rays.light[ray] = (depth, light) if nearer else (old_depth, old_light)
