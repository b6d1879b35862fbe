"""Go up the stem of a T and choose an arm. The left one ends at a lamp; the end of the other is a failure."""

from dataclasses import dataclass, field
from typing import NamedTuple

from khepera.tick import AMBIENT, DONE, RIGHT, RIGHT_DIAGONAL, Command, Senses, drive
from macros.parts import (
    Flag,
    closing_rate,
    enter,
    has_turned,
    limited,
    steady,
    travelled_mm,
    turn_to_goal,
    turned_deg,
)
from macros.sensing import Direction, Lamp, crowding_mm, room_ahead_mm, room_mm, watch_lamp
from macros.task import Evidence, Macro, Memory, Reward, Task
from macros.tasks.tuned import TUNED

BLOCKED_MM = 30.0
FIND_LAMP, GO_HOME, FACE_UP = range(3)


class State(NamedTuple):
    lamp: Direction
    blocked: bool
    wrong_arm: bool
    at_lamp: bool


@dataclass
class Seen(Memory):
    lamp: Lamp = field(default_factory=Lamp)
    blocked: Flag = field(default_factory=Flag)
    end: int = Direction.UNSEEN  # where the lamp was when the robot last drove up to a wall


def perceive(senses: Senses, memory: Seen) -> State:
    watch_lamp(memory.lamp, senses)
    steady(memory.blocked, room_ahead_mm(senses) < BLOCKED_MM + 8 * memory.blocked.on, 2)
    if memory.blocked.on and senses.forward_mm_s > 0:
        memory.end = memory.lamp.direction
    wrong_arm, at_lamp = memory.end == Direction.BEHIND, memory.end == Direction.AHEAD
    return State(memory.lamp.direction, memory.blocked.on, wrong_arm, at_lamp)  # type: ignore[arg-type]


def score(senses: Senses, memory: Seen) -> float:
    """10 at the lamp, -10 at the end of the wrong arm, and -1 for any other decision."""
    return 10.0 if memory.end == Direction.AHEAD else -10.0 if memory.end == Direction.BEHIND else -1.0


def forward(senses: Senses, memory: Seen) -> Command:
    """Along the corridor, keeping off its walls and losing any turn that this takes."""
    steering = closing_rate(senses) * (crowding_mm(senses, 20.0) - turned_deg(memory, senses) / 8)
    return (
        DONE
        if travelled_mm(memory, senses) > 600
        else drive(14 * closing_rate(senses), limited(steering, 50.0))
    )


def turn_left(senses: Senses, memory: Seen) -> Command:
    memory.goal, memory.committed = 90, True
    return DONE if has_turned(memory, senses) else turn_to_goal(memory, senses)


def turn_right(senses: Senses, memory: Seen) -> Command:
    memory.goal, memory.committed = -90, True
    return DONE if has_turned(memory, senses) else turn_to_goal(memory, senses)


def go_back(senses: Senses, memory: Seen) -> Command:
    """Between unattended trials: with a hand on the right wall, go to the lamp and on to the stem's foot.

    From facing the lamp, that way turns 180° left, 90° right into the stem, and 180° left at its foot.
    """
    if memory.phase != FACE_UP and memory.blocked.on and memory.lamp.direction == Direction.AHEAD:
        enter(memory, senses, GO_HOME, 270 + memory.lamp.bearing_deg)
    remaining_deg = memory.goal - turned_deg(memory, senses)
    if memory.phase == GO_HOME and remaining_deg < 50 and travelled_mm(memory, senses) > 250:
        enter(memory, senses, FACE_UP, remaining_deg)
    if memory.phase == FACE_UP:
        return DONE if has_turned(memory, senses) else turn_to_goal(memory, senses)
    speed_mm_s = 12 * closing_rate(senses)
    if memory.blocked.on:
        return drive(0, speed_mm_s)
    wall_mm = min(room_mm(senses, RIGHT), 0.65 * room_mm(senses, RIGHT_DIAGONAL))
    return drive(speed_mm_s, speed_mm_s * limited((23 - wall_mm) / 15, 1.0))


def handcrafted(state: State) -> str:
    if not state.blocked:
        return "forward"
    return "turn_right" if state.lamp == Direction.RIGHT else "turn_left"


def judge(trial: Evidence) -> bool:
    """It ended at the far end of the lamp's arm."""
    return trial.arena.zone("goal").holds(trial.end.x_mm, trial.end.y_mm)


task = Task(
    name="T-maze",
    state=State,
    perceive=perceive,
    memory=Seen(),
    reads=AMBIENT,
    macros=[Macro(forward, needs="not blocked"), Macro(turn_left), Macro(turn_right)],
    handcrafted=handcrafted,
    tidy=Macro(go_back, limit_s=120),
    reward=Reward(score),
    success="at_lamp",
    failure="wrong_arm",
    judge=judge,
    arena={
        "width_mm": 600,
        "height_mm": 450,
        "balls": 0,
        "stick": None,
        "blocks": [
            {"x1_mm": 0, "y1_mm": 0, "x2_mm": 240, "y2_mm": 330},
            {"x1_mm": 360, "y1_mm": 0, "x2_mm": 600, "y2_mm": 330},
        ],
        "lights": [{"x_mm": 3, "y_mm": 390, "height_mm": 60}],
        "zones": [{"name": "goal", "x1_mm": 0, "y1_mm": 330, "x2_mm": 120, "y2_mm": 450}],
        "starts": [{"x_mm": 300, "y_mm": 70, "heading_deg": 90, "spread_mm": 10, "spread_deg": 10}],
    },
    needs=["lights", "zones.goal"],
    max_decisions=40,
    learner_settings=TUNED["t-maze"],
)
