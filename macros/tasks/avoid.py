"""Drive fast and straight without hitting anything, for ever, in the looping corridor of a bare robot.

The measure is the fitness of Floreano and Mondada (1994), "Automatic creation of an autonomous agent".
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, NamedTuple

from khepera.tick import Command, Senses, drive
from khepera.units import MAX_READING, WHEEL_BASE_MM
from macros.parts import open_side
from macros.sensing import drive_clear, room_to_drive_mm
from macros.states import Bins
from macros.task import Evidence, Macro, Memory, Reward, Task
from macros.tasks.tuned import TUNED

TOP_MM_S = 80.0
STEP_S = 0.3
NEAR_MM, SEEN_MM = 25.0, 45.0


class Side(IntEnum):
    LEFT = 1
    RIGHT = -1


class State(NamedTuple):
    gap_mm: Annotated[float, Bins(NEAR_MM, SEEN_MM)]
    way_out: Side


@dataclass
class Seen(Memory):
    blocked: bool = False
    way_out: int = Side.LEFT
    time_s: float = 0  # these three as of the last decision
    travel_mm: float = 0
    heading_deg: float = 0


def perceive(senses: Senses, memory: Seen) -> State:
    """The way out is chosen when something comes into sight, and kept: else a corner would hold the robot."""
    gap_mm = room_to_drive_mm(senses)
    if not memory.blocked:
        memory.way_out = int(open_side(senses))
    memory.blocked = gap_mm < SEEN_MM
    return State(gap_mm, Side.LEFT if memory.way_out > 0 or not memory.blocked else Side.RIGHT)


def fitness(senses: Senses, memory: Seen) -> float:
    """Speed × straightness × clearance, each from 0 to 1, by the wheel counters and the highest reading."""
    most_mm = TOP_MM_S * (senses.time_s - memory.time_s)
    forward = abs(senses.travel_mm - memory.travel_mm) / most_mm
    turn = math.radians(abs(senses.heading_deg - memory.heading_deg)) * WHEEL_BASE_MM / 2 / most_mm
    memory.time_s, memory.travel_mm, memory.heading_deg = senses.time_s, senses.travel_mm, senses.heading_deg
    highest = 0
    for reading in senses.proximity:
        highest = max(highest, reading)
    return min(max(forward, turn), 1.0) * (1 - math.sqrt(min(turn, 1.0))) * (1 - highest / MAX_READING)


def forward(senses: Senses, memory: Seen) -> Command:
    return drive_clear(senses, TOP_MM_S, 0)


def veer_left(senses: Senses, memory: Seen) -> Command:
    return drive_clear(senses, 56, 50)


def veer_right(senses: Senses, memory: Seen) -> Command:
    return drive_clear(senses, 56, -50)


def spin_left(senses: Senses, memory: Seen) -> Command:
    return drive(0, 120)


def spin_right(senses: Senses, memory: Seen) -> Command:
    return drive(0, -120)


def handcrafted(state: State) -> str:
    if state.gap_mm >= SEEN_MM:
        return "forward"
    return "spin_left" if state.way_out == Side.LEFT else "spin_right"


def judge(trial: Evidence) -> bool:
    """It touched nothing in the whole period."""
    return trial.end.contacts == trial.start.contacts


task = Task(
    name="avoid",
    state=State,
    perceive=perceive,
    memory=Seen(),
    macros=[Macro(each, lasts_s=STEP_S) for each in (forward, veer_left, veer_right, spin_left, spin_right)],
    handcrafted=handcrafted,
    reward=Reward(fitness),
    success=None,
    judge=judge,
    arena={
        "width_mm": 800,
        "height_mm": 600,
        "balls": 0,
        "stick": None,
        "polygons": [{"corners_mm": [(230, 230), (570, 230), (570, 320), (400, 380), (230, 320)]}],
    },
    max_decisions=80,
    discount=0.9,
    learner_settings=TUNED["avoid"],
)
