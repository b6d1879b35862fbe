"""What is nearest to the robot, or to a ball. A gap is negative if they overlap.

Walls and posts are upright, so they meet the outline of as much of the arm as is below their top. Balls are
spheres, and meet the arm's bars in three dimensions.
"""

import math

from sim.body import CROSSBAR_MM, FINGER_THICKNESS_MM, PIVOT_FORWARD_MM, SIDE_BAR_MM
from sim.geometry import clip, crosses, to_segment
from sim.planar.arm import HALF_THICKNESS_MM, HALF_WIDTH_MM, arm_length, front_mm, held_ball, on_arm
from sim.planar.state import ARM, HELD_BALL, NOTHING, ROBOT, SHELL, WALL, Contact, State, ahead, seen_from

ROUNDING_MM = FINGER_THICKNESS_MM / 2  # of the corners of the arm's outline
_NEAR_MM = 3.0  # what is farther than this from the circle round the whole robot is measured from that


def robot_gap(world: State) -> float:
    """The gap between any part of the robot and anything else. `world.contact` gets the rest."""
    contact, pose, radius = world.contact, world.pose, world.body.infrared.radius_mm
    contact.gap, near, least = math.inf, world.extent + _NEAR_MM, math.inf
    for index in range(world.wall_count):
        wall = world.walls[index]
        dx, dy = to_segment(pose.x, pose.y, wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm)
        if dx * dx + dy * dy > near * near:
            least = min(least, dx * dx + dy * dy)
            continue
        _touch(contact, pose.x, pose.y, radius, dx, dy, 0.0, WALL, SHELL)
        if world.body.turrets:
            _arm_to_wall(world, index)
    least = math.sqrt(least)
    for index in range(world.disc_count):
        disc = world.discs[index]
        dx, dy = disc.x - pose.x, disc.y - pose.y
        distance = math.sqrt(dx * dx + dy * dy) - disc.radius
        if index == world.gripper.held:
            continue
        if distance > near:
            least = min(least, distance)
        elif index < world.ball_count:
            _robot_to_ball(world, index, disc.x, disc.y, True)
        else:
            _touch(contact, pose.x, pose.y, radius, dx, dy, disc.radius, index, SHELL)
            if world.body.turrets:
                _arm_to_post(world, disc.x, disc.y, disc.radius, disc.height, index)
    return min(contact.gap, least - world.extent)


def ball_gap(world: State, ball: int, x: float, y: float, with_fingers: bool) -> float:
    """The gap that a ball on the floor would have at a place. `world.contact` gets the rest."""
    contact, radius = world.contact, world.discs[ball].radius
    contact.gap = math.inf
    if (x - world.pose.x) ** 2 + (y - world.pose.y) ** 2 < (world.extent + radius + _NEAR_MM) ** 2:
        _robot_to_ball(world, ball, x, y, with_fingers)
        contact.thing, contact.nx, contact.ny = ROBOT, -contact.nx, -contact.ny
    for index in range(world.wall_count):
        wall = world.walls[index]
        dx, dy = to_segment(x, y, wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm)
        _touch(contact, x, y, radius, dx, dy, 0.0, WALL, SHELL)
    for index in range(world.disc_count):
        if index != ball and index != world.gripper.held:
            disc = world.discs[index]
            _touch(contact, x, y, radius, disc.x - x, disc.y - y, disc.radius, index, SHELL)
    return contact.gap


def arm_behind_wall(world: State) -> bool:
    """A thin, low wall could be passed over, and the arm brought down on its far side."""
    for corner in range(6 if world.body.turrets else 0):
        x, y = _corner(world, corner)
        if behind_wall(world, x, y):
            return True
    return False


def behind_wall(world: State, x: float, y: float) -> bool:
    """Whether a wall crosses the line from the robot's centre to a place."""
    dx, dy = x - world.pose.x, y - world.pose.y
    for index in range(world.wall_count):
        wall = world.walls[index]
        if crosses(world.pose.x, world.pose.y, dx, dy, wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm):
            return True
    return False


def _outline(world: State, height: float) -> tuple[float, float, float]:
    """Below a height, and within the rounding: the front of the bars, and the fingers' ends and side."""
    gripper = world.gripper
    bars = front_mm(gripper, world.body.arm_length_mm, height) - ROUNDING_MM
    tips = front_mm(gripper, arm_length(world), height) - ROUNDING_MM
    return bars, tips, gripper.opening / 2 + ROUNDING_MM


def _corner(world: State, corner: int) -> tuple[float, float]:
    """The two ends of the fingers, then of the crossbar, then of the pivot, as a wall meets them."""
    bars, tips, side = _outline(world, world.wall_height)
    forward = tips if corner < 2 else bars if corner < 4 else PIVOT_FORWARD_MM + ROUNDING_MM
    side = side if corner < 2 else HALF_WIDTH_MM - ROUNDING_MM
    return ahead(world.pose, forward, side if corner & 1 else -side)


def _arm_to_wall(world: State, index: int) -> None:
    wall = world.walls[index]
    for corner in range(6):
        x, y = _corner(world, corner)
        dx, dy = to_segment(x, y, wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm)
        _touch(world.contact, x, y, ROUNDING_MM, dx, dy, 0.0, WALL, ARM)
    radius = _held_radius(world, world.wall_height)
    if radius > 0:
        x, y = ahead(world.pose, held_ball(world.gripper)[0], 0.0)
        dx, dy = to_segment(x, y, wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm)
        _touch(world.contact, x, y, radius, dx, dy, 0.0, WALL, HELD_BALL)
    if index >= 4:
        _arm_to_post(world, wall.x1_mm, wall.y1_mm, 0.0, world.wall_height, WALL)
        _arm_to_post(world, wall.x2_mm, wall.y2_mm, 0.0, world.wall_height, WALL)


def _arm_to_post(world: State, x: float, y: float, radius: float, height: float, thing: int) -> None:
    contact, pose = world.contact, world.pose
    bars, tips, side = _outline(world, height)
    forward, left = seen_from(pose, x, y)
    width = HALF_WIDTH_MM - ROUNDING_MM
    at_x, at_y = ahead(pose, clip(forward, PIVOT_FORWARD_MM + ROUNDING_MM, bars), clip(left, -width, width))
    _touch(contact, at_x, at_y, ROUNDING_MM, x - at_x, y - at_y, radius, thing, ARM)
    at_x, at_y = ahead(pose, clip(forward, bars, tips), math.copysign(side, left))
    _touch(contact, at_x, at_y, ROUNDING_MM, x - at_x, y - at_y, radius, thing, ARM)
    held_radius = _held_radius(world, height)
    if held_radius > 0:
        at_x, at_y = ahead(pose, held_ball(world.gripper)[0], 0.0)
        _touch(contact, at_x, at_y, held_radius, x - at_x, y - at_y, radius, thing, HELD_BALL)


def _held_radius(world: State, height: float) -> float:
    """Of as much of the ball in the jaws as is below a height."""
    if world.gripper.held == NOTHING:
        return 0.0
    over = max(held_ball(world.gripper)[1] - height, 0.0)
    return math.sqrt(max(world.discs[0].radius ** 2 - over * over, 0.0))


def _robot_to_ball(world: State, ball: int, x: float, y: float, with_fingers: bool) -> None:
    pose, gripper, body, radius = world.pose, world.gripper, world.body, world.discs[ball].radius
    _touch(
        world.contact, pose.x, pose.y, body.infrared.radius_mm, x - pose.x, y - pose.y, radius, ball, SHELL
    )
    if not body.turrets:
        return
    forward, left = seen_from(pose, x, y)
    along, above = on_arm(gripper, forward, radius)
    over, length = above - clip(above, -HALF_THICKNESS_MM, HALF_THICKNESS_MM), body.arm_length_mm
    beside = _beyond(left, HALF_WIDTH_MM - SIDE_BAR_MM, HALF_WIDTH_MM)
    _touch_ball(world, ball, x, y, along - clip(along, 0.0, length), beside, over, radius, ARM)
    beside = _beyond(left, 0.0, HALF_WIDTH_MM)
    _touch_ball(
        world, ball, x, y, along - clip(along, length - CROSSBAR_MM, length), beside, over, radius, ARM
    )
    if with_fingers:
        beside = _beyond(left, gripper.opening / 2, gripper.opening / 2 + FINGER_THICKNESS_MM)
        _touch_ball(
            world, ball, x, y, along - clip(along, length, arm_length(world)), beside, over, radius, ARM
        )
    if gripper.held != NOTHING and gripper.held != ball:
        along, above = along - gripper.held_along, above - gripper.held_above
        _touch_ball(world, ball, x, y, along, left, above, 2 * radius, HELD_BALL)


def _beyond(left: float, inner: float, outer: float) -> float:
    """How far to the left of the nearer of a pair of bars."""
    return left - math.copysign(clip(abs(left), inner, outer), left)


def _touch_ball(
    world: State,
    ball: int,
    x: float,
    y: float,
    along: float,
    left: float,
    above: float,
    radii: float,
    part: int,
) -> None:
    """Given the way from a part to the ball's centre. The normal is only the level part of that."""
    contact, pose = world.contact, world.pose
    distance = math.sqrt(along * along + left * left + above * above) + 1e-12
    if distance - radii < contact.gap:
        forward, left = (along * world.gripper.cos - above * world.gripper.sin) / distance, left / distance
        contact.nx, contact.ny = forward * pose.cos - left * pose.sin, forward * pose.sin + left * pose.cos
        contact.x, contact.y = (
            x - world.discs[ball].radius * contact.nx,
            y - world.discs[ball].radius * contact.ny,
        )
        contact.gap, contact.thing, contact.part = distance - radii, ball, part


def _touch(
    contact: Contact,
    x: float,
    y: float,
    radius: float,
    dx: float,
    dy: float,
    other: float,
    thing: int,
    part: int,
) -> None:
    """A circle, and the way from its centre to that of a thing whose radius is `other`."""
    distance = math.sqrt(dx * dx + dy * dy) + 1e-12
    if distance - radius - other < contact.gap:
        contact.gap, contact.nx, contact.ny = distance - radius - other, dx / distance, dy / distance
        contact.x, contact.y = x + radius * contact.nx, y + radius * contact.ny
        contact.thing, contact.part = thing, part
