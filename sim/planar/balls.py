"""Balls on the floor: they roll, slow down and bounce. The constants are guesses, for light plastic."""

import math

from sim.planar.contacts import ball_gap
from sim.planar.state import ROBOT, State, note_contact

RESTITUTION = 0.6
DECELERATION_MM_S2 = 60.0
NUDGE_MM_S = 20.0  # the least that a touch gives a ball
_BOUNCES = 4  # in one move: a ball in a wedge needs several to find the way out


def roll_balls(world: State, seconds: float) -> None:
    world.room -= world.rolling * seconds
    world.rolling = 0.0
    for index in range(world.ball_count):
        ball = world.discs[index]
        if ball.vx != 0 or ball.vy != 0:
            _roll(world, index, seconds)


def shove(world: State, index: int, speed_mm_s: float) -> None:
    """The robot meets a ball at `world.contact`, closing on it at a speed."""
    ball, nx, ny = world.discs[index], world.contact.nx, world.contact.ny
    leaving = ball.vx * nx + ball.vy * ny
    push = max((1 + RESTITUTION) * (speed_mm_s - leaving), NUDGE_MM_S - leaving, 0.0)
    launch(world, index, ball.vx + push * nx, ball.vy + push * ny)


def launch(world: State, index: int, vx: float, vy: float) -> None:
    world.discs[index].vx, world.discs[index].vy = vx, vy
    world.rolling = max(world.rolling, math.sqrt(vx * vx + vy * vy))


def _roll(world: State, index: int, seconds: float) -> None:
    ball = world.discs[index]
    for _ in range(_BOUNCES):
        x, y = ball.x + ball.vx * seconds, ball.y + ball.vy * seconds
        if ball_gap(world, index, x, y, True) >= 0:
            ball.x, ball.y = x, y
            break
        _bounce(world, index)
    kept = max(0.0, 1 - DECELERATION_MM_S2 * seconds / math.sqrt(ball.vx**2 + ball.vy**2 + 1e-12))
    launch(world, index, ball.vx * kept, ball.vy * kept)


def _bounce(world: State, index: int) -> None:
    ball, thing, nx, ny = world.discs[index], world.contact.thing, world.contact.nx, world.contact.ny
    push = (1 + RESTITUTION) * max(ball.vx * nx + ball.vy * ny, 0.0)
    if thing == ROBOT:
        note_contact(world, world.contact.part, index)
    if 0 <= thing < world.ball_count:
        other = world.discs[thing]
        push = (1 + RESTITUTION) / 2 * max((ball.vx - other.vx) * nx + (ball.vy - other.vy) * ny, 0.0)
        launch(world, thing, other.vx + push * nx, other.vy + push * ny)
    ball.vx -= push * nx
    ball.vy -= push * ny
