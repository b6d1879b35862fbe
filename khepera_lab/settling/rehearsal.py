"""A robot's rounds, played in the simulator: the learners share one arena, and no world is met twice."""

from collections.abc import Sequence

import pandas as pd

from analysis import Analysis, Measure, analyze
from khepera_lab.experiment import Experiment
from khepera_lab.records.contents import Trial
from khepera_lab.settling.departures import departure_table
from khepera_lab.settling.rounds import Plan, Round, copy_of, stood_before
from khepera_lab.trial_loop import play
from macros import TaskEnv


def rehearse(experiment: Experiment, env: TaskEnv, number: int, labels: Sequence[str]) -> Round:
    """One round, as `--until-settled` would play it on a robot."""
    plan, trials = Plan(experiment, settling=True), experiment.study.trials
    learners = {label: experiment.learner(label, experiment.seeds(label, number).learner) for label in labels}
    played, copies = Round(number, {label: [] for label in labels}), {}
    seed: int | None = experiment.seeds(labels[0], number).world
    with experiment.code.blamed():
        for label, n in plan.turns(number, labels):
            if n == trials + 1:
                copies[label] = plan.copies(label, number, played.trials[label])
            learner = copy_of(copies[label][stood_before(n, trials)]) if n > trials else learners[label]
            played.trials[label].append(trial := Trial(n))
            play(trial, env.reset(seed=seed)[0], env.step, learner, experiment.masks)
            seed = None
        played.departures = plan.departures(number, played.trials)
    return played


def tables(experiment: Experiment, rounds: Sequence[Round]) -> tuple[pd.DataFrame, pd.DataFrame, Measure]:
    """The trials, departures and measure of rounds that are on no record, as `analyze` takes them."""
    task, length = experiment.table, experiment.study.trials
    measure = Measure("reward", True) if task.measure else Measure()
    trials = pd.DataFrame(
        {"learner": label, "algorithm": entrant.algorithm, "condition": entrant.condition}
        | {"run": each.number, "round": each.number, "trial": trial.number, "outcome": trial.outcome}
        | {"repeat_of": stood_before(trial.number, length) if trial.number > length else None}
        | {"seconds": trial.seconds, measure.name: getattr(trial, measure.name)}
        for each in rounds
        for label, entrant in experiment.learners.items()
        for trial in each.trials.get(label, [])
    )
    return trials, departure_table(rounds, task, length, measure.name), measure


def analysis_of(experiment: Experiment, rounds: Sequence[Round]) -> Analysis:
    """The verdicts that these rounds give."""
    trials, departures, measure = tables(experiment, rounds)
    return analyze(
        trials, measure=measure, margin=experiment.study.margin, departures=departures, textbook=False
    )
