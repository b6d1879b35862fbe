"""Which number a task's own measure reports, and which way is better."""

import numpy as np
import pytest

from khepera_lab.experiment import Experiment
from khepera_lab.records import Records
from khepera_lab.records.contents import DECISION, Run, Seeds, Trial
from khepera_lab.records.writer import recording
from khepera_lab.report import summarise
from khepera_lab.settling.standings import standings
from khepera_lab.study import Study

TASK = """
from dataclasses import replace
from macros import Reward, tasks

def {name}(senses, memory):
    return 0.0

task = replace(tasks.named("avoid"), reward=Reward({name}, lower_is_better=True))
"""


@pytest.fixture
def costly(write, tmp_path):
    """Periods in which the handcrafted policy costs nothing, and the random one 5 and a little."""

    def record(name, runs=1):
        task = str(write(TASK.format(name=name), "costly.py"))
        experiment = Experiment(Study(task=task, runs=runs, trials=1, learners=["handcrafted", "random"]))
        with recording(tmp_path / "out", experiment) as recorder:
            for number in range(runs):
                for label, cost in ("handcrafted", 0), ("random", 5 + number / 100):
                    trial = Trial(1, "period", None, 1, 1.0, bytearray(DECISION.pack(0, 0, cost, 0, 0, 1, 1)))
                    run = Run(label, number + 1, Seeds(0, 0, 0), [trial], np.zeros(1))
                    recorder.put_run(run)
                    recorder.put_trials(run, run.trials)
        return tmp_path / "out"

    return record


@pytest.mark.parametrize("name", ["bumps", "reward", "success"])
def test_a_cost_is_reported_as_one_whatever_its_name(costly, name):
    analysis = summarise([costly(name)], textbook=False).analysis
    assert not analysis.measure.higher_is_better
    assert list(analysis.learners["final"]) == [0, 5]


def test_a_cost_is_corrected_in_its_own_terms(costly, khepera):
    folder = costly("bumps")
    said = khepera(
        "correct", folder, "--learner", "random", "--trial", 1, "--outcome", "period", "--reward", 3
    )
    assert "bumps 3" in said.err
    assert summarise([folder], textbook=False).analysis.learners["bumps"]["random"] == 3


def test_a_learner_is_settled_against_a_control_that_costs_nothing(costly):
    now = standings(Records.read(costly("bumps", runs=12)))
    assert (now.needed, now.lines) == ([], ["handcrafted against random: better"])
