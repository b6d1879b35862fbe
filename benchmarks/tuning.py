"""Tunes the learners for a task with `khepera tune`'s search, and prints the task's `learner_settings`.

    python benchmarks/tuning.py TASK [LEARNER ...]

Every learner gets the same budget, on drawn robots that carry on unattended in the task's usual arena. None
of these seeds is used by benchmarks/regret.py. The tasks t-maze and follow-wall are kept out of all tuning.
"""

import sys

import numpy as np

import learning
from khepera_lab.experiment import Experiment
from khepera_lab.runs.tuning import tune
from khepera_lab.study import Study
from learning.settings import settings_of

SEED, CANDIDATES, RUNS = 500, 24, 2
RANGES = {
    "epsilon": [0.001, 0.3],
    "step_decay": [0.0, 0.8],
    "imagined": [0.01, 3.0],
    "known": [1, 6],
    "backups": [1, 50],
    "trace_decay": [0.0, 0.9],
    "spread": [0.0, 0.6],
    "optimism": [0.004, 0.06],
    "confidence": [0.1, 0.9],
    "pooling": [2.0, 30.0],
    "persistence": [0.5, 2.5],
}


def study(task, learner):
    return Study(task=task, seed=SEED, reset="carry-on", robot={"vary": True}, learners=[learner])


def usual_value(task):
    """The handcrafted policy's discounted cost of a trial, which sets the range of `initial`."""
    experiment = Experiment(study(task, "handcrafted"))
    costs = [trial.steps["cost"] for trial in experiment.run("handcrafted").trials]
    return float(np.mean([each @ experiment.study.discount ** np.arange(len(each)) for each in costs]))


def main(task, *names):
    ranges = RANGES | {"initial": sorted([0.0, 1.5 * usual_value(task)])}
    for name in names or [name for name in learning.LEARNERS if name != "random"]:
        space = {key: ranges[key] for key in settings_of(learning.LEARNERS[name]) if key in ranges}
        _, (found,) = tune(study(task, {"name": name, **space}), candidates=CANDIDATES, runs=RUNS, jobs=1)
        verdict = "confirmed" if found.confirmed else "unconfirmed" if found.adopted else "no better"
        print(
            f"{name!r}: {found.winner},  # {found.cost_before:.2f} to {found.cost_after:.2f}, {verdict}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
