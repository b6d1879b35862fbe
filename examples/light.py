"""Reach a lamp. This needs no turret: the robot's eight sensors also measure ambient light."""

from dataclasses import dataclass, field
from typing import NamedTuple

from khepera.tick import AMBIENT, DONE, FRONT_LEFT, FRONT_RIGHT, Command, Senses, drive
from macros import Macro, Memory, Task
from macros.parts import (
    Flag,
    between,
    cruising_mm_s,
    enter,
    gap_ahead_mm,
    has_moved,
    has_turned,
    move_to_goal,
    steady,
    travelled_mm,
    turn_to_goal,
)


class State(NamedTuple):
    clear: bool
    light_ahead: bool
    light_left: bool
    at_light: bool  # the goal comes last


@dataclass(frozen=True)
class Thresholds:
    """An ambient reading falls as the light grows."""

    clear_mm: float = 25
    bright: float = 100
    dim: float = 200


@dataclass
class Seen(Memory):
    thresholds: Thresholds = field(default_factory=Thresholds)
    blocked: Flag = field(default_factory=Flag)
    ahead: Flag = field(default_factory=Flag)
    left: Flag = field(default_factory=Flag)
    there: Flag = field(default_factory=Flag)


def perceive(senses: Senses, memory: Seen) -> State:
    ambient, limits = senses.ambient, memory.thresholds
    front = min(ambient[FRONT_LEFT], ambient[FRONT_RIGHT])
    steady(memory.blocked, gap_ahead_mm(senses) < limits.clear_mm, 2)
    steady(memory.ahead, front < ambient.min() + (20 if memory.ahead.on else 5), 3)
    if not memory.ahead.on:
        steady(memory.left, ambient[:3].sum() < ambient[3:6].sum(), 3)
    steady(memory.there, ambient.min() < limits.bright, 3)
    return State(not memory.blocked.on, memory.ahead.on, memory.left.on, memory.there.on)


def forward(senses: Senses, memory: Seen) -> Command:
    return DONE if travelled_mm(memory, senses) > 150 else drive(cruising_mm_s(senses), 0)


def turn_left(senses: Senses, memory: Seen) -> Command:
    memory.goal = 90
    return DONE if has_turned(memory, senses) else turn_to_goal(memory, senses)


def turn_right(senses: Senses, memory: Seen) -> Command:
    memory.goal = -90
    return DONE if has_turned(memory, senses) else turn_to_goal(memory, senses)


def back_off(senses: Senses, memory: Seen) -> Command:
    memory.goal = -30
    return DONE if has_moved(memory, senses) else move_to_goal(memory, senses)


def wander_off(senses: Senses, memory: Seen) -> Command:
    """Between trials on a robot: bounce about until the lamp is far away."""
    if memory.phase == 0 or (memory.phase == 2 and memory.blocked.on):
        enter(memory, senses, 1, between(memory, -180, 180))
    if memory.phase == 1:
        if not has_turned(memory, senses):
            return turn_to_goal(memory, senses)
        enter(memory, senses, 2, 0.0)
    if senses.ambient.min() < memory.thresholds.dim:
        enter(memory, senses, 2, 0.0)  # count the travel afresh
    # Right under the lamp the sensors all face away from it, so one dim reading is not enough.
    return DONE if travelled_mm(memory, senses) > 100 else drive(cruising_mm_s(senses), 0)


def handcrafted(state: State) -> str:
    if state.light_ahead:
        return "forward" if state.clear else "back_off"
    return "turn_left" if state.light_left else "turn_right"


task = Task(
    name="reach the light",
    state=State,
    perceive=perceive,
    memory=Seen(),
    reads=AMBIENT,
    macros=(
        Macro(forward, needs="clear", limit_s=10),
        Macro(turn_left, aim="light_ahead"),
        Macro(turn_right, aim="light_ahead"),
        Macro(back_off, aim="clear"),
    ),
    handcrafted=handcrafted,
    tidy=Macro(wander_off, limit_s=60),
)
