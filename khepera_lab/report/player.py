"""The report's playable trial: a typical late one of the best learner."""

from dataclasses import replace
from typing import NamedTuple

from analysis import Analysis
from khepera_lab.records import Records
from khepera_lab.records.contents import Trial
lazy from khepera_lab.replay import trace
lazy from khepera_lab.view.films import Film
lazy from khepera_lab.view.frames import Frame


class Playable(NamedTuple):
    learner: str
    run: int
    trial: Trial
    player: str  # HTML
    why_no_ticks: str


def playable(records: Records, analysis: Analysis) -> Playable | None:
    """Where the trial's ticks cannot be had, it has a frame for each decision."""
    ranked = (analysis.measure.cost_sign * analysis.learners["final"]).sort_values().index
    learner = min(ranked, key=lambda name: records.learners[name].family == "fixed")
    run = next(number for name, number in records.runs() if name == learner)
    late = [trial for trial in records.history(learner, run) if trial.outcome != "aborted"][-analysis.last :]
    if not late:
        return None
    trial, task = sorted(late, key=lambda trial: trial.decisions)[len(late) // 2], records.task
    try:
        film, why = trace(records.folder, learner, run, trial.number), ""
        film[:] = (replace(frame, memory={}) for frame in film)  # which would be most of the page
    except (OSError, ValueError) as error:  # the statistics hold even if the study's code has changed since
        film, why, seconds = Film("Its decisions", task), str(error), 0.0
        for number, (state, action, *_, lasted_s) in enumerate(trial.steps.tolist(), 1):
            film.append(Frame(seconds, number, task.macros[action], state, task.holding(state)))
            seconds += lasted_s
    return Playable(learner, run, trial, film._repr_html_(), why)
