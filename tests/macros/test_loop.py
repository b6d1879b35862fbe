"""What the control loop does about fingers that are caught, whatever the macro wants."""

from typing import NamedTuple

import pytest

from khepera.tick import CLOSE, DONE, GRIPPER, KEEP, LOWER, RAISE, grip, while_driving
from khepera_lab import envs
from macros import Macro, Task
from macros.parts import elapsed_s, enter

CARRYING_MM_S = 80


class State(NamedTuple):
    never: bool


def fetch(senses, memory):
    """Lower the arm and shut the jaws, then drive on for five seconds while the arm is raised."""
    if memory.phase == 0:
        if senses.arm_down and senses.jaws_still_s > 0.3:
            enter(memory, senses, 1, 0.0)
        return grip(LOWER, CLOSE)
    return DONE if elapsed_s(memory, senses) > 5 else while_driving(grip(RAISE, KEEP), CARRYING_MM_S)


class Tick(NamedTuple):
    seconds: float  # since the arm was told to rise
    forward_mm_s: float
    jaws_closing: bool


def lifting(caught_s):
    """The macro's ticks, if the arm cannot move for this long once it is told to rise."""
    task = Task("fetching", State, lambda senses, memory: State(False), [Macro(fetch)], reads=GRIPPER)
    env, ticks = envs.emulated(task, arena={"balls": 0, "stick": None, "width_mm": 1500}), []

    def watch(senses, memory):
        if memory.phase == 1 and not senses.arm_down:
            ticks.append(Tick(elapsed_s(memory, senses), senses.forward_mm_s, senses.jaws_closing))
        env.world.alter(arm_jammed=memory.phase == 1 and elapsed_s(memory, senses) < caught_s)

    env.reset(seed=1)
    env.world.place_robot(250, 250, heading_deg=0)
    env.on_tick = watch
    env.step(0)
    return ticks


def between(ticks, start_s, end_s):
    return {(tick.forward_mm_s, tick.jaws_closing) for tick in ticks if start_s < tick.seconds < end_s}


def test_an_arm_that_rises_leaves_the_macro_in_charge():
    assert between(lifting(caught_s=0), 0.1, 4.9) == {(CARRYING_MM_S, True)}


@pytest.mark.parametrize(
    ("start_s", "end_s", "forward_mm_s", "jaws_closing"),
    [
        (0.1, 0.3, CARRYING_MM_S, True),
        (0.5, 0.6, -40, True),
        (0.8, 1.5, -40, False),
        (1.7, 3.0, 0, False),
        (3.2, 4.5, 40, False),
    ],
    ids=["waits", "backs off", "lets go", "rests", "tries forwards"],
)
def test_a_caught_arm_is_worked_free(caught, start_s, end_s, forward_mm_s, jaws_closing):
    assert between(caught, start_s, end_s) == {(forward_mm_s, jaws_closing)}


@pytest.fixture(scope="module")
def caught():
    return lifting(caught_s=10)


def test_the_macro_carries_on_once_the_arm_is_free():
    assert between(lifting(caught_s=1), 1.3, 4.9) == {(CARRYING_MM_S, False)}
