"""Searches learners' settings and a task's thresholds in the simulator, with Optuna.

The best of many noisy candidates always looks better than it is. So the few best meet again on more runs,
and the winner is then compared with the untuned settings on runs that neither has met.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Trial
from khepera_lab.runs.local import cores, worker_pool
from khepera_lab.runs.search_space import Scale, Space, suggest, threshold_space, usual_space
from khepera_lab.study import Entry, Study
from khepera_lab.study.tuned import WAY_OF
from learning.settings import settings_of

try:
    import optuna
except ImportError:
    raise StudyError('tuning needs Optuna: in khepera-lab\'s folder, pip install ".[tune]"') from None

CANDIDATES, RUNS = 60, 6
FINALISTS = 4  # also the candidates that are tried at a time, so that results do not depend on the cores
FINAL_RUNS, FRESH_RUNS = 3, 5  # as multiples of a candidate's runs
FIRST_RUN = -1_000_000  # runs are numbered down from here, so no study or prior meets their worlds

Values = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    """The winner of one search, against the untuned settings on fresh runs. Costs are means for a trial."""

    subject: str  # a learner's label, or "thresholds"
    winner: Values
    cost_before: float
    cost_after: float
    saving: tuple[float, float]  # the 95% interval of the difference, from paired runs
    runs: int
    measure: str  # what the cost counts
    higher_is_better: bool  # then the cost is minus that measure

    @property
    def confirmed(self) -> bool:
        """Whether the fresh runs show that the winner is better."""
        return self.saving[0] > 0

    @property
    def adopted(self) -> bool:
        """Whether the tuned study has the winner. It has, unless that did no better on average."""
        return self.cost_after < self.cost_before


def tune(
    study: Study,
    *,
    candidates: int = CANDIDATES,
    runs: int = RUNS,
    jobs: int | None = None,
    progress: Callable[[str, int, int], None] = lambda subject, done, total: None,
) -> tuple[Study, list[Finding]]:
    """The study with its best settings, and what each search found. The same arguments give the same result.

    It searches the thresholds and learners' settings that the study sweeps: numbers span a range, and other
    values are choices. If it sweeps none, it searches the usual ranges of every learner that has settings, or
    failing that, every threshold. Any other sweep is kept, and the cost is averaged over its conditions.

    Args:
        study: Thresholds are tuned first, for all its learners together, and then each learner in turn.
        candidates: How many are tried in each search.
        runs: Of each candidate. A search takes `(candidates + 22) * runs` in all.
        jobs: Processes; by default one a core.
        progress: Is told the subject of the search, and how many of its candidates are done.

    Raises:
        StudyError: If the study is invalid, or has nothing to tune.
    """
    if candidates < 1 or runs < 1:
        raise StudyError("tuning needs at least one candidate and one run")
    swept: Space = {
        key.partition(".")[2]: each for key, each in study.sweep.items() if key.startswith("thresholds.")
    }
    spaces: list[Space] = [{name: entry.settings[name] for name in entry.swept} for entry in study.learners]
    study = _untuned(study, swept)
    experiment = Experiment(study)
    _check_ends(study, swept, spaces)
    scale, worst = _measure(experiment)
    if not (swept or any(spaces)):
        spaces = [_usual_space(experiment, entry, scale) for entry in study.learners]
        if not any(spaces):
            swept = threshold_space(getattr(experiment.task.memory, "thresholds", None), study.thresholds)
    if not (swept or any(spaces)):
        raise StudyError(
            "there is nothing to tune: no learner has settings left open, and the task no thresholds"
        )
    findings = []
    with worker_pool(experiment, workers) if (workers := jobs or cores()) > 1 else nullcontext() as pool:
        search = _Search(experiment, pool.map if pool else map, candidates, runs, worst, progress)
        if swept:
            findings.append(
                search.find("thresholds", functools.partial(_with_thresholds, study), swept, set())
            )
            study = _with_thresholds(study, findings[-1].winner if findings[-1].adopted else {})
        for index, entry in ((i, entry) for i, entry in enumerate(study.learners) if spaces[i]):
            hints = settings_of(type(experiment.learner(_label(experiment, entry), 0)))
            whole = {name for name, hint in hints.items() if getattr(hint, "__origin__", hint) is int}
            alone = functools.partial(_alone, study, entry)
            findings.append(search.find(entry.label or entry.algorithm, alone, spaces[index], whole))
            study = _with_settings(study, index, findings[-1].winner if findings[-1].adopted else {})
    return study, findings


def _check_ends(study: Study, thresholds: Space, spaces: list[Space]) -> None:
    """A misspelt name or an impossible range is refused with its line, and not passed over in the search."""
    for name, value in ((name, value) for name, values in thresholds.items() for value in values):
        Experiment(_with_thresholds(study, {name: value}))
    for index, space in enumerate(spaces):
        for name, value in ((name, value) for name, values in space.items() for value in values):
            way = {"exploration": WAY_OF[name]} if "exploration" in space and name in WAY_OF else {}
            Experiment(_with_settings(study, index, {name: value} | way))


def _untuned(study: Study, thresholds: Space) -> Study:
    learners = [Entry(**each.model_dump(exclude=set(each.swept))) for each in study.learners]
    sweep = {key: levels for key, levels in study.sweep.items() if not key.startswith("thresholds.")}
    kept = {name: value for name, value in study.thresholds.items() if name not in thresholds}
    return study.model_copy(update={"learners": learners, "sweep": sweep, "thresholds": kept})


def _with_thresholds(study: Study, values: Values) -> Study:
    return study.model_copy(update={"thresholds": study.thresholds | values})


def _with_settings(study: Study, index: int, values: Values) -> Study:
    learners = [each.model_copy(update=values if i == index else {}) for i, each in enumerate(study.learners)]
    return study.model_copy(update={"learners": learners})


def _alone(study: Study, entry: Entry, values: Values) -> Study:
    return study.model_copy(update={"learners": [entry.model_copy(update=values)]})


def _label(experiment: Experiment, entry: Entry) -> str:
    name = entry.label or entry.algorithm
    return next(label for label, each in experiment.learners.items() if each.agent == name)


def _usual_space(experiment: Experiment, entry: Entry, scale: Scale) -> Space:
    label = _label(experiment, entry)
    kind = type(experiment.learner(label, 0))
    space = usual_space(experiment.learners[label].settings, settings_of(kind), entry.settings, scale)
    return {name: values for name, values in space.items() if entry.prior or name not in kind.prior_settings}


def _measure(experiment: Experiment) -> tuple[Scale, float]:
    """From a run of each learner: the scale of the best one's costs, and the cost of a bad trial."""
    runs = [experiment.run(label, FIRST_RUN + 1).trials for label in experiment.learners]
    trials, study = max(runs, key=lambda run: sum(trial.reward for trial in run)), experiment.study
    step = float(np.abs(np.concatenate([trial.steps["cost"] for trial in trials])).mean()) or 1.0
    late = [trial.steps["cost"] for trial in trials[len(trials) // 2 :]]
    value = float(np.mean([costs @ study.discount ** np.arange(len(costs)) for costs in late]))
    worst = max(-trial.reward for run in runs for trial in run)
    return Scale(step, value), worst if experiment.table.measure else step * study.max_decisions


def _cost(trial: Trial, worst: float, has_reward: bool) -> float:
    """A success that the judge denies goes badly, or thresholds would be tuned to see goals everywhere.

    So does a time-out, or a learner could save seconds by failing quickly.
    """
    false_success = trial.outcome == "success" and trial.true_success is False
    went_badly = false_success or (trial.outcome == "timeout" and not has_reward)
    return max(-trial.reward, worst) if went_badly else -trial.reward


def _costs(study: Study, numbers: range, worst: float) -> list[float]:
    """For each run, the mean cost of a trial, over the study's learners and conditions."""
    experiment = Experiment(study)
    has_reward = bool(experiment.table.measure)
    runs = ([experiment.run(label, FIRST_RUN - n) for label in experiment.learners] for n in numbers)
    return [
        float(np.mean([_cost(trial, worst, has_reward) for run in each for trial in run.trials]))
        for each in runs
    ]


@dataclass
class _Search:
    experiment: Experiment
    map: Callable[..., Iterator[list[float]]]
    candidates: int
    runs: int
    worst: float
    progress: Callable[[str, int, int], None]

    def find(
        self, subject: str, study_with: Callable[[Values], Study], space: Space, whole: set[str]
    ) -> Finding:
        tried = sorted(self._explore(subject, study_with, space, whole), key=lambda each: each[0])
        finalists = [values for _, values in tried[:FINALISTS]]
        final = self._play([study_with(each) for each in finalists], 1, FINAL_RUNS)
        winner = finalists[final.mean(axis=1).argmin()]
        before, after = self._play([study_with({}), study_with(winner)], 1 + FINAL_RUNS, FRESH_RUNS)
        saved = before - after
        low, high = stats.ttest_1samp(saved, 0).confidence_interval() if np.ptp(saved) else saved[:2]
        table = self.experiment.table
        measure = (
            table.measure or self.experiment.study.cost,
            bool(table.measure and not table.lower_is_better),
        )
        return Finding(subject, winner, before.mean(), after.mean(), (low, high), len(before), *measure)

    def _explore(
        self, subject: str, study_with: Callable[[Values], Study], space: Space, whole: set[str]
    ) -> list[tuple[float, Values]]:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(seed=study_with({}).seed % 2**32, constant_liar=True)
        search, tried, refusals = optuna.create_study(sampler=sampler), [], []
        for done in range(0, self.candidates, FINALISTS):
            self.progress(subject, done, self.candidates)
            batch = []
            for trial in (search.ask() for _ in range(min(FINALISTS, self.candidates - done))):
                try:
                    Experiment(study_with(values := suggest(trial, space, whole)))
                    batch.append((trial, values))
                except StudyError as refusal:  # settings that do not go together
                    search.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    refusals.append(refusal)
            for (trial, values), costs in zip(
                batch, self._play([study_with(v) for _, v in batch], 0, 1), strict=True
            ):
                search.tell(trial, costs.mean())
                tried.append((costs.mean(), values))
        self.progress(subject, self.candidates, self.candidates)
        if not tried:
            raise refusals[0]
        return tried

    def _play(self, studies: list[Study], first: int, count: int) -> np.ndarray:
        """Studies × runs of costs, on `count` sets of runs from the set numbered `first`."""
        sets = [range(n * self.runs, (n + 1) * self.runs) for n in range(first, first + count)]
        jobs = list(itertools.product(studies, sets))
        costs = self.map(
            _costs, [job[0] for job in jobs], [job[1] for job in jobs], itertools.repeat(self.worst)
        )
        return np.reshape(list(costs), (len(studies), count * self.runs))
