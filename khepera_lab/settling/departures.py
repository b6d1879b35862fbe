"""The table of first departures that `analysis.analyze` takes, from the decisions of a robot's rounds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from khepera_lab.records import Records
from khepera_lab.records.contents import TaskTable, Trial
from khepera_lab.settling.rounds import Departure, Round, stood_before

COLUMNS = ["learner", "control", "run", "stood", "player", "trial", "expected"]
PSEUDO_COUNT = 5  # visits' worth of the mean over all states, in what is expected to follow a state


def recorded_departures(studies: Sequence[Records], measure: str) -> pd.DataFrame | None:
    """The `departure_table` of several studies, each with its folder as `source`; None if they have none."""
    tables = [departure_table(_rounds(each), each.task, each.study.trials, measure) for each in studies]
    tables = [t.assign(source=str(each.folder)) for t, each in zip(tables, studies, strict=True) if len(t)]
    return pd.concat(tables, ignore_index=True) if tables else None


def _rounds(records: Records) -> list[Round]:
    rounds: dict[int, Round] = {}
    for number, *row in records.query(f"SELECT run, {', '.join(Departure._fields)} FROM departures"):
        rounds.setdefault(number, Round(number)).departures.append(Departure(*row))
    for each in rounds.values():
        each.trials = {label: records.history(label, each.number, repeats=True) for label in records.learners}
    return list(rounds.values())


def departure_table(rounds: Sequence[Round], task: TaskTable, trials: int, measure: str) -> pd.DataFrame:
    """A row for each `Departure` of the rounds.

    The value `expected` at a departure is that of the trial so far, and what the control usually adds from
    that state on. That is learnt from the other rounds, and so favours neither side. The table is empty for a
    `measure` that is no sum over decisions.
    """
    rounds = [each for each in rounds if each.departures]
    if not rounds or measure not in ("decisions", "ticks", "seconds", "reward", task.measure):
        return pd.DataFrame(columns=COLUMNS)
    ledger, rows = _Ledger(task, measure), []
    controls = [{row.control for row in each.departures} for each in rounds]
    totals = [
        ledger.totals([r.trials[name] for name in its]) for r, its in zip(rounds, controls, strict=True)
    ]
    whole = np.sum(totals, axis=0)
    for each, own in zip(rounds, totals, strict=True):
        sums, visits = whole - own
        to_come = (sums + PSEUDO_COUNT * sums.sum() / max(visits.sum(), 1)) / (visits + PSEUDO_COUNT)
        played = {(label, trial.number): trial for label, run in each.trials.items() for trial in run}
        for label, control, player, n, shared in each.departures:
            expected = np.nan if shared is None else ledger.expected(played[player, n], shared, to_come)
            rows.append((label, control, each.number, stood_before(n, trials), player, n, expected))
    return pd.DataFrame(rows, columns=COLUMNS)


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
