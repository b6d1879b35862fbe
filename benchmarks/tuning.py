"""Tunes the classic learners, on the built-in arena and on seeds that benchmarks/waste.py does not use.

    python benchmarks/tuning.py          # about five minutes on two cores

It halves the field in rounds: every setting gets a few runs, and the better ones get more.
"""

import functools
import itertools
import multiprocessing

import numpy as np

from khepera_lab.experiment import Experiment
from khepera_lab.study import Study

SEED = 500
ROUNDS = (4, 40), (16, 12), (48, 4), (160, 1)  # runs so far, and the settings kept
EXPLORING = [
    {"epsilon": 0.0},
    {"epsilon": 0.02},
    {"epsilon": 0.2, "epsilon_decay": 0.5},
    {"epsilon": 0.5, "epsilon_decay": 1.0},
    *({"exploration": "boltzmann", "temperature": each} for each in (0.03, 0.1, 0.3)),
    {"exploration": "boltzmann", "temperature": 1.0, "cooling": 0.97},
]
STEPS = [
    {"step_size": size, "step_decay": decay}
    for size, decay in ((1, 0.15), (1, 0.3), (1, 0.5), (1, 0.7), (0.5, 0.25), (0.2, 0))
]
STARTS = [{"initial": value} for value in (0, 3, 6, 7.5, 9, 12)]
GRIDS = {"q-learning": (STEPS,), "sarsa": (STEPS,), "adp": (), "artdp": ()}


@functools.lru_cache(maxsize=4)
def experiment(settings):
    return Experiment(Study(seed=SEED, learners=[dict(settings)]))


def decisions(job):
    settings, runs = job
    study = experiment(settings)
    return [sum(trial.decisions for trial in study.run(*study.learners, run).trials) for run in runs]


def tune(pool, name):
    grid = itertools.product(EXPLORING, STARTS, *GRIDS[name])
    field = {(("name", name), *(item for part in parts for item in part.items())): [] for parts in grid}
    tried, done = len(field), 0
    for runs, kept in ROUNDS:
        for each, totals in zip(
            field, pool.map(decisions, [(each, range(done, runs)) for each in field], 1), strict=True
        ):
            field[each] += totals
        field, done = dict(sorted(field.items(), key=lambda item: np.mean(item[1]))[:kept]), runs
    for settings, totals in field.items():
        print(
            f"{dict(settings)}: {np.mean(totals):.0f} decisions in 100 trials, the best of {tried}",
            flush=True,
        )


if __name__ == "__main__":
    Experiment(Study()).warm_up()
    with multiprocessing.Pool() as pool:
        for name in GRIDS:
            tune(pool, name)
