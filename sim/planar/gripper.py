"""The gripper's mechanics: an arm and jaws that take time and can stall, and a grip that can fail."""

import math

from khepera.models import FINGERS_MM
from sim.geometry import clip, to_segment
from sim.motors import STEP_S
from sim.planar.balls import launch, shove
from sim.planar.contacts import (
    LOW_LIFT,
    ball_gap,
    behind_wall,
    finger_end,
    fingers_behind_wall,
    held_ball_place,
    lift,
    robot_gap,
)
from sim.planar.state import NOTHING, State, ahead, note_contact, seen_from, uniform

BARRIER_MM = FINGERS_MM - 15  # beyond the body: the light barrier is half way along the 30 mm fingers
FIRMNESS_MM_S = (25.0, 70.0)
JUMP_MM_S = (100.0, 250.0)  # the squeezed ball springs out of the jaws
LOOSE_DROPS_PER_S = 5.0
_SHALLOW_MM = 4.0  # a ball this near the ends of the fingers is held only loosely
_GRAZE_MM = 4.0  # a finger that comes down this near a ball's edge pushes it aside; otherwise it rests on it


def move_gripper(world: State) -> None:
    gripper = world.gripper
    if gripper.arm != min(gripper.arm_goal, world.body.arm_floor):
        _move_arm(world)
    if gripper.held == NOTHING:
        if gripper.opening != (0.0 if gripper.closing else world.body.jaws_open_mm):
            _move_jaws(world)
    elif not gripper.closing or (lift(world) > 0 and uniform(world) < gripper.drops_per_s * STEP_S):
        _let_go(world, 0.0, 60 * uniform(world))


def knock(world: State, speed_mm_s: float) -> None:
    """The held ball strikes the fixed thing at `world.contact`."""
    if speed_mm_s > world.gripper.firmness:
        on_stick = world.contact.thing == world.stick
        side = math.copysign(math.pi / 2 + 0.6 * uniform(world), uniform(world) - 0.5)
        if _let_go(world, side, _between(world, JUMP_MM_S)) and on_stick:
            world.gripper.knocked_out += 1
            world.gripper.knocked_ns = world.time_ns


def barrier_broken(world: State) -> bool:
    if world.gripper.held != NOTHING:
        return True
    for index in range(world.disc_count if lift(world) < LOW_LIFT else 0):
        disc = world.discs[index]
        forward, left = seen_from(world.pose, disc.x, disc.y)
        across = abs(forward - world.body.infrared.radius_mm - BARRIER_MM) < disc.radius
        if across and abs(left) < world.gripper.opening / 2:
            return True
    return False


def _move_arm(world: State) -> None:
    gripper, before, step = world.gripper, world.gripper.arm, world.body.arm_per_s * STEP_S
    gripper.arm = clip(min(gripper.arm_goal, world.body.arm_floor), before - step, before + step)
    if gripper.arm > before and _stalls(world):
        gripper.arm = before


def _move_jaws(world: State) -> None:
    gripper, before, step = world.gripper, world.gripper.opening, world.body.jaws_mm_s * STEP_S
    gripper.opening = clip(before - step if gripper.closing else before + step, 0.0, world.body.jaws_open_mm)
    if gripper.closing and lift(world) < LOW_LIFT:
        for index in range(world.ball_count):
            if gripper.held == NOTHING:
                _squeeze(world, index, before)
    if gripper.held == NOTHING and _stalls(world):
        gripper.opening = before


def _stalls(world: State) -> bool:
    world.room = 0.0
    gap = robot_gap(world)
    if gap < 0:
        note_contact(world, world.contact.part, world.contact.thing)
    if -_GRAZE_MM < gap < 0 and 0 <= world.contact.thing < world.ball_count:
        shove(world, world.contact.thing, 0.0)
    return gap < 0 or fingers_behind_wall(world)


def _squeeze(world: State, index: int, opening_before: float) -> None:
    """Closing fingers bring a ball between them to the middle, and grip it there."""
    gripper, ball = world.gripper, world.discs[index]
    forward, left = seen_from(world.pose, ball.x, ball.y)
    if not (0 < forward < finger_end(world) and abs(left) < opening_before / 2):
        return
    slack = max(gripper.opening / 2 - ball.radius - 1e-6, 0.0)
    forward = max(forward, world.body.infrared.radius_mm + ball.radius + 1e-6)
    x, y = ahead(world.pose, forward, clip(left, -slack, slack))
    if ball_gap(world, index, x, y, False) < 0:
        return
    ball.x, ball.y, ball.vx, ball.vy = x, y, 0.0, 0.0
    if slack == 0:
        loose = forward > finger_end(world) - _SHALLOW_MM or uniform(world) < world.body.miss_chance
        gripper.held, gripper.held_forward, gripper.opening = index, forward, 2 * ball.radius + 1e-6
        gripper.firmness = _between(world, FIRMNESS_MM_S)
        gripper.drops_per_s = LOOSE_DROPS_PER_S if loose else world.body.drops_per_s


def _let_go(world: State, bearing: float, speed_mm_s: float) -> bool:
    """The ball leaves the jaws at a bearing, and lands on the nearest free floor that way. Whether it did."""
    gripper, index = world.gripper, world.gripper.held
    ball = world.discs[index]
    from_x, from_y = held_ball_place(world)
    set_down = bearing == 0 and lift(world) < LOW_LIFT
    for attempt in range(24):
        # Ever farther off, to either side by turns.
        angle = world.pose.heading + (bearing + attempt // 8 * 0.8) * (1 - attempt % 2 * 2)
        distance = 0.0 if set_down and attempt == 0 else ball.radius * (1 + attempt % 8 // 2 * 0.5)
        x, y = from_x + distance * math.cos(angle), from_y + distance * math.sin(angle)
        if ball_gap(world, index, x, y, True) >= 0 and _in_reach(world, from_x, from_y, x, y):
            ball.x, ball.y, gripper.held, world.room = x, y, NOTHING, 0.0
            if distance > 0:
                launch(world, index, speed_mm_s * math.cos(angle), speed_mm_s * math.sin(angle))
            return True
    return False


def _in_reach(world: State, from_x: float, from_y: float, x: float, y: float) -> bool:
    """Whether a ball can get from the jaws to a place: it clears no post, and no wall round the robot."""
    for index in range(world.ball_count, world.disc_count):
        post = world.discs[index]
        if (
            math.hypot(*to_segment(post.x, post.y, from_x, from_y, x + 1e-6, y))
            < post.radius + 0.9 * world.discs[0].radius
        ):
            return False
    return not behind_wall(world, x, y)


def _between(world: State, limits: tuple[float, float]) -> float:
    return limits[0] + (limits[1] - limits[0]) * uniform(world)
