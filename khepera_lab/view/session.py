"""The panel of a session. Its buttons press the same keys as the terminal does."""

import math
from datetime import timedelta
from pathlib import Path
from typing import Any

from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Outcome
from khepera_lab.records.writer import recording
from khepera_lab.session.operators import ABORT, CARRY_ON, PAUSE, QUIT, Attendant
from khepera_lab.view.films import Film
from khepera_lab.view.server import Panel, Picture


class SessionPanel(Panel):
    """It shows what its `operator` is told. Replace that one with any other that takes its `keys`."""

    def __init__(self, experiment: Experiment, folder: Path) -> None:
        super().__init__()
        self._experiment, self._folder = experiment, folder
        self.operator = Attendant(self.keys, print)

    def do_look(self) -> Picture:
        status, call, table = self.operator.status, self.operator.call, self._experiment.table
        picture: Picture = {"title": "Getting the robot ready"}
        if frame := status.frame:
            picture = Film(status.trial, table, status.body).picture(frame)
            left = "not known yet" if status.left_s is None else str(timedelta(seconds=round(status.left_s)))
            picture["trail"] = status.trial, frame.decision > 0
            picture["facts"] += [
                ("trials done", f"{status.done} of {status.total}"),
                ("time left", left),
                ("tether", f"{status.turns:+z.1f} turns"),
                ("line", f"{status.ticks_per_s:.0f} ticks/s, {status.faults} faults"),
            ]
            if (costs := status.action_values) is not None:
                worths = (f"{0.0 - cost:.2f}" if math.isfinite(cost) else "–" for cost in costs[frame.state])
                picture["worth"] = "and their worth (higher is better)"
                picture["macros"] = [
                    (name, worth, name == frame.macro)
                    for name, worth in zip(table.macros, worths, strict=True)
                ]
        return picture | {
            "notice": call or "Quitting after this trial." * status.quitting,
            # Each keeps its place, so that a second click in a hurry cannot start the robot.
            "controls": [
                ("Pause", "press" if frame and not call else None, PAUSE),
                ("Abort this trial", "press" if status.playing else None, ABORT),
                ("Quit after this trial", "press", QUIT),
                ("Carry on", "press" if call else None, CARRY_ON),
            ],
            "news": (self.operator.said, status.done, len(status.curves)),
        }

    def do_history(self) -> dict[str, Any]:
        status, table = self.operator.status, self._experiment.table
        return {
            "curves": {label: values[:] for label, values in dict(status.curves).items()},
            "measure": status.measure,
            "messages": list(self.operator.messages),
            "learners": list(self._experiment.learners),
            "outcomes": [*table.outcomes, "aborted"] if status.done else [],
            "rewarded": bool(table.measure),
        }

    def do_correct(self, learner: str, run: int, trial: int, outcome: Outcome, reward: float | None) -> None:
        """As `khepera correct` would from another terminal, so the trial under way goes on undisturbed."""
        key, offered = f"{learner}, run {run}, trial {trial}", self.do_history()
        if outcome not in offered["outcomes"]:
            raise ValueError(f"a trial cannot be corrected to {outcome!r}")
        if key == self.operator.status.playing:
            raise ValueError(f"{key} has not ended yet")
        if offered["rewarded"] and reward is None and outcome not in ("aborted", "period"):
            raise ValueError("this task is judged by its reward, so give the trial's true total")
        with recording(self._folder) as recorder:
            recorder.correct(
                learner, run, trial, outcome, None, "by the operator, during the session", reward
            )
        self.operator.say(f"{key}: corrected to {outcome}")
