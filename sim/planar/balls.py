"""Balls on the floor: they are pushed, roll, slow down and bounce."""

import math

from sim.planar.contacts import ball_gap, robot_gap
from sim.planar.state import CLEARANCE_MM, ROBOT, State, note_contact

RESTITUTION = 0.2  # a spinning ball gives little back
_ROLLING_SHARE = 0.8  # of the speed of a push: a skidding ball loses some as it starts to roll
_WEDGED = 0.35  # a push whose level part is less than this only presses the ball on the floor
_BOUNCES = 4  # in one move: a ball in a wedge needs several to find the way out
_LONGEST_PUSH_MM = 8.0


def roll_balls(world: State, seconds: float) -> None:
    """Move every ball that is rolling."""
    world.room -= world.rolling * seconds
    world.rolling = 0.0
    for index in range(world.ball_count):
        ball = world.discs[index]
        if ball.vx != 0 or ball.vy != 0:
            _roll(world, index, seconds)


def push_ball(world: State, seconds: float) -> bool:
    """Move the ball at `world.contact` out of the robot's way, along whatever it meets. Whether it went."""
    contact = world.contact
    index, nx, ny, depth = contact.thing, contact.nx, contact.ny, CLEARANCE_MM - contact.gap
    ball, level = world.discs[index], nx * nx + ny * ny
    if level < _WEDGED**2:
        return False
    x, y = ball.x + nx * depth / level, ball.y + ny * depth / level
    for _ in range(2 * _BOUNCES):
        gap = ball_gap(world, index, x, y, True)
        dx, dy = x - ball.x, y - ball.y
        if dx * dx + dy * dy > _LONGEST_PUSH_MM**2:
            break
        if gap >= 0:
            ball.x, ball.y, rate = x, y, _ROLLING_SHARE / seconds
            ball.pushed_x, ball.pushed_y = ball.pushed_x + dx, ball.pushed_y + dy
            launch(world, index, ball.vx + rate * dx, ball.vy + rate * dy)
            return True
        if 0 <= contact.thing < world.ball_count:
            launch(world, contact.thing, -gap * contact.nx / seconds, -gap * contact.ny / seconds)
        x, y = x + (1.5 * gap - CLEARANCE_MM) * contact.nx, y + (1.5 * gap - CLEARANCE_MM) * contact.ny
    return False


def begin_move(world: State) -> None:
    """Call before the robot pushes any ball in a move that it may have to take back."""
    for index in range(world.ball_count):
        world.discs[index].pushed_x = world.discs[index].pushed_y = 0.0


def take_back(world: State) -> None:
    """The robot has gone back to where it was. If it has pushed a ball to there, the balls go back too."""
    for index in range(world.ball_count if robot_gap(world) < 0 else 0):
        ball = world.discs[index]
        ball.x, ball.y = ball.x - ball.pushed_x, ball.y - ball.pushed_y


def launch(world: State, index: int, vx: float, vy: float) -> None:
    """Set a ball rolling, in mm/s."""
    world.discs[index].vx, world.discs[index].vy = vx, vy
    world.rolling = max(world.rolling, math.sqrt(vx * vx + vy * vy))


def _roll(world: State, index: int, seconds: float) -> None:
    ball = world.discs[index]
    speed = math.sqrt(ball.vx**2 + ball.vy**2 + 1e-12)
    for _ in range(_BOUNCES):
        x, y = ball.x + ball.vx * seconds, ball.y + ball.vy * seconds
        if ball_gap(world, index, x, y, True) >= 0:
            ball.x, ball.y = x, y
            break
        _bounce(world, index)
    kept = max(0.0, 1 - world.body.ball_deceleration_mm_s2 * seconds / speed)
    launch(world, index, ball.vx * kept, ball.vy * kept)


def _bounce(world: State, index: int) -> None:
    ball, contact, thing = world.discs[index], world.contact, world.contact.thing
    level = math.sqrt(contact.nx**2 + contact.ny**2) + 1e-12
    nx, ny = contact.nx / level, contact.ny / level
    push = (1 + RESTITUTION) * max(ball.vx * nx + ball.vy * ny, 0.0)
    if thing == ROBOT:
        note_contact(world, contact.part, index)
    if 0 <= thing < world.ball_count:
        other = world.discs[thing]
        push = (1 + RESTITUTION) / 2 * max((ball.vx - other.vx) * nx + (ball.vy - other.vy) * ny, 0.0)
        launch(world, thing, other.vx + push * nx, other.vy + push * ny)
    ball.vx -= push * nx
    ball.vy -= push * ny
