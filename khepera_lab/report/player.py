"""The data of the report's playable trial: a typical late one of the best learner."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analysis import Analysis
from khepera_lab.records import Records
from khepera_lab.records.contents import Trial

MAX_POSES = 1500  # a longer trial is thinned, which bounds the size of the page


@dataclass
class Playable:
    learner: str
    run: int
    trial: Trial
    decisions: list[tuple[float, int, int]]  # when it began, the state and the macro
    poses: list[list[float]] = field(default_factory=list)  # time, x, y, heading, jaws, reach, then the balls
    radius_mm: float = 0.0
    why_no_poses: str = ""

    def data(self) -> dict[str, Any]:
        return {"seconds": self.trial.seconds, "decisions": self.decisions, "poses": self.poses}


def playable(records: Records, analysis: Analysis) -> Playable | None:
    """Where the trial cannot be simulated again, as on a real robot, it has its decisions but no poses."""
    ranked = (analysis.measure.cost_sign * analysis.learners["final"]).sort_values().index
    learner = min(ranked, key=lambda name: records.learners[name].family == "fixed")
    run = next(number for name, number in records.runs() if name == learner)
    late = [trial for trial in records.history(learner, run) if trial.outcome != "aborted"][-analysis.last :]
    if not late:
        return None
    trial = sorted(late, key=lambda trial: trial.decisions)[len(late) // 2]
    steps = trial.steps
    starts = (steps["seconds"].cumsum() - steps["seconds"]).round(2)
    decisions = zip(starts.tolist(), steps["state"].tolist(), steps["action"].tolist(), strict=True)
    result = Playable(learner, run, trial, list(decisions))
    if records.simulated:
        _add_poses(result, records)
    else:
        result.why_no_poses = "a robot on a port does not tell where it is"
    return result


def _add_poses(result: Playable, records: Records) -> None:
    from khepera_lab.replay import trace

    try:
        frames = trace(records.folder, result.learner, result.run, result.trial.number)
    except (OSError, ValueError) as error:  # the statistics hold even if the study's code has changed since
        result.why_no_poses = str(error)
        return
    for frame in frames[:: -(len(frames) // MAX_POSES + 1)][::-1]:
        truth = frame.truth
        pose = truth.x_mm, truth.y_mm, truth.heading_deg, truth.jaw_mm, frame.reach_mm, *np.ravel(truth.balls)
        result.poses.append([round(frame.seconds, 2), *map(round, pose)])
        result.radius_mm = frame.radius_mm
