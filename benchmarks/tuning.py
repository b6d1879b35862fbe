"""Runs `khepera tune`'s search for each learner on a task, and prints its lines of macros/tasks/tuned.py.

    python benchmarks/tuning.py TASK [LEARNER ...]

Every learner gets the same budget, on drawn robots that carry on unattended in the task's usual arena. The
settings that it has already stay, unless the winner beats them. benchmarks/regret.py has other seeds.
`default` has the same constants on every task, which resampling.py chose within these ranges.
"""

import sys

import numpy as np

import learning
from khepera_lab.experiment import Experiment
from khepera_lab.runs.tuning import tune
from khepera_lab.study import Study
from learning.settings import settings_of

SEED, CANDIDATES, RUNS, TRIALS = 500, 16, 1, 40
RANGES = {
    "epsilon": [0.0005, 0.05],
    "step_decay": [0.0, 0.7],
    "imagined": [0.03, 1.0],
    "known": [1, 4],
    "backups": [3, 50],
    "trace_decay": [0.0, 0.8],
    "spread": [0.0, 0.5],
    "optimism": [0.04, 0.25],
    "confidence": [0.1, 0.5],
    "pooling": [3.0, 30.0],
    "persistence": [0.5, 1.5],
}


def study(task, learner):
    robot = {"vary": True}
    return Study(task=task, seed=SEED, trials=TRIALS, reset="carry-on", robot=robot, learners=[learner])


def usual_value(task):
    """The handcrafted policy's discounted cost of a trial, which sets the range of `initial`."""
    experiment = Experiment(study(task, "handcrafted"))
    costs = [trial.steps["cost"] for trial in experiment.run("handcrafted").trials]
    return float(np.mean([each @ experiment.study.discount ** np.arange(len(each)) for each in costs]))


def main(task, *names):
    value = usual_value(task)
    ranges = RANGES | {"initial": [round(value - abs(value), 1), round(value, 1)]}
    for name in names or [name for name in learning.LEARNERS if name not in ("random", "default")]:
        space = {key: ranges[key] for key in settings_of(learning.LEARNERS[name]) if key in ranges}
        _, (found,) = tune(study(task, {"name": name, **space}), candidates=CANDIDATES, runs=RUNS, jobs=1)
        line = f"{name!r}: {found.winner}," if found.adopted else f"# {name} stays, against {found.winner}"
        print(f"{line}  # {found.cost_before:.2f} to {found.cost_after:.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
