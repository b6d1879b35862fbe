"""Keep a wall on the right and get as far along it as possible, for ever, round corners of both kinds."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, NamedTuple

from khepera.tick import LEFT_DIAGONAL, RIGHT, RIGHT_DIAGONAL, Command, Senses, drive
from macros.sensing import BUMPER_MM, drive_clear, room_ahead_mm, room_mm
from macros.states import Bins
from macros.task import Evidence, Macro, Memory, Reward, Task
from macros.tasks.tuned import TUNED

STEP_S = 0.3
CLOSE_MM, SEEN_MM = 15.0, 42.0
CLOSING_MM = 30.0  # by the diagonal sensor: the robot is heading into the wall
SEARCH_MM = 300.0  # enough to round the end of a thin wall


class Wall(IntEnum):
    CLOSE = 0
    BESIDE = 1
    JUST_LOST = 2
    LOST = 3


class State(NamedTuple):
    wall: Wall
    diagonal_mm: Annotated[float, Bins(CLOSING_MM)]
    blocked: bool


@dataclass
class Seen(Memory):
    travel_mm: float = 0  # as of the last tick
    lost_at_mm: float = -1e9


def perceive(senses: Senses, memory: Seen) -> State:
    right_mm = room_mm(senses, RIGHT)
    if right_mm < SEEN_MM:
        memory.lost_at_mm = senses.travel_mm + SEARCH_MM
        wall = Wall.CLOSE if right_mm < CLOSE_MM else Wall.BESIDE
    else:
        wall = Wall.JUST_LOST if senses.travel_mm < memory.lost_at_mm else Wall.LOST
    blocked = room_ahead_mm(senses) < SEEN_MM or room_mm(senses, LEFT_DIAGONAL) < BUMPER_MM
    return State(wall, room_mm(senses, RIGHT_DIAGONAL), blocked)


def followed_mm(senses: Senses, memory: Seen) -> float:
    """Travel beside the wall, neither too close to it nor out of its sight."""
    step_mm, memory.travel_mm = senses.travel_mm - memory.travel_mm, senses.travel_mm
    return step_mm if CLOSE_MM <= room_mm(senses, RIGHT) < SEEN_MM else 0.0


def forward(senses: Senses, memory: Seen) -> Command:
    return drive_clear(senses, 80, 0)


def veer_left(senses: Senses, memory: Seen) -> Command:
    return drive_clear(senses, 56, 35)


def veer_right(senses: Senses, memory: Seen) -> Command:
    return drive_clear(senses, 56, -50)


def spin_left(senses: Senses, memory: Seen) -> Command:
    return drive(0, 85)


def handcrafted(state: State) -> str:
    if state.blocked:
        return "spin_left"
    if state.diagonal_mm < CLOSING_MM:
        return "veer_left"
    return "veer_right" if state.wall == Wall.JUST_LOST else "forward"


def judge(trial: Evidence) -> bool:
    """It touched nothing, and ended with its centre within 110 mm of a wall."""
    end = trial.end
    walls = trial.arena.all_walls
    return end.contacts == trial.start.contacts and any(w.gap_mm(end.x_mm, end.y_mm) < 110 for w in walls)


task = Task(
    name="follow the wall",
    state=State,
    perceive=perceive,
    memory=Seen(),
    macros=[Macro(each, lasts_s=STEP_S) for each in (forward, veer_left, veer_right, spin_left)],
    handcrafted=handcrafted,
    reward=Reward(followed_mm, per="tick"),
    success=None,
    judge=judge,
    arena={
        "width_mm": 700,
        "height_mm": 500,
        "balls": 0,
        "stick": None,
        "blocks": [{"x1_mm": 280, "y1_mm": 0, "x2_mm": 420, "y2_mm": 250}],
    },
    max_decisions=100,
    discount=0.9,
    learner_settings=TUNED["follow-wall"],
)
