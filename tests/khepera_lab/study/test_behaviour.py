"""The trials that a study gives may change only together with `identity.BEHAVIOUR`.

Otherwise runs from two different simulators, or learners, would end up in one study. When this fails:

1. If the present value of `BEHAVIOUR` has been released, raise it.
2. Run `python tests/khepera_lab/study/test_behaviour.py`, which pins the new trials.

A refactoring passes untouched. The digests take whole numbers and rounded values from short runs, so that
processors that round differently are unlikely to disagree.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import learning
from khepera_lab.experiment import Experiment
from khepera_lab.study import Study
from khepera_lab.study.identity import BEHAVIOUR
from macros import tasks

PINS = Path(__file__).with_name("behaviour.json")
QUICK = {
    "the usual study": {"learners": ["handcrafted", "default", "q-learning"]},
    "unattended": {"reset": "carry-on", "cost": "seconds", "robot": {"vary": True}},
}
SLOW = {
    "every learner": {"learners": list(learning.LEARNERS)},
    "khepera1": {"robot": {"model": "khepera1", "baud": 9600}},
    "mujoco": {"engine": "mujoco", "trials": 1, "max_decisions": 4},
    **{name: {"task": name} for name in tasks.NAMES},
}


def digest_of_trials(settings):
    experiment = Experiment(
        Study(**{"trials": 4, "max_decisions": 30, "learners": ["handcrafted"]} | settings)
    )
    seen = []
    for run in map(experiment.run, experiment.learners):
        seen.append(np.round(run.action_values, 3).tolist())
        for trial in run.trials:
            steps = trial.steps[["state", "action", "ticks"]].tolist()
            seen.append([steps, trial.outcome, trial.true_success, round(trial.reward, 3)])
    return hashlib.sha256(repr(seen).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_trials_change_only_with_the_declared_behaviour(name):
    if name == "mujoco":
        pytest.importorskip("mujoco")
    pins = json.loads(PINS.read_text())
    assert (BEHAVIOUR, digest_of_trials((QUICK | SLOW)[name])) == (pins["BEHAVIOUR"], pins.get(name)), __doc__


if __name__ == "__main__":
    digests = {name: digest_of_trials(settings) for name, settings in (QUICK | SLOW).items()}
    PINS.write_text(json.dumps({"BEHAVIOUR": BEHAVIOUR} | digests, indent=2) + "\n")
