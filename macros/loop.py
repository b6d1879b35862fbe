"""The control loop that runs one macro until a decision falls due.

It is written once. Given `khepera.control.exchange` it drives a robot from Python; given
`sim.planar.exchange` numba compiles it into one piece with the physics.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from khepera.control.schedule import RequestSchedule, absorb, plan, plan_speed
from khepera.control.tether import UNWIND_ANYWHERE_DEG
from khepera.tick import (
    DONE,
    GRIPPER,
    HALT,
    KEEP,
    LOWER,
    OPEN,
    RAISE,
    TILT,
    Command,
    Senses,
    grip,
    twist_deg,
    while_driving,
)
from macros.parts import elapsed_s, enter, has_turned, turn_to_goal
from macros.task import Control, Macro, Memory, Task

# Routines, which are numbered after a task's macros.
IDLE, SETTLE, UNWIND, TIDY = range(4)
NONE = -1
_LIFT_S = 3.0
_WEDGED_S = 0.3

type Exchange = Callable[[Any, RequestSchedule, Senses, int], None]
# The state, the ticks and seconds taken, the tether's twist in degrees, and the sum of the task's own
# measure.
type MacroResult = tuple[int, int, float, float, float]


@dataclass
class Cycle:
    """All that the loop keeps."""

    schedule: RequestSchedule
    senses: Senses
    memory: Memory
    state: int = 0
    running: int = NONE  # a macro that was cut short carries on where it was, if it is chosen again
    began_s: float = 0
    overran: bool = False  # whether the last macro was ended by its time limit


class Progress(NamedTuple):
    """What a watcher may know of the loop."""

    state: int
    running: int  # the macro or routine under way, or NONE once it has finished
    overran: bool  # whether the last one was ended by its time limit
    wheels: tuple[int, int]  # the left and right speeds as commanded, in the protocol's units
    arm: int  # its last reading


def progress(cycle: Cycle) -> Progress:
    """A snapshot of the loop."""
    schedule = cycle.schedule
    return Progress(cycle.state, cycle.running, cycle.overran, (schedule.left, schedule.right), schedule.arm)


def _idle(senses: Senses, memory: Memory) -> Command:
    return DONE


def _settle(senses: Senses, memory: Memory) -> Command:
    """Stand with empty jaws until every feature has had enough readings."""
    ready = not memory.reads & GRIPPER or (senses.arm_up and senses.jaws_still_s > 0.3)
    if not ready:
        enter(memory, senses, 0, 0.0)
    return DONE if elapsed_s(memory, senses) > 0.2 + 3 * senses.frame_s else grip(RAISE, OPEN)


def _unwind(senses: Senses, memory: Memory) -> Command:
    """Take the twist out of the tether in whole turns, so that the robot ends facing as it did.

    A turn that something blocks is counted all the same, so it waits for room, for as long as it safely can.
    """
    if memory.phase == 0:
        room_mm = min(senses.sight_mm, 34.0) if memory.reads & GRIPPER else 10.0
        if (senses.tether.hemmed or senses.gaps_mm.min() < room_mm) and abs(
            twist_deg(senses)
        ) < UNWIND_ANYWHERE_DEG:
            return DONE
        enter(memory, senses, 1, -360.0 * math.floor(twist_deg(senses) / 360 + 0.5))
    return DONE if has_turned(memory, senses) else turn_to_goal(memory, senses)


def _unwedged(command: Command, schedule: RequestSchedule, senses: Senses) -> Command:
    """Fingers that are caught cannot rise, so the robot stops its work, moves to and fro, and lets go."""
    if senses.arm_up or schedule.lift < 1 or senses.arm_still_s < _WEDGED_S or command.arm in (LOWER, TILT):
        return command
    tries, still_s = divmod(senses.arm_still_s, _LIFT_S)
    raising = grip(RAISE, OPEN if still_s > 2 * _WEDGED_S else command.jaws)
    return while_driving(raising, (40.0 if tries % 2 else -40.0) * (still_s < 5 * _WEDGED_S))


def _nobody(senses: Senses, memory: Memory) -> None:
    pass


def _nothing(senses: Senses, memory: Memory) -> float:
    return 0.0


def build(
    task: Task, exchange: Exchange, on_tick: Callable[[Senses, Any], None] = _nobody
) -> Callable[[Any, Cycle, int], MacroResult]:
    """A function that runs a macro or routine, by its number.

    It leaves the arm up, and the wheels still unless an action of fixed length has just run its time.
    """
    routines = Macro(_idle), Macro(_settle), Macro(_unwind, limit_s=120), task.tidy or Macro(_idle)
    macros = (*task.macros, *routines)
    control = _switch([macro.control for macro in macros])
    limits_s = tuple(float(macro.limit_s) for macro in macros)
    lengths_s = tuple(float(macro.lasts_s or 0) for macro in macros)
    perceive, encode, reads, choices = task.perceive, task.space.encode, task.reads, len(task.macros)
    ends = np.array([bool(ending) for ending in task.endings])
    per_tick, per_decision = (
        task.reward.function if task.reward and task.reward.per == per else _nothing
        for per in ("tick", "decision")
    )

    def tick(port: Any, cycle: Cycle, command: Command) -> float:
        command = _unwedged(command, cycle.schedule, cycle.senses)
        requests = plan(cycle.schedule, cycle.senses, command, cycle.memory.reads)
        exchange(port, cycle.schedule, cycle.senses, requests)
        absorb(cycle.schedule, cycle.senses, requests)
        cycle.state = encode(perceive(cycle.senses, cycle.memory))
        earned = per_tick(cycle.senses, cycle.memory)
        on_tick(cycle.senses, cycle.memory)
        return earned

    def finish(cycle: Cycle) -> None:
        cycle.running, cycle.memory.reads = NONE, reads
        enter(cycle.memory, cycle.senses, 0, 0.0)

    def perform(port: Any, cycle: Cycle, index: int) -> MacroResult:
        senses, memory = cycle.senses, cycle.memory
        before, start_s, ticks, earned, rolls_on = cycle.state, senses.time_s, 0, 0.0, False
        if index != cycle.running:
            cycle.running, cycle.began_s, cycle.overran = index, start_s, False
            memory.committed, memory.reads = index >= choices, reads
            enter(memory, senses, 0, 0.0)
        while True:
            command = grip(RAISE, KEEP)
            if cycle.running != NONE:
                wish = control(index, senses, memory)
                cycle.overran = senses.time_s - cycle.began_s > limits_s[index]
                if wish.done or cycle.overran:
                    finish(cycle)
                else:
                    command = wish
            if cycle.running == NONE and ticks > 0 and (senses.arm_up or elapsed_s(memory, senses) > _LIFT_S):
                break
            earned += tick(port, cycle, command)
            ticks += 1
            if lengths_s[index] > 0 and cycle.running != NONE:
                if ends[cycle.state] or senses.time_s - start_s + senses.tick_s / 2 >= lengths_s[index]:
                    finish(cycle)
                    rolls_on = senses.arm_up and not ends[cycle.state]
            elif cycle.state != before and senses.arm_up and not memory.committed:
                break
        if not rolls_on:
            exchange(port, cycle.schedule, senses, plan_speed(cycle.schedule, senses, HALT))
        earned += per_decision(senses, memory)
        if not math.isfinite(earned):
            raise ValueError("the reward is not a finite number")
        return cycle.state, ticks, senses.time_s - start_s, twist_deg(senses), earned

    return perform


def _switch(controls: list[Control]) -> Callable[[int, Senses, Any], Command]:
    """Choose a controller by number, in a way that numba can compile."""
    first = controls[0]
    if len(controls) == 1:
        return lambda index, senses, memory: first(senses, memory)
    rest = _switch(controls[1:])
    return lambda index, senses, memory: (
        first(senses, memory) if index == 0 else rest(index - 1, senses, memory)
    )
