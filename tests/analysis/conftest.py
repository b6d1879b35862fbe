import sys

import numpy as np
import pandas as pd
import pytest

from khepera_lab.cli import main


@pytest.fixture
def make_trials():
    """Trials of learners with the given mean decisions, whose runs differ by the share `spread`."""

    def make(levels, runs=8, trials=10, spread=0.03, noise=0.05, seed=0):
        rng = np.random.default_rng(seed)
        index = pd.MultiIndex.from_product(
            [list(levels), range(1, runs + 1), range(1, trials + 1)], names=["learner", "run", "trial"]
        )
        means = np.repeat(list(levels.values()), runs) * (1 + spread * rng.normal(size=len(levels) * runs))
        decisions = np.repeat(means, trials) * (1 + noise * rng.normal(size=len(index)))
        table = pd.DataFrame({"decisions": decisions, "seconds": 3 * decisions, "outcome": "success"}, index)
        return table.reset_index()

    return make


@pytest.fixture
def khepera(monkeypatch, capsys):
    """Runs the command; gives its standard output, or raises SystemExit with its message."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["khepera", *map(str, arguments)])
        try:
            main()
        except SystemExit as exit:
            if exit.code:
                raise
        return capsys.readouterr().out

    return run
