"""The last step of a calibration: the robot does the task, to find how its gripper best loses this ball."""

from collections import Counter
from dataclasses import replace
from typing import cast

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.calibration.measuring import CalibrationError, now_s
from macros.backend import LineBackend
from macros.env import TaskEnv
from macros.tasks.ball_and_stick.features import Tracker
from macros.tasks.ball_and_stick.striking import HARD, STROKES
lazy from macros.tasks.ball_and_stick.task import task  # which names this as its practice

_KNOCK_OUTS = 2
_ENOUGH_S, _LONGEST_S = 60.0, 120.0  # of practice with one grip: with a knock-out, and with none
_LOWER = 2  # counts


def practise(robot: Khepera, found: Calibration) -> Calibration:
    """The robot begins with a ball in front of it. Raises `CalibrationError` if it never knocks it out.

    If the first hard stroke will not do, a grip further below the ball's equator is tried as well.
    """
    needed, done = _try(robot, replace(found, stroke=0))
    found = replace(found, stroke=min(max(needed, default=HARD), HARD))
    if max(needed, default=done["strokes"]) > HARD and found.arm_lowered < found.arm_floor:
        lower = replace(found, arm_lowered=min(found.arm_lowered + _LOWER, found.arm_floor))
        if (again := _try(robot, lower))[0] and not again[1]["dropped"]:
            return lower
    if not needed:
        raise CalibrationError(_cause(done))
    return found


def _try(robot: Khepera, found: Calibration) -> tuple[list[int], Counter[str]]:
    """How many strokes failed before each knock-out, and how far the robot got."""
    env = TaskEnv(LineBackend(task, found, robot), "operator", max_decisions=10_000)
    start_s, needed, done = now_s(robot), list[int](), Counter[str]()
    state, _ = env.reset(seed=0)
    while len(needed) < _KNOCK_OUTS and now_s(robot) - start_s < (_ENOUGH_S if needed else _LONGEST_S):
        before, action = task.decode(state), task.handcrafted_action(state)
        state, _, ended, _, _ = env.step(action)
        after, stroked = task.decode(state), action == task.action("push_stick")
        done.update(
            held=after.ball_held,
            dropped=before.ball_held and not (after.ball_held or stroked),
            near=after.ball_held and after.stick_near,
        )
        done["strokes"] = cast(Tracker, env.memory).strokes
        if ended:
            needed.append(done["strokes"])
            state, _ = env.reset()
    return needed, done


def _cause(done: Counter[str]) -> str:
    if done["strokes"] >= len(STROKES):
        return (
            f"the ball stayed in the jaws through {done['strokes']} strokes: the grip is too firm for it. "
            "Use smoother or larger balls, or put smooth tape on the pads. Check too that the stick is "
            "fixed down."
        )
    if done["dropped"] >= 2:
        return "the ball keeps falling out on the way. Clean the jaws' pads, or use a lighter ball."
    if not done["held"]:
        return "the robot cannot pick the ball up by itself. Use a light, matt ball, and a level floor."
    if not done["near"]:
        return (
            "with a ball, the robot does not find the stick. Check that nothing else that it can see is dark."
        )
    return "the robot reaches the stick, but cannot strike it. Leave 12 cm free all round the stick."
