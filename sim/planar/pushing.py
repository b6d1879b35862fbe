"""What gives way when the robot pushes on something fixed: the ball in its jaws, its arm, or its tyres.

Forces are compared, not integrated. The weakest gives way, and a moving robot spends its energy on top.
"""

import math

from sim.body import PIVOT_FORWARD_MM
from sim.planar.arm import pose_arm
from sim.planar.grip import resistance, slide
from sim.planar.state import CLEARANCE_MM, HELD_BALL, SHELL, State, seen_from, set_pose

_FRONTAL = 0.5  # the cosine of the widest angle from which a push bears on the ball or lifts the arm


def gripper_gives_way(world: State) -> bool:
    """The robot drives its arm or its ball into the thing at `world.contact`. Whether either yielded."""
    contact, gripper, body = world.contact, world.gripper, world.body
    frontal = contact.nx * world.pose.cos + contact.ny * world.pose.sin
    if contact.part == SHELL or frontal < _FRONTAL:
        return False
    forward, up = lever_mm(world)
    lifts = gripper.arm > gripper.highest and not body.arm_jammed and up > body.wall_friction * forward
    arm_n = body.arm_torque_n_mm / (up - body.wall_friction * forward) if lifts else math.inf
    ball_n = resistance(world)[0] if contact.part == HELD_BALL else math.inf
    distance = (CLEARANCE_MM - contact.gap) / frontal
    excess_n = min(arm_n, ball_n) / frontal - world.traction_n
    if excess_n > 0:
        distance = min(distance, world.energy_mj / excess_n)
        world.energy_mj = max(world.energy_mj - distance * excess_n, 0.0) if distance > 0 else 0.0
    if distance < 1e-6:
        return False
    if ball_n <= arm_n:
        slide(world, distance, contact.thing)
    else:
        counts = math.degrees(distance / up) / body.arm_deg_per_count
        pose_arm(world, max(gripper.arm - counts, gripper.highest))
    return True


def lever_mm(world: State) -> tuple[float, float]:
    """How far `world.contact` is ahead of the arm's pivot, and above it."""
    forward = seen_from(world.pose, world.contact.x, world.contact.y)[0] - PIVOT_FORWARD_MM
    if world.contact.part == HELD_BALL:
        return (
            forward,
            world.gripper.held_along * world.gripper.sin + world.gripper.held_above * world.gripper.cos,
        )
    return forward, min(
        forward * world.gripper.sin / max(world.gripper.cos, 0.1), world.body.arm_length_mm * 1.5
    )


def skid(world: State, from_x: float, from_y: float, from_heading: float) -> None:
    """Move the robot out of `world.contact`, which it met on its way from a pose.

    A force on skidding tyres moves the robot along it and turns it by its moment (Lynch, Maekawa and Tanie,
    1992). The point of contact sticks if friction allows, and otherwise slides.
    """
    contact, pose = world.contact, world.pose
    level = math.sqrt(contact.nx**2 + contact.ny**2) + 1e-9
    nx, ny, depth = contact.nx / level, contact.ny / level, (CLEARANCE_MM - contact.gap) / max(level, 0.5)
    rx, ry, turning = contact.x - pose.x, contact.y - pose.y, (2 / world.body.wheel_base_mm) ** 2
    normal_arm, tangent_arm = rx * ny - ry * nx, rx * nx + ry * ny
    slid = (pose.y - from_y) * nx - (pose.x - from_x) * ny + (pose.heading - from_heading) * tangent_arm
    nn, nt, tt = 1 + turning * normal_arm**2, turning * normal_arm * tangent_arm, 1 + turning * tangent_arm**2
    normal, tangent = depth * tt - slid * nt, slid * nn - depth * nt
    friction = world.body.wall_friction
    ratio = tangent / normal if abs(tangent) < friction * normal else math.copysign(friction, tangent)
    force = depth / max(nn + ratio * nt, 0.5)
    x, y = pose.x - force * (nx - ratio * ny), pose.y - force * (ny + ratio * nx)
    set_pose(pose, x, y, pose.heading - force * turning * (normal_arm + ratio * tangent_arm))
