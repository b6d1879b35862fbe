"""The gripper's motors: an arm and jaws that obey late, take time, and can stall."""

import math

from sim.geometry import clip
from sim.motors import STEP_S
from sim.planar.arm import off_arm, pose_arm
from sim.planar.balls import begin_move, push_ball, take_back
from sim.planar.contacts import arm_behind_wall, robot_gap
from sim.planar.grip import let_go, resistance, rest_on_floor, slide, squeeze
from sim.planar.pushing import lever_mm, skid
from sim.planar.state import (
    ARM,
    CLEARANCE_MM,
    HELD_BALL,
    NOTHING,
    ORDERS,
    TURRET,
    State,
    note_contact,
    seen_from,
    set_pose,
)

_LANDED_MM = 3.5  # an overlap deeper than one step can make means that the arm has come down on top


def order_gripper(world: State, arm: float, shut: bool) -> None:
    """Tell the arm and the jaws where to go. They start after their dead time."""
    gripper = world.gripper
    if arm != gripper.told_arm or shut != gripper.told_shut:
        gripper.given = min(gripper.given + 1, gripper.obeyed + ORDERS)  # a flood overwrites its last
        order = world.orders[(gripper.given - 1) % ORDERS]
        order.due_ns = world.time_ns + int(world.body.arm_dead_time_s * 1e9)
        order.arm, order.shut = gripper.told_arm, gripper.told_shut = arm, shut


def move_gripper(world: State) -> None:
    """One step of both motors."""
    gripper, body = world.gripper, world.body
    while gripper.obeyed < gripper.given and world.orders[gripper.obeyed % ORDERS].due_ns < world.time_ns:
        order = world.orders[gripper.obeyed % ORDERS]
        gripper.arm_goal, gripper.closing, gripper.obeyed = order.arm, order.shut, gripper.obeyed + 1
    goal = gripper.arm_goal + body.arm_sag * (gripper.held != NOTHING)
    if gripper.arm != clip(goal, gripper.highest, gripper.lowest):
        if not body.arm_jammed:
            _move_arm(world, clip(goal, gripper.highest, gripper.lowest))
    elif goal < gripper.highest:
        note_contact(world, ARM, TURRET)
    if body.jaws_jammed:
        return
    if gripper.held == NOTHING:
        if gripper.opening != (0.0 if gripper.closing else body.jaws_open_mm):
            _move_jaws(world)
    elif not gripper.closing:
        let_go(world)


def arm_reading(world: State) -> int:
    """In counts."""
    return int(clip(world.gripper.arm + world.body.arm_reading_offset, 0.0, 255.0) + 0.5)


def jaw_reading(world: State) -> int:
    """In counts."""
    return min(int(world.gripper.opening / world.body.jaw_mm_per_count + 0.5), 255)


def presence_reading(world: State) -> int:
    """Of the light barrier between the fingers."""
    return world.body.presence_full if _barrier_broken(world) else world.body.presence_empty


def _barrier_broken(world: State) -> bool:
    gripper, barrier = world.gripper, world.body.arm_length_mm + world.body.barrier_mm
    if gripper.held != NOTHING:
        return (gripper.held_along - barrier) ** 2 + gripper.held_above**2 < world.discs[0].radius ** 2
    beam_forward, beam_height = off_arm(gripper, barrier, 0.0)
    for index in range(world.disc_count):
        disc = world.discs[index]
        if beam_height < disc.height:
            forward, left = seen_from(world.pose, disc.x, disc.y)
            up = beam_height - disc.radius if index < world.ball_count else 0.0
            beside = max(abs(left) - gripper.opening / 2, 0.0)
            if (forward - beam_forward) ** 2 + up * up + beside * beside < disc.radius**2:
                return True
    return False


def _move_arm(world: State, goal: float) -> None:
    gripper, before, step = world.gripper, world.gripper.arm, world.body.arm_per_s * STEP_S
    pose_arm(world, clip(goal, before - step, before + step))
    if gripper.held != NOTHING:
        rest_on_floor(world)
    if not _makes_way(world, gripper.arm > before):
        pose_arm(world, before)
        take_back(world)


def _move_jaws(world: State) -> None:
    gripper, before, step = world.gripper, world.gripper.opening, world.body.jaws_mm_s * STEP_S
    gripper.opening = clip(before - step if gripper.closing else before + step, 0.0, world.body.jaws_open_mm)
    world.proximity.shadowed = False
    for index in range(world.ball_count if gripper.closing else 0):
        if gripper.held == NOTHING:
            squeeze(world, index, before)
    if gripper.held == NOTHING and not _makes_way(world, False):
        gripper.opening = before
        take_back(world)


def _makes_way(world: State, lowering: bool) -> bool:
    """Whether the gripper is clear where it has moved to, once whatever is weaker than it has given way.

    If it is not, the robot stays where it was.
    """
    contact, pose = world.contact, world.pose
    x, y, heading = pose.x, pose.y, pose.heading
    begin_move(world)
    for _ in range(4):
        world.room = robot_gap(world)
        if world.room >= 0:
            if lowering and arm_behind_wall(world):
                break
            return True
        note_contact(world, contact.part, contact.thing)
        if 0 <= contact.thing < world.ball_count:
            if not push_ball(world, STEP_S):
                break
        elif not (contact.gap > -_LANDED_MM and _forces_a_way(world, lowering)):
            break
    set_pose(pose, x, y, heading)
    return False


def _forces_a_way(world: State, lowering: bool) -> bool:
    """An arm that comes down against an upright face slides the ball in its jaws, or backs the robot off."""
    contact, pose = world.contact, world.pose
    forward, up = lever_mm(world)
    arm_n = world.body.arm_torque_n_mm / (abs(up) + world.body.wall_friction * abs(forward))
    ball_n = resistance(world)[0] if contact.part == HELD_BALL and lowering else math.inf
    if ball_n < min(arm_n, world.traction_n):
        slide(world, CLEARANCE_MM - contact.gap, contact.thing)
    elif arm_n > world.traction_n:
        skid(world, pose.x, pose.y, pose.heading)
    return arm_n > min(ball_n, world.traction_n)
