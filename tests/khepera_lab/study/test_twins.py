"""A twin plays with the balls that its robot was calibrated with."""

import pickle
from dataclasses import replace

import pytest

from khepera.calibration import Calibration
from khepera_lab import envs
from khepera_lab.cli.sim import _arena
from khepera_lab.errors import StudyError
from khepera_lab.experiment import Experiment
from khepera_lab.study import Study


@pytest.fixture
def calibrated(tmp_path):
    def calibrated(ball_mm):
        replace(Calibration.nominal(), ball_diameter_mm=ball_mm).save(path := tmp_path / f"{ball_mm}.yaml")
        return str(path)

    return calibrated


def sizes(experiment):
    return [setup.arena.ball_diameter_mm for setup in experiment.setups.values()]


@pytest.mark.parametrize(("arena", "ball_mm"), [({}, 43), ({"ball_diameter_mm": 30}, 30)])
def test_a_twin_has_its_robots_balls_unless_the_arena_gives_others(calibrated, arena, ball_mm):
    study = Study.load(calibration=(file := calibrated(43)), arena=arena, learners=["random"])
    assert sizes(Experiment(study)) == [ball_mm]
    assert _arena(study, Calibration.load(file)).ball_diameter_mm == ball_mm
    assert envs.make(calibration=file, arena=arena).world.arena.ball_diameter_mm == ball_mm


def test_swept_twins_keep_their_own_balls_on_the_way_to_a_worker(calibrated):
    sweep = {"robot.calibration": [None, calibrated(43), calibrated(30)]}
    experiment = Experiment(Study(sweep=sweep, learners=["random"]))
    again = pickle.loads(pickle.dumps(experiment))
    assert sizes(experiment) == sizes(again) == [35, 43, 30] and again.digest == experiment.digest


def test_balls_that_cannot_be_simulated_bar_only_a_twin_that_has_balls(calibrated):
    options = {"calibration": calibrated(22), "learners": ["random"]}
    with pytest.raises(StudyError, match=r"calibration's balls cannot be simulated.* 25 to 45"):
        Experiment(Study.load(**options))
    assert sizes(Experiment(Study.load(**options), simulated=False)) == [35]
    assert sizes(Experiment(Study.load(task="avoid", **options))) == [35]
