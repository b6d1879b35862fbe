"""The table of first departures that `analysis.analyze` takes, from the decisions of a robot's rounds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from khepera_lab.records import Records
from khepera_lab.records.contents import TaskTable, Trial
from khepera_lab.settling.rounds import Round, controls_of, stood_before

COLUMNS = ["learner", "control", "run", "stood", "player", "trial", "expected"]
PSEUDO_COUNT = 5  # visits' worth of the mean over all states, in what is expected to follow a state


def recorded_departures(studies: Sequence[Records], measure: str) -> pd.DataFrame | None:
    """The `departure_table` of several studies, each with its folder as `source`; None if they have none."""
    tables = [
        departure_table(_rounds(each), controls_of(each.learners), each.task, each.study.trials, measure)
        for each in studies
    ]
    tables = [t.assign(source=str(each.folder)) for t, each in zip(tables, studies, strict=True) if len(t)]
    return pd.concat(tables, ignore_index=True) if tables else None


def _rounds(records: Records) -> list[Round]:
    rounds: dict[int, Round] = {}
    sql = "SELECT learner, run, trial, control_trial, decision FROM departures"
    for label, number, *row in records.query(sql):
        rounds.setdefault(number, Round(number)).departures.setdefault(label, []).append(tuple(row))
    for each in rounds.values():
        each.trials = {label: records.history(label, each.number, repeats=True) for label in records.learners}
    return list(rounds.values())


def departure_table(
    rounds: Sequence[Round], controls: Mapping[str, str], task: TaskTable, trials: int, measure: str
) -> pd.DataFrame:
    """A row for each last trial or repeat of a learner, and for each control trial that it followed.

    The value `expected` at a departure is that of the trial so far, and what the control usually adds from
    that state on. That is learnt from the other rounds, and so favours neither side. The table is empty for a
    `measure` that is no sum over decisions.
    """
    if not rounds or measure not in ("decisions", "ticks", "seconds", "reward", task.measure):
        return pd.DataFrame(columns=COLUMNS)
    ledger, rows = _Ledger(task, measure), []
    totals = [ledger.totals([each.trials[name] for name in set(controls.values())]) for each in rounds]
    whole = np.sum(totals, axis=0)
    for each, own in zip(rounds, totals, strict=True):
        sums, visits = whole - own
        to_come = (sums + PSEUDO_COUNT * sums.sum() / max(visits.sum(), 1)) / (visits + PSEUDO_COUNT)
        for label in each.departures:
            for stood, player, trial, shared in _cases(each, label, controls[label], task, trials):
                expected = np.nan if shared is None else ledger.expected(trial, shared, to_come)
                rows.append((label, controls[label], each.number, stood, player, trial.number, expected))
    return pd.DataFrame(rows, columns=COLUMNS)


def _cases(
    played: Round, label: str, control: str, task: TaskTable, trials: int
) -> Iterator[tuple[int, str, Trial, int | None]]:
    theirs = {trial.number: trial for trial in played.trials[control]}
    for stood, number, shared in played.departures[label]:
        yield stood, control, theirs[number], shared
    first, policy = min(stood for stood, _, _ in played.departures[label]), np.array(task.handcrafted)
    for trial in played.trials[label]:
        if trial.number >= first:
            steps = trial.steps
            others = np.flatnonzero(steps["action"] != policy[steps["state"]])
            yield stood_before(trial.number, trials), label, trial, int(others[0]) if len(others) else None


class _Ledger:
    """What each decision adds to a measure."""

    def __init__(self, task: TaskTable, measure: str) -> None:
        self._task, self._measure = task, measure

    def totals(self, runs: Sequence[Sequence[Trial]]) -> np.ndarray:
        """By state: the sum of all that followed a visit, and the number of visits."""
        totals = np.zeros((2, len(self._task.masks)))
        for steps in (trial.steps for run in runs for trial in run if trial.outcome != "aborted"):
            np.add.at(totals[0], steps["state"], self._amounts(steps)[::-1].cumsum()[::-1])
            np.add.at(totals[1], steps["state"], 1)
        return totals

    def expected(self, trial: Trial, shared: int, to_come: np.ndarray) -> float:
        steps = trial.steps
        return self._amounts(steps)[:shared].sum() + to_come[steps["state"][shared]]

    def _amounts(self, steps: np.ndarray) -> np.ndarray:
        if self._measure == self._task.measure and self._task.lower_is_better:
            return steps["cost"]
        if self._measure in ("reward", self._task.measure):
            return -steps["cost"]
        return np.ones(len(steps)) if self._measure == "decisions" else steps[self._measure]
