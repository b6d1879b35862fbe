"""What is nearest to the robot, or to a ball.

Nothing ever moves into an overlap: a move is tried, and undone if the gap found here is negative.
"""

import math

from khepera.models import FINGERS_MM
from sim.geometry import clip, crosses, to_segment
from sim.planar.state import FINGER, HELD_BALL, NOTHING, ROBOT, SHELL, WALL, Contact, State, ahead, seen_from

FINGER_RADIUS_MM = 2.0  # KiKS
LOW_LIFT = 20.0  # below this the fingers are at the height of a ball, and reach their farthest
TUCKED_LIFT = 40.0  # above this the gripper is over the body


def lift(world: State) -> float:
    return world.body.arm_floor - world.gripper.arm


def reach_lost(world: State) -> float:
    """How much shorter the arm's reach is than at the floor."""
    return FINGERS_MM * clip((lift(world) - LOW_LIFT) / (TUCKED_LIFT - LOW_LIFT), 0.0, 1.0)


def finger_end(world: State) -> float:
    """How far ahead of the robot's centre the middle of a finger's round end is."""
    return world.body.infrared.radius_mm + FINGERS_MM - FINGER_RADIUS_MM - reach_lost(world)


def held_ball_place(world: State) -> tuple[float, float]:
    return ahead(world.pose, world.gripper.held_forward - reach_lost(world), 0.0)


def robot_gap(world: State) -> float:
    """The gap between any part of the robot and anything else. `world.contact` gets the rest."""
    world.contact.gap = math.inf
    _circle_to_arena(world, world.pose.x, world.pose.y, world.body.infrared.radius_mm, SHELL, 0, NOTHING)
    if lift(world) < TUCKED_LIFT:
        _arm_to_arena(world)
    return world.contact.gap


def ball_gap(world: State, ball: int, x: float, y: float, with_fingers: bool) -> float:
    """The gap that a ball on the floor would have at a place. `world.contact` gets the rest."""
    contact, radius = world.contact, world.discs[ball].radius
    contact.gap = math.inf
    _circle_to_arena(world, x, y, radius, SHELL, 0, ball)
    _touch(contact, world.pose.x - x, world.pose.y - y, radius + world.body.infrared.radius_mm, ROBOT, SHELL)
    if lift(world) < LOW_LIFT:
        if with_fingers:
            dx, dy = _from_fingers(world, x, y)
            _touch(contact, -dx, -dy, radius + FINGER_RADIUS_MM, ROBOT, FINGER)
        if world.gripper.held not in (NOTHING, ball):
            held_x, held_y = held_ball_place(world)
            _touch(contact, held_x - x, held_y - y, 2 * radius, ROBOT, HELD_BALL)
    return contact.gap


def fingers_behind_wall(world: State) -> bool:
    """The open fingers are wider than a Khepera I, so they could come down on the far side of a wall."""
    for corner in range(4 if lift(world) < TUCKED_LIFT else 0):
        x, y = _finger_corner(world, corner)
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


def _finger_corner(world: State, corner: int) -> tuple[float, float]:
    """Each of the two ends of the two fingers."""
    side = world.gripper.opening / 2 + FINGER_RADIUS_MM
    return ahead(
        world.pose, finger_end(world) if corner & 1 else _finger_root(world), side if corner & 2 else -side
    )


def _arm_to_arena(world: State) -> None:
    contact, gripper = world.contact, world.gripper
    first = 0 if lift(world) < LOW_LIFT else world.ball_count
    for index in range(first, world.disc_count):
        if index != gripper.held:
            disc = world.discs[index]
            dx, dy = _from_fingers(world, disc.x, disc.y)
            _touch(contact, dx, dy, disc.radius + FINGER_RADIUS_MM, index, FINGER)
    for index in range(4, world.wall_count):
        wall = world.walls[index]
        for x, y in ((wall.x1_mm, wall.y1_mm), (wall.x2_mm, wall.y2_mm)):
            dx, dy = _from_fingers(world, x, y)
            _touch(contact, dx, dy, FINGER_RADIUS_MM, WALL, FINGER)
    for corner in range(4):
        x, y = _finger_corner(world, corner)
        _circle_to_arena(world, x, y, FINGER_RADIUS_MM, FINGER, world.disc_count, NOTHING)
    if gripper.held != NOTHING:
        x, y = held_ball_place(world)
        _circle_to_arena(world, x, y, world.discs[gripper.held].radius, HELD_BALL, first, NOTHING)


def _finger_root(world: State) -> float:
    return world.body.infrared.radius_mm / 2


def _from_fingers(world: State, x: float, y: float) -> tuple[float, float]:
    """The vector to a point from the middle line of the nearer finger."""
    forward, left = seen_from(world.pose, x, y)
    side = math.copysign(world.gripper.opening / 2 + FINGER_RADIUS_MM, left)
    finger_x, finger_y = ahead(world.pose, clip(forward, _finger_root(world), finger_end(world)), side)
    return x - finger_x, y - finger_y


def _circle_to_arena(
    world: State, x: float, y: float, radius: float, part: int, first: int, skip: int
) -> None:
    """Meet the walls, and the discs from `first` on that are neither `skip` nor in the jaws."""
    for index in range(world.wall_count):
        wall = world.walls[index]
        dx, dy = to_segment(x, y, wall.x1_mm, wall.y1_mm, wall.x2_mm, wall.y2_mm)
        _touch(world.contact, dx, dy, radius, WALL, part)
    for index in range(first, world.disc_count):
        if index != skip and index != world.gripper.held:
            disc = world.discs[index]
            _touch(world.contact, disc.x - x, disc.y - y, radius + disc.radius, index, part)


def _touch(contact: Contact, dx: float, dy: float, radii: float, thing: int, part: int) -> None:
    distance = math.sqrt(dx * dx + dy * dy) + 1e-12
    if distance - radii < contact.gap:
        contact.gap, contact.nx, contact.ny = distance - radii, dx / distance, dy / distance
        contact.thing, contact.part = thing, part
