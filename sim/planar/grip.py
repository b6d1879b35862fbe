"""A ball between the fingers. Friction holds it: a hard push slides it, and off the pads it is lost."""

import math

from sim.geometry import clip, to_segment
from sim.planar.arm import HALF_THICKNESS_MM, arm_length, held_ball, held_ball_place, on_arm, pose_arm
from sim.planar.balls import launch
from sim.planar.contacts import ball_gap, behind_wall
from sim.planar.state import NOTHING, State, ahead, seen_from, uniform

_FALL_MM_S = (40.0, 200.0)  # the speed with which a ball that has fallen from the jaws rolls off
_ON_FLOOR_MM = 6.0  # a ball let go no higher than this stays where it is


def squeeze(world: State, index: int, opening_before: float) -> None:
    """Closing fingers bring a ball between them to the middle, and grip it if friction can hold it there."""
    gripper, ball = world.gripper, world.discs[index]
    forward, left = seen_from(world.pose, ball.x, ball.y)
    if abs(left) >= opening_before / 2:
        return
    along, above = on_arm(gripper, forward, ball.radius)
    half_width = _half_width(world, along, above)
    slack = max(gripper.opening / 2 - half_width - 1e-6, 0.0)
    if _slope(world, along, above) >= world.body.pad_friction or abs(left) < slack:
        return
    x, y = ahead(world.pose, forward, clip(left, -slack, slack))
    gap = ball_gap(world, index, x, y, False)
    if gap < (0.0 if 0 <= world.contact.thing < world.ball_count else -0.5):
        return
    ball.x, ball.y, ball.vx, ball.vy = x, y, 0.0, 0.0
    if slack == 0:
        gripper.held = index
        _seat(world, along, above)


def resistance(world: State) -> tuple[float, float, float]:
    """The level push that slides the ball back, in newtons; and how far along and above each mm takes it."""
    gripper, body = world.gripper, world.body
    slope = _slope(world, gripper.held_along, gripper.held_above)
    force_n = 2 * body.finger_force_n * (body.pad_friction - slope) / (1 + body.pad_friction * slope)
    along, above = -gripper.cos, gripper.sin
    out = gripper.held_along - body.arm_length_mm
    up = gripper.held_above - clip(gripper.held_above, -HALF_THICKNESS_MM, HALF_THICKNESS_MM)
    distance = math.sqrt(out * out + up * up)
    pressing = -(along * out + above * up) / distance
    if distance > world.discs[0].radius or pressing <= 0:
        return force_n, along, above
    # It is against the crossbar, and can only climb over that.
    climbing = (above * out - along * up) / distance
    useful = climbing - body.wall_friction * pressing
    if useful < 0.05:
        return math.inf, 0.0, 0.0
    return force_n / useful, -up / distance / climbing, out / distance / climbing


def slide(world: State, distance_mm: float, thing: int) -> None:
    """A thing pushes the ball back in the jaws. If that frees it and the thing is the stick, it counts."""
    gripper = world.gripper
    _, along, above = resistance(world)
    along, above = gripper.held_along + along * distance_mm, gripper.held_above + above * distance_mm
    if _slope(world, along, above) < world.body.pad_friction:
        _seat(world, along, above)
    elif let_go(world) and thing == world.stick and gripper.told_shut:
        gripper.knocked_out += 1
        gripper.knocked_ns = world.time_ns


def rest_on_floor(world: State) -> None:
    """An arm that goes lower than it gripped slides its fingers down the ball."""
    gripper = world.gripper
    forward, height = held_ball(gripper)
    if height < world.discs[0].radius:
        along, above = on_arm(gripper, forward, world.discs[0].radius)
        _seat(world, along, above)


def let_go(world: State) -> bool:
    """The ball leaves the jaws, and lands on the nearest free floor. Whether there was any."""
    gripper, index = world.gripper, world.gripper.held
    ball, (from_x, from_y) = world.discs[index], held_ball_place(world)
    falls = held_ball(gripper)[1] > ball.radius + _ON_FLOOR_MM
    first = 2 * math.pi * uniform(world)
    for attempt in range(97):  # in rings of eight, ever farther off
        angle, distance = first + attempt * math.pi / 4, (attempt + 7) // 8 * ball.radius / 2
        x, y = from_x + distance * math.cos(angle), from_y + distance * math.sin(angle)
        if ball_gap(world, index, x, y, True) >= 0 and _in_reach(world, from_x, from_y, x, y):
            ball.x, ball.y, gripper.held = x, y, NOTHING
            speed = falls * (_FALL_MM_S[0] + (_FALL_MM_S[1] - _FALL_MM_S[0]) * uniform(world))
            launch(world, index, speed * math.cos(angle), speed * math.sin(angle))
            pose_arm(world, gripper.arm)
            return True
    return False


def _seat(world: State, along: float, above: float) -> None:
    gripper = world.gripper
    gripper.held_along, gripper.held_above = along, above
    gripper.opening = 2 * _half_width(world, along, above) + 1e-6
    pose_arm(world, gripper.arm)


def _half_width(world: State, along: float, above: float) -> float:
    """Of a ball with its centre at a place, where the fingers meet it."""
    out = along - clip(along, world.body.arm_length_mm, arm_length(world))
    up = above - clip(above, -HALF_THICKNESS_MM, HALF_THICKNESS_MM)
    return math.sqrt(max(world.discs[0].radius ** 2 - out * out - up * up, 1e-12))


def _slope(world: State, along: float, above: float) -> float:
    """Of the ball's surface there. Beyond the pads' friction, the fingers squeeze it out."""
    return math.sqrt(max((world.discs[0].radius / _half_width(world, along, above)) ** 2 - 1, 0.0))


def _in_reach(world: State, from_x: float, from_y: float, x: float, y: float) -> bool:
    """Whether a ball can get from the jaws to a place: through no post, and over no wall round the robot."""
    for index in range(world.ball_count, world.disc_count):
        post = world.discs[index]
        dx, dy = to_segment(post.x, post.y, from_x, from_y, x + 1e-6, y)
        if dx * dx + dy * dy < (post.radius + world.discs[0].radius / 2) ** 2:
            return False
    return not behind_wall(world, x, y)
