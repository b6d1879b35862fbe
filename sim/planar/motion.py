"""Time passing: motors, the robot's motion and its collisions, in steps of 10 ms."""

from khepera.models import FINGERS_MM
from sim.motors import STEP_NS, STEP_S, command_speed, run_motor
from sim.planar.balls import roll_balls, shove
from sim.planar.camera import scan
from sim.planar.contacts import TUCKED_LIFT, lift, robot_gap
from sim.planar.gripper import knock, move_gripper
from sim.planar.state import HELD_BALL, SHELL, State, noise_index, note_contact, set_pose

_LONGEST_MOVE_MM = 1.9  # less than a finger's radius, so that nothing can pass through anything
_SLIDING_SINE = 0.5  # the robot slides along what it meets at under 30°; head on, its tyres hold it


def advance(world: State, time_ns: int) -> None:
    while world.time_ns + STEP_NS <= time_ns:
        world.time_ns += STEP_NS
        _step(world)
        if world.time_ns >= world.camera.scanned_ns + world.camera.period_ns:
            scan(world)


def set_speed(world: State, left: int, right: int) -> None:
    command_speed(world.left, left)
    command_speed(world.right, right)


def _step(world: State) -> None:
    body, left, right = world.body, world.left, world.right
    move_gripper(world)
    run_motor(left, body.motor_lag_s)
    run_motor(right, body.motor_lag_s)
    if left.speed == 0 and right.speed == 0 and world.rolling == 0:
        left.measured = right.measured = 0.0
        return
    at = noise_index(world)
    left_mm_s = left.speed * body.mm_per_pulse * (1 - body.wheel_mismatch + body.slip * world.noise[at])
    right_mm_s = right.speed * body.mm_per_pulse * (1 + body.wheel_mismatch + body.slip * world.noise[at + 1])
    speed, turn = (left_mm_s + right_mm_s) / 2, (right_mm_s - left_mm_s) / body.wheel_base_mm
    fastest = abs(speed)
    if lift(world) < TUCKED_LIFT:
        fastest += abs(turn) * (body.infrared.radius_mm + 2 * FINGERS_MM)
    parts = 1 + int(max(fastest, world.rolling) * (STEP_S / _LONGEST_MOVE_MM))
    seconds, free = STEP_S / parts, 0
    for _ in range(parts):
        world.room -= fastest * seconds
        free += _drive(world, speed, turn, seconds)
        if world.rolling > 0:
            roll_balls(world, seconds)
    turning = 1.0 if free == parts else body.blocked_spin + (1 - body.blocked_spin) * free / parts
    for wheel in (left, right):
        wheel.measured = wheel.speed * turning
        wheel.count += wheel.measured * STEP_S


def _drive(world: State, speed: float, turn: float, seconds: float) -> bool:
    """Move the robot if it can move. Whether it did."""
    pose, contact = world.pose, world.contact
    x, y, heading, half = pose.x, pose.y, pose.heading, turn * seconds / 2
    vx, vy = speed * (pose.cos - half * pose.sin), speed * (pose.sin + half * pose.cos)
    set_pose(pose, x + vx * seconds, y + vy * seconds, heading + 2 * half)
    if world.room > 0:
        return True
    world.room = robot_gap(world)
    if world.room >= 0:
        return True
    note_contact(world, contact.part, contact.thing)
    closing = vx * contact.nx + vy * contact.ny
    on_ball = 0 <= contact.thing < world.ball_count
    if contact.part == SHELL and not on_ball and closing < _SLIDING_SINE * abs(speed):
        push = contact.gap - 1e-9
        pose.x, pose.y = pose.x + push * contact.nx, pose.y + push * contact.ny
        if robot_gap(world) >= 0:
            return True
        set_pose(pose, x, y, heading)
        return False
    set_pose(pose, x, y, heading + 2 * half if lift(world) >= TUCKED_LIFT else heading)
    if on_ball:
        shove(world, contact.thing, closing)
    elif contact.part == HELD_BALL:
        knock(world, closing)
    return False
