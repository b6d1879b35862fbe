"""The arm's shape: two side bars, a crossbar and two fingers, which turn about a pivot behind the centre.

In the arm's own frame a place is `along` it from the pivot, and `above` its middle plane.
"""

import math

from sim.body import ARM_THICKNESS_MM, ARM_WIDTH_MM, PIVOT_FORWARD_MM, PIVOT_HEIGHT_MM
from sim.planar.state import NOTHING, Gripper, State, ahead

HALF_THICKNESS_MM, HALF_WIDTH_MM = ARM_THICKNESS_MM / 2, ARM_WIDTH_MM / 2


def pose_arm(world: State, value: float) -> None:
    """Put the arm at a value in counts. Call it too when the jaws or the ball in them have moved."""
    gripper, body = world.gripper, world.body
    angle = math.radians(body.arm_floor_deg + (body.arm_floor - value) * body.arm_deg_per_count)
    gripper.arm, gripper.cos, gripper.sin = value, math.cos(angle), math.sin(angle)
    world.proximity.shadowed, world.room, world.extent = False, 0.0, body.infrared.radius_mm
    if body.turrets:
        reach = max(front_mm(gripper, arm_length(world), math.inf), -PIVOT_FORWARD_MM)
        world.extent = max(world.extent, math.sqrt(reach * reach + HALF_WIDTH_MM**2))
    if gripper.held != NOTHING:
        forward, _ = held_ball(gripper)
        world.extent = max(world.extent, abs(forward) + world.discs[0].radius)


def arm_length(world: State) -> float:
    """From the pivot to the fingertips."""
    return world.body.arm_length_mm + world.body.finger_length_mm


def front_mm(gripper: Gripper, along: float, height: float) -> float:
    """How far ahead of the centre the arm reaches, counting what is within `along` and below a height."""
    rise = height - PIVOT_HEIGHT_MM + HALF_THICKNESS_MM * gripper.cos
    if along * gripper.sin > rise:
        along = rise / gripper.sin
    return PIVOT_FORWARD_MM + along * max(gripper.cos, 0.0) + HALF_THICKNESS_MM * abs(gripper.sin)


def on_arm(gripper: Gripper, forward: float, height: float) -> tuple[float, float]:
    """From the robot's frame to the arm's."""
    forward, up = forward - PIVOT_FORWARD_MM, height - PIVOT_HEIGHT_MM
    return forward * gripper.cos + up * gripper.sin, up * gripper.cos - forward * gripper.sin


def off_arm(gripper: Gripper, along: float, above: float) -> tuple[float, float]:
    """From the arm's frame to the robot's: forward, and the height."""
    forward = PIVOT_FORWARD_MM + along * gripper.cos - above * gripper.sin
    return forward, PIVOT_HEIGHT_MM + along * gripper.sin + above * gripper.cos


def held_ball(gripper: Gripper) -> tuple[float, float]:
    """How far forward, and how high, the centre of the ball in the jaws is."""
    return off_arm(gripper, gripper.held_along, gripper.held_above)


def held_ball_place(world: State) -> tuple[float, float]:
    """The same in the arena's frame."""
    return ahead(world.pose, held_ball(world.gripper)[0], 0.0)
