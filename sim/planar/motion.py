"""Time passing: motors, the robot's motion and its collisions, in steps of 10 ms."""

from sim.motors import STEP_NS, STEP_S, command_speed, run_motor
from sim.planar.arm import pose_arm
from sim.planar.balls import begin_move, push_ball, roll_balls, take_back
from sim.planar.camera import scan
from sim.planar.contacts import robot_gap
from sim.planar.gripper import move_gripper
from sim.planar.pushing import gripper_gives_way, skid
from sim.planar.state import State, noise_index, note_contact, set_pose

_LONGEST_MOVE_MM = 1.9  # less than a finger's half thickness, so that nothing can pass through anything
_CORRECTIONS = 6  # of one move; a robot that still overlaps something after these is wedged
_GEARS_G = 40.0  # the inertia of both motors and their gears, as a mass at the tyres


def advance(world: State, time_ns: int) -> None:
    """Take all the steps that end by this time."""
    while world.time_ns + STEP_NS <= time_ns:
        world.time_ns += STEP_NS
        _step(world)
        if world.time_ns >= world.camera.scanned_ns + world.camera.period_ns:
            scan(world)


def put_robot(world: State, x: float, y: float, heading: float) -> None:
    """A hand puts it there, so nothing that its sensors or the search for contacts have kept is true."""
    set_pose(world.pose, x, y, heading)
    world.room, world.proximity.refreshed, world.proximity.shadowed = 0.0, -1, False
    scan(world)


def set_speed(world: State, left: int, right: int) -> None:
    """In pulses per 10 ms."""
    command_speed(world.left, left)
    command_speed(world.right, right)


def _step(world: State) -> None:
    body, left, right = world.body, world.left, world.right
    if body.turrets:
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
    fastest = abs(speed) + abs(turn) * world.extent * body.turrets
    left.measured, right.measured = left.speed, right.speed
    if world.rolling == 0 and world.room > fastest * STEP_S:
        world.room -= fastest * STEP_S
        _roll_on(world, speed, turn, STEP_S)
    else:
        _step_with_care(world, speed, turn, fastest)
    left.count += left.measured * STEP_S
    right.count += right.measured * STEP_S


def _step_with_care(world: State, speed: float, turn: float, fastest: float) -> None:
    body, pose = world.body, world.pose
    x, y, heading, free = pose.x, pose.y, pose.heading, True
    parts = 1 + int(max(fastest, world.rolling) * (STEP_S / _LONGEST_MOVE_MM))
    for _ in range(parts):
        world.room -= fastest * STEP_S / parts
        free &= _drive(world, speed, turn, STEP_S / parts)
        if world.rolling > 0:
            roll_balls(world, STEP_S / parts)
    if not free and world.stalls:
        travel = (pose.x - x) * pose.cos + (pose.y - y) * pose.sin
        arc = (pose.heading - heading) * body.wheel_base_mm / 2
        world.left.measured = (travel - arc) / (body.mm_per_pulse * STEP_S)
        world.right.measured = (travel + arc) / (body.mm_per_pulse * STEP_S)


def _roll_on(world: State, speed: float, turn: float, seconds: float) -> None:
    pose, half = world.pose, turn * seconds / 2
    vx, vy = speed * (pose.cos - half * pose.sin), speed * (pose.sin + half * pose.cos)
    set_pose(pose, pose.x + vx * seconds, pose.y + vy * seconds, pose.heading + 2 * half)


def _drive(world: State, speed: float, turn: float, seconds: float) -> bool:
    """Move the robot as far as things let it. Whether nothing held it back."""
    pose, contact = world.pose, world.contact
    x, y, heading, arm, free = pose.x, pose.y, pose.heading, world.gripper.arm, True
    _roll_on(world, speed, turn, seconds)
    if world.room > 0:
        return True
    begin_move(world)
    for _ in range(_CORRECTIONS):
        world.room = robot_gap(world)
        if world.room >= 0:
            return free
        note_contact(world, contact.part, contact.thing)
        if 0 <= contact.thing < world.ball_count:
            if push_ball(world, seconds):
                continue
            robot_gap(world)  # the ball is jammed, and is now as good as fixed
        _begin_blow(world, speed)
        if not gripper_gives_way(world):
            skid(world, x, y, heading)
            free = False
    set_pose(pose, x, y, heading)
    take_back(world)
    if world.gripper.arm != arm and robot_gap(world) < 0:
        pose_arm(world, arm)
    return False


def _begin_blow(world: State, speed: float) -> None:
    """A robot that has been running freely brings its kinetic energy to what it meets."""
    if world.time_ns - world.blow_ns > 5 * STEP_NS:
        world.energy_mj = (world.body.mass_g + _GEARS_G) * max(speed, 0.0) ** 2 / 2e6
    world.blow_ns = world.time_ns
