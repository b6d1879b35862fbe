"""The task: find a ball, grasp it, carry it to the stick, and knock it out of the jaws against the stick.

Its outline is that of Szepesvári (1998). The features, macros and thresholds are this project's own.
"""

from khepera.tick import GRIPPER, HALF_IMAGE
from macros.task import Evidence, Macro, Task
from macros.tasks.ball_and_stick.features import Features, Tracker, perceive
from macros.tasks.ball_and_stick.grasping import grasp
from macros.tasks.ball_and_stick.practice import practise
from macros.tasks.ball_and_stick.roaming import approach, escape, search, tidy
from macros.tasks.ball_and_stick.striking import push_stick
from macros.tasks.tuned import TUNED


def handcrafted(state: Features) -> str:
    if state.stuck:
        return "escape"
    if state.ball_held:
        return "push_stick" if state.stick_near else "approach" if state.stick_seen else "search"
    return "grasp" if state.object_near else "search"


def judge(trial: Evidence) -> bool:
    """The stick knocked a ball out of the jaws: in the last decision, if the robot says that it did."""
    since_s = trial.end.time_s - trial.last_decision_s if trial.sensed else trial.start.time_s
    return trial.end.knocked_at_s >= since_s


task = Task(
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
    judge=judge,
    practice=practise,
    needs=("balls", "stick"),
    # With less room behind the stick the robot cannot turn there, and balls collect out of its reach.
    arena={"stick": {"x_mm": 150, "y_mm": 150}},
    # Left to a robot, balls end up near the walls. An unattended run that began otherwise would start easy.
    settled_band_mm=50.0,
    learner_settings=TUNED["ball-and-stick"],
)
