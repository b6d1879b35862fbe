"""The task: find a ball, grasp it, carry it to the stick, and knock it out of the jaws against the stick.

Its outline is that of Szepesvári (1998). The features, macros and thresholds are this project's own.
"""

from khepera.tick import GRIPPER, HALF_IMAGE
from macros.task import Macro, Task
from macros.tasks.ball_and_stick.features import Features, Tracker, perceive
from macros.tasks.ball_and_stick.handling import grasp, push_stick
from macros.tasks.ball_and_stick.roaming import approach, escape, search, tidy


def handcrafted(state: Features) -> str:
    if state.stuck:
        return "escape"
    if state.ball_held:
        return "push_stick" if state.stick_near else "approach" if state.stick_seen else "search"
    return "grasp" if state.object_near else "search"


BALL_AND_STICK = Task(
    name="ball and stick",
    state=Features,
    perceive=perceive,
    memory=Tracker(),
    reads=GRIPPER | HALF_IMAGE,
    macros=(
        Macro(search, aim="object_near or stick_seen"),
        Macro(grasp, needs="object_near", aim="ball_held"),
        Macro(approach, needs="stick_seen", aim="stick_near"),
        Macro(push_stick, needs="stick_near", aim="stick_hit"),
        Macro(escape, needs="stuck", limit_s=10, aim="not stuck"),
    ),
    handcrafted=handcrafted,
    tidy=Macro(tidy, limit_s=40),
)
