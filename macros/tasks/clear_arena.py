"""Carry every ball home to the stick, and put it down there. Most features and macros are ball and stick's.

The robot cannot see all the balls at once, so it counts those that it has brought from elsewhere.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from khepera.tick import DONE, GRIPPER, HALF_IMAGE, HALT, KEEP, LOWER, OPEN, RAISE, Command, Senses, grip
from macros.parts import STILL_S, between, enter, has_moved, has_turned, move_to_goal, turn_to_goal
from macros.task import Evidence, Macro, Reward, Task
from macros.tasks.ball_and_stick import features, sighting
from macros.tasks.ball_and_stick.grasping import grasp
from macros.tasks.ball_and_stick.roaming import approach, escape, search
from macros.tasks.ball_and_stick.sighting import Stick
from macros.tasks.tuned import TUNED

READS = GRIPPER | HALF_IMAGE
HOME_MM = 150.0  # from the stick
AWAY_MM = 230.0, 330.0  # well clear of home, and of the corners
START, MAKE_ROOM, LET_GO, WITHDRAW, TURN_AWAY = range(5)
NONE, SEARCH, GRASP, ESCAPE, PUT_DOWN = range(5)


class State(NamedTuple):
    stuck: bool
    object_near: bool
    stick_seen: bool
    stick_near: bool
    ball_held: bool
    cleared: bool


@dataclass(frozen=True)
class Thresholds(features.Thresholds):
    balls: float = 2


@dataclass
class Tally(features.Tracker):
    thresholds: Thresholds = field(default_factory=Thresholds)
    found: Stick = field(default_factory=Stick)  # where the held ball lay, reckoned as the stick is
    brought: int = 0  # of the balls that are home
    paid: int = 0  # how many of those `score` has paid for
    taken: int = 0  # from home to elsewhere
    chore: int = NONE  # the macro that `scatter` is running


def perceive(senses: Senses, memory: Tally) -> State:
    sighting.reckon(memory.found, senses)  # first, so that what the tether is told is of the stick
    seen = features.perceive(senses, memory)
    if senses.arm_down and not seen.ball_held:
        memory.found.forward_mm, memory.found.left_mm = _jaws_mm(senses), 0.0
    cleared = memory.brought >= memory.thresholds.balls
    return State(seen.stuck, seen.object_near, seen.stick_seen, seen.stick_near, seen.ball_held, cleared)


def score(senses: Senses, memory: Tally) -> float:
    """50 for each ball that is brought home, and -1 for each decision."""
    fresh, memory.paid = memory.brought - memory.paid, memory.brought
    return 50.0 * fresh - 1


def put_down(senses: Senses, memory: Tally) -> Command:
    """Make room, lower the ball, let go, back off and turn away."""
    if memory.phase == START:
        short_mm = sighting.distance_mm(memory.stick) - 125 if memory.stick_near.on else 0.0
        enter(memory, senses, MAKE_ROOM, min(short_mm, -30.0 if memory.object_near.on else -1.0))
        memory.committed = True
    if memory.phase == MAKE_ROOM:
        if not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        _count(senses, memory)
        enter(memory, senses, LET_GO, 0.0)
    if memory.phase == LET_GO:
        if senses.arm_up or senses.arm_still_s < STILL_S:
            return grip(LOWER, KEEP)
        if senses.jaws_closing or senses.jaws_still_s < STILL_S:
            return grip(LOWER, OPEN)
        enter(memory, senses, WITHDRAW, -35.0)
    if memory.phase == WITHDRAW:
        if not has_moved(memory, senses):
            return move_to_goal(memory, senses)
        if not senses.arm_up:
            return grip(RAISE, KEEP)
        enter(memory, senses, TURN_AWAY, math.copysign(between(memory, 110, 180), between(memory, -1, 1)))
    return DONE if has_turned(memory, senses) else turn_to_goal(memory, senses)


def scatter(senses: Senses, memory: Tally) -> Command:
    """Between unattended trials: carry whatever ball is found far from the stick, until home is empty."""
    wanted = _chore(senses, memory)
    if memory.chore == NONE or (memory.chore == SEARCH and wanted in (ESCAPE, GRASP)):
        if memory.taken >= memory.thresholds.balls:
            return DONE
        memory.chore, memory.reads = wanted, READS
        enter(memory, senses, START, 0.0)
    if memory.chore == SEARCH:
        command = search(senses, memory)
    elif memory.chore == GRASP:
        command = grasp(senses, memory)
    else:
        command = escape(senses, memory) if memory.chore == ESCAPE else put_down(senses, memory)
    memory.committed, memory.chore = True, NONE if command.done else memory.chore
    return HALT if command.done else command


def _chore(senses: Senses, memory: Tally) -> int:
    if memory.strain.stuck:
        return ESCAPE
    if not memory.ball_held.on:
        return GRASP if memory.object_near.on else SEARCH
    away = AWAY_MM[0] < _from_stick_mm(memory, _jaws_mm(senses), 0.0) < AWAY_MM[1]
    return PUT_DOWN if away and memory.stick.unseen_mm < 300 and not memory.object_near.on else SEARCH


def _count(senses: Senses, memory: Tally) -> None:
    was_home = _from_stick_mm(memory, memory.found.forward_mm, memory.found.left_mm) < HOME_MM
    is_home = memory.stick_near.on and memory.stick_seen.on
    memory.brought = max(memory.brought - was_home, 0) + is_home
    memory.taken += was_home and not is_home


def _from_stick_mm(memory: Tally, forward_mm: float, left_mm: float) -> float:
    return math.hypot(memory.stick.forward_mm - forward_mm, memory.stick.left_mm - left_mm)


def _jaws_mm(senses: Senses) -> float:
    return senses.radius_mm + senses.calibration.reach_mm


def handcrafted(state: State) -> str:
    if state.stuck:
        return "escape"
    if state.ball_held:
        return "put_down" if state.stick_near else "approach" if state.stick_seen else "search"
    return "grasp" if state.object_near else "search"


def judge(trial: Evidence) -> bool:
    """Every ball lies within 180 mm of the stick."""
    home = trial.arena.stick.x_mm, trial.arena.stick.y_mm
    return trial.end.held < 0 and all(math.dist(ball, home) < 1.2 * HOME_MM for ball in trial.end.balls)


task = Task(
    name="clear the arena",
    state=State,
    perceive=perceive,
    memory=Tally(),
    reads=READS,
    macros=[
        Macro(search, aim="object_near or stick_seen"),
        Macro(grasp, needs="object_near", aim="ball_held"),
        Macro(approach, needs="stick_seen", aim="stick_near"),
        Macro(put_down, needs="ball_held", aim="not ball_held"),
        Macro(escape, needs="stuck", limit_s=10, aim="not stuck"),
    ],
    handcrafted=handcrafted,
    tidy=Macro(scatter, limit_s=400),
    reward=Reward(score),
    judge=judge,
    arena={
        "balls": 2,
        "stick": {"x_mm": 150, "y_mm": 150},
        "zones": [{"name": "home", "x1_mm": 0, "y1_mm": 0, "x2_mm": 300, "y2_mm": 300, "keep_clear": True}],
    },
    needs=["balls", "stick"],
    max_decisions=300,
    discount=0.9,
    learner_settings=TUNED["clear-arena"],
)
