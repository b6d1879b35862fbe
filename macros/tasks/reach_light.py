"""Find the way to a lamp, which stands on a low, light post in an empty arena.

Nothing else can come between the robot and the lamp, so it has arrived when it faces the light and its way is
blocked. That holds for a lamp of any strength.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from khepera.tick import AMBIENT, DONE, Command, Senses, drive
from macros.parts import (
    Flag,
    between,
    closing_rate,
    cruising_mm_s,
    enter,
    has_moved,
    has_turned,
    limited,
    move_to_goal,
    open_side,
    steady,
    travelled_mm,
    turn_to_goal,
    turned_deg,
)
from macros.sensing import Direction, Lamp, crowding_mm, room_ahead_mm, watch_lamp
from macros.task import Evidence, Macro, Memory, Task
from macros.tasks.tuned import TUNED

BLOCKED_MM = 38.0
START, TURN, DRIVE, FACE_ANY_WAY = range(4)


class State(NamedTuple):
    lamp: Direction
    blocked: bool
    at_lamp: bool


@dataclass
class Seen(Memory):
    lamp: Lamp = field(default_factory=Lamp)
    blocked: Flag = field(default_factory=Flag)
    far_mm: float = 0  # the travel at which `leave` has gone far enough


def perceive(senses: Senses, memory: Seen) -> State:
    watch_lamp(memory.lamp, senses)
    steady(memory.blocked, room_ahead_mm(senses) < BLOCKED_MM + 8 * memory.blocked.on, 2)
    lamp, blocked = memory.lamp.direction, memory.blocked.on
    return State(lamp, blocked, blocked and lamp == Direction.AHEAD)  # type: ignore[arg-type]


def forward(senses: Senses, memory: Seen) -> Command:
    return DONE if travelled_mm(memory, senses) > 150 else _cruise(senses)


def turn_left(senses: Senses, memory: Seen) -> Command:
    return DONE if turned_deg(memory, senses) > 150 else drive(0, 15 * closing_rate(senses))


def turn_right(senses: Senses, memory: Seen) -> Command:
    return DONE if turned_deg(memory, senses) < -150 else drive(0, -15 * closing_rate(senses))


def back_off(senses: Senses, memory: Seen) -> Command:
    memory.goal = -30
    return DONE if has_moved(memory, senses) else move_to_goal(memory, senses)


def leave(senses: Senses, memory: Seen) -> Command:
    """Between unattended trials: turn from the lamp, bounce about for a while, and face any way."""
    if memory.phase == START:
        memory.far_mm = senses.travel_mm + between(memory, 250, 500)
        enter(memory, senses, TURN, (memory.lamp.bearing_deg + between(memory, -50, 50)) % 360 - 180)
    if memory.phase == DRIVE and senses.travel_mm > memory.far_mm:
        enter(memory, senses, FACE_ANY_WAY, between(memory, -180, 180))
    elif memory.phase == DRIVE and memory.blocked.on:
        enter(memory, senses, TURN, open_side(senses) * between(memory, 40, 100))
    if memory.phase == DRIVE:
        return _cruise(senses)
    if not has_turned(memory, senses):
        return turn_to_goal(memory, senses)
    if memory.phase == FACE_ANY_WAY:
        return DONE
    enter(memory, senses, DRIVE, 0.0)
    return drive(0, 0)


def _cruise(senses: Senses) -> Command:
    return drive(cruising_mm_s(senses), limited(6 * crowding_mm(senses, 20.0), 60.0))


def handcrafted(state: State) -> str:
    if state.lamp in (Direction.AHEAD, Direction.UNSEEN) and not state.blocked:
        return "forward"
    return "turn_right" if state.lamp == Direction.RIGHT else "turn_left"


def judge(trial: Evidence) -> bool:
    """The robot's centre is within 130 mm of a lamp's."""
    end = trial.end
    return any(abs(complex(end.x_mm - lamp.x_mm, end.y_mm - lamp.y_mm)) < 130 for lamp in trial.arena.lights)


task = Task(
    name="reach the light",
    state=State,
    perceive=perceive,
    memory=Seen(),
    reads=AMBIENT,
    macros=[
        Macro(forward, needs="not blocked", limit_s=10),
        Macro(turn_left, limit_s=10),
        Macro(turn_right, limit_s=10),
        Macro(back_off, aim="not blocked"),
    ],
    handcrafted=handcrafted,
    tidy=Macro(leave, limit_s=60),
    judge=judge,
    arena={
        "width_mm": 700,
        "height_mm": 600,
        "balls": 0,
        "stick": None,
        "obstacles": [{"x_mm": 520, "y_mm": 420, "diameter_mm": 70, "height_mm": 30}],
        "lights": [{"x_mm": 520, "y_mm": 420}],
        "zones": [{"name": "far", "x1_mm": 0, "y1_mm": 0, "x2_mm": 330, "y2_mm": 600}],
        "starts": [{"zone": "far"}],
    },
    needs=["lights", "obstacles"],
    max_decisions=100,
    learner_settings=TUNED["reach-light"],
)
