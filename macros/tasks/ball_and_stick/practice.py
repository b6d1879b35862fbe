"""The last step of a calibration: the robot does the task, to find how its gripper best loses this ball."""

from collections import Counter
from dataclasses import replace

from khepera import Khepera
from khepera.calibration import Calibration
from khepera.calibration.measuring import CalibrationError, now_s
from macros.backend import LineBackend
from macros.env import TaskEnv
from macros.tasks.ball_and_stick.striking import STROKES
from macros.tasks.ball_and_stick.task import task

_KNOCK_OUTS = 2
_ENOUGH_S, _LONGEST_S = 60.0, 180.0  # with a knock-out, and with none


def practise(robot: Khepera, found: Calibration) -> Calibration:
    """The robot begins with a ball in front of it. Raises `CalibrationError` if it never knocks it out."""
    env = TaskEnv(LineBackend(task, replace(found, stroke=0), robot), "operator", max_decisions=10_000)
    start_s, worked, done = now_s(robot), list[int](), Counter[str]()
    state, _ = env.reset(seed=0)
    while len(worked) < _KNOCK_OUTS and now_s(robot) - start_s < (_ENOUGH_S if worked else _LONGEST_S):
        before = task.decode(state)
        state, _, ended, _, _ = env.step(task.handcrafted_action(state))
        after, strokes = task.decode(state), env.backend.cycle.memory.strokes  # type: ignore[attr-defined]
        done.update(
            held=after.ball_held,
            dropped=before.ball_held > after.ball_held,
            near=after.ball_held and after.stick_near,
        )
        done["strokes"] = strokes
        if ended:
            worked.append(strokes % len(STROKES))
            state, _ = env.reset()
    if not worked:
        raise CalibrationError(_cause(done))
    return replace(found, stroke=max(worked))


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
