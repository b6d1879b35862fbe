import numpy as np
import pytest

import learning
from khepera_lab import priors
from khepera_lab.experiment import Experiment
from khepera_lab.runs import run_study
from khepera_lab.study import Study
from macros import BALL_AND_STICK

pytestmark = pytest.mark.slow


def first_trials(study):
    experiment = Experiment(study)
    runs = [experiment.run(*experiment.learners, run) for run in range(100)]
    return np.mean([trial.decisions for run in runs for trial in run.trials])


@pytest.mark.parametrize("source", ["twins", "records"])
def test_a_prior_saves_decisions_from_the_first_trial(source, tmp_path):
    if source == "twins":
        learnt = priors.from_twins(Study(seed=5), robots=3)
    else:
        earlier = Experiment(Study(seed=5, runs=3, trials=40, learners=["default"]))
        learnt = priors.from_records(run_study(earlier, tmp_path / "earlier", jobs=1))
    learning.save_policy(learnt, tmp_path / "prior.yaml")
    study = Study(learners=["default"], trials=3)
    best = first_trials(Study(learners=["handcrafted"], trials=3))
    assert first_trials(study.with_prior(tmp_path / "prior.yaml")) - best < 0.5 * (first_trials(study) - best)


def test_another_prior_makes_another_study(tmp_path):
    study, digests = Study(learners=["default"]), set()
    for action in 0, 1:
        learning.save_policy(
            learning.FixedPolicy(Experiment(study).problem, [action] * 64), tmp_path / "prior.yaml"
        )
        digests.add(Experiment(study.with_prior(tmp_path / "prior.yaml")).digest)
    assert len({*digests, Experiment(study).digest}) == 3


def test_a_policy_for_another_cost_can_be_run_but_is_no_prior(tmp_path):
    path = tmp_path / "policy.yaml"
    learning.save_policy(Experiment(Study(learners=["handcrafted"])).learner("handcrafted", 0), path)
    frozen = Experiment(Study(cost="seconds", learners=[{"name": "frozen", "policy": str(path)}]))
    assert frozen.run("frozen", trials=1).trials[0].outcome == "success"
    with pytest.raises(ValueError, match="in decisions, but here they are in seconds"):
        Experiment(Study(cost="seconds", learners=["default"]).with_prior(path))


def test_twins_that_never_succeed_give_no_prior():
    with pytest.raises(ValueError, match="no trial of the simulated robots succeeded"):
        priors.from_twins(Study(max_decisions=1), robots=1)


def test_a_prior_needs_the_default_learner():
    with pytest.raises(ValueError, match="not in this study"):
        Study(learners=["sarsa"]).with_prior("prior.yaml")


def test_the_tuned_settings_yield_to_the_users_and_to_another_cost():
    def settings(entry, **study):
        return Experiment(Study(learners=[entry], **study)).learners["adp"].settings

    tuned = BALL_AND_STICK.learner_settings["adp"]
    assert settings("adp").items() >= tuned.items()
    own = settings({"name": "adp", "exploration": "boltzmann"})
    assert (own["epsilon"], own["initial"]) == (0.1, tuned["initial"])
    assert settings("adp", cost="seconds")["initial"] == 0


def test_twins_give_a_prior_for_a_reward_of_either_sign(tmp_path):
    study = Study(task="t-maze", learners=["default"], trials=1)
    learning.save_policy(priors.from_twins(study.changed({"seed": 5}), robots=1), tmp_path / "prior.yaml")
    experiment = Experiment(study.with_prior(tmp_path / "prior.yaml"))
    assert sum(experiment.run("default", run).trials[0].outcome == "success" for run in range(20)) >= 16


def test_twins_are_reset_as_the_study_says(monkeypatch):
    monkeypatch.setattr(priors, "LEARNING_TRIALS", 10)
    monkeypatch.setattr(priors, "CHECKING_TRIALS", 1)
    usual, scatter, carry_on = (
        priors.from_twins(Study(reset=reset), robots=1).action_values()
        for reset in (None, "scatter", "carry-on")
    )
    assert np.array_equal(scatter, usual) and not np.array_equal(scatter, carry_on)


def test_decisions_and_seconds_make_no_prior_together(tmp_path):
    study = Study(runs=1, trials=2, learners=["handcrafted"], sweep={"cost": ["decisions", "seconds"]})
    with pytest.raises(ValueError, match="cannot mix decisions with seconds"):
        priors.from_records(run_study(Experiment(study), tmp_path, jobs=1))


def test_the_command_that_prior_suggests_runs_the_priors_own_task(khepera):
    said = khepera("prior", "maze.yaml", "--task", "t-maze", "--robots", 1).err
    _, *arguments = said.partition("Use it with: ")[2].split()
    assert "Learners: default." in khepera(*arguments, "--trials", 2, "--dry-run").out
