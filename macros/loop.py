"""The control loop that runs one macro until a decision falls due.

It is written once. Given `khepera.control.exchange` it drives a robot from Python; given
`sim.planar.exchange` numba compiles it into one piece with the physics.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from khepera.control.schedule import Schedule, absorb, plan, plan_speed
from khepera.tick import DONE, GRIPPER, HALT, KEEP, OPEN, RAISE, Command, Senses, grip
from macros.parts import elapsed_s, enter, has_turned, turn_to_goal
from macros.task import Control, Macro, Memory, Task

# Routines, which are numbered after a task's macros.
IDLE, SETTLE, UNWIND, TIDY = range(4)
NONE = -1
_LIFT_S = 3.0

Exchange = Callable[[Any, Schedule, Senses, int], None]
Outcome = tuple[int, int, float, float]  # the state, ticks and seconds taken, and the net heading in degrees


@dataclass
class Cycle:
    """All that the loop keeps."""

    schedule: Schedule
    senses: Senses
    memory: Memory
    state: int = 0
    running: int = NONE  # a macro that was cut short carries on where it was, if it is chosen again
    began_s: float = 0
    overran: bool = False  # whether the last macro was ended by its time limit


def _idle(senses: Senses, memory: Memory) -> Command:
    return DONE


def _settle(senses: Senses, memory: Memory) -> Command:
    """Stand with empty jaws until every feature has had enough readings."""
    ready = not memory.reads & GRIPPER or (senses.arm_up and senses.jaws_still_s > 0.3)
    if not ready:
        enter(memory, senses, 0, 0.0)
    return DONE if elapsed_s(memory, senses) > 0.2 + 3 * senses.frame_s else grip(RAISE, OPEN)


def _unwind(senses: Senses, memory: Memory) -> Command:
    """Take the twist out of the tether in whole turns, so that the robot ends facing as it did."""
    if memory.phase == 0:
        enter(memory, senses, 1, -360.0 * math.floor(senses.heading_deg / 360 + 0.5))
    return DONE if has_turned(memory, senses) else turn_to_goal(memory, senses)


def _nobody(senses: Senses, memory: Memory) -> None:
    pass


def build(
    task: Task, exchange: Exchange, on_tick: Callable[[Senses, Any], None] = _nobody
) -> Callable[[Any, Cycle, int], Outcome]:
    """A function that runs a macro or routine, by its number, and leaves the wheels still and the arm up."""
    routines = Macro(_idle), Macro(_settle), Macro(_unwind, limit_s=120), task.tidy or Macro(_idle)
    macros = (*task.macros, *routines)
    control = _switch([macro.control for macro in macros])
    limits_s = tuple(float(macro.limit_s) for macro in macros)
    perceive, reads, choices = task.perceive, task.reads, len(task.macros)

    def tick(port: Any, cycle: Cycle, command: Command) -> None:
        requests = plan(cycle.schedule, cycle.senses, command, cycle.memory.reads)
        exchange(port, cycle.schedule, cycle.senses, requests)
        absorb(cycle.schedule, cycle.senses, requests)
        cycle.state = _encode(perceive(cycle.senses, cycle.memory))
        on_tick(cycle.senses, cycle.memory)

    def perform(port: Any, cycle: Cycle, index: int) -> Outcome:
        senses, memory = cycle.senses, cycle.memory
        before, start_s, ticks = cycle.state, senses.time_s, 0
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
                    cycle.running, memory.reads = NONE, reads
                    enter(memory, senses, 0, 0.0)
                else:
                    command = wish
            if cycle.running == NONE and ticks > 0 and (senses.arm_up or elapsed_s(memory, senses) > _LIFT_S):
                break
            tick(port, cycle, command)
            ticks += 1
            if cycle.state != before and senses.arm_up and not memory.committed:
                break
        exchange(port, cycle.schedule, senses, plan_speed(cycle.schedule, senses, HALT))
        return cycle.state, ticks, senses.time_s - start_s, senses.heading_deg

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


def _encode(features: tuple[bool, ...]) -> int:
    state = 0
    for bit in range(len(features)):
        state |= int(features[bit]) << bit
    return state
