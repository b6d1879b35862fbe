"""The comparison after first departures, on a problem whose true answer is worked on paper."""

import dataclasses
import random

import pytest
from pytest import approx

import learning
from khepera_lab.experiment import Experiment
from khepera_lab.settling.rehearsal import analysis_of, rehearse
from khepera_lab.settling.rounds import Plan
from khepera_lab.study import Study

WAIT, OTHER = 0, 1
FORK = 1  # a state


class Corridor:
    """A lucky walk, and then a fork whose state hides whether the floor is wet; only the step before tells.

    After the fork the control takes 2 more decisions on a dry floor, and 20 on a wet one. The other action
    takes 5 more than that. A learner's departure also leaves the next trial a walk that is 30 longer.
    """

    def __init__(self, messy):
        self._random, self._messy, self._mess = random.Random(0), messy, 0

    def reset(self, seed):
        self._wet = self._random.random() < 0.2
        self._states = [0] * (self._random.randint(1, 30) + self._mess) + [2 if self._wet else 3, FORK]
        self._mess = 0
        return self._states[0], {}

    def step(self, action):
        if self._states.pop(0) == FORK:
            self._states = [4] * ((20 if self._wet else 2) + 5 * action)
            self._mess = 30 * action * self._messy
        ended = not self._states
        return (
            5 if ended else self._states[0],
            -1.0,
            ended,
            False,
            {"ticks": 1, "seconds": 1, "outcome": "success"},
        )


class Wary(learning.Learner):
    """It departs only on a wet floor, which no table of states could predict."""

    before = 0

    def act(self, state, mask):
        return OTHER if state == FORK and self.before == 2 else WAIT

    def observe(self, transition):
        self.before = transition.state


@pytest.fixture
def corridor(on_port, control):
    experiment = on_port(trials=25, learners=[control, "q-learning"])
    experiment.table = dataclasses.replace(experiment.table, handcrafted=[WAIT] * len(experiment.masks))
    experiment.masks = [(True,) * len(mask) for mask in experiment.masks]
    experiment._makers["q-learning"] = lambda problem, seed, **_: Wary(problem, seed)
    experiment._makers["sarsa"] = lambda problem, seed, **_: learning.FixedPolicy(
        problem, [WAIT] * problem.states
    )
    return experiment


@pytest.mark.slow
@pytest.mark.parametrize(
    ("control", "messy"), [("handcrafted", False), ("handcrafted", True), ("sarsa", True)]
)
def test_it_is_unbiased_and_far_less_noisy_though_the_state_is_not_markov_and_starts_carry_over(
    corridor, messy
):
    env, labels = Corridor(messy), list(corridor.learners)
    rounds = [rehearse(corridor, env, number, labels) for number in range(30)]
    plain = [dataclasses.replace(each, departures=[]) for each in rounds]
    gaps = [
        analysis_of(corridor, each)
        .runs.pivot(index="run", columns="learner")["level"][labels]
        .diff(axis=1)
        .iloc[:, 1]
        for each in (rounds, plain)
    ]
    assert gaps[0].mean() == approx(0.2 * 5, abs=1)  # three standard errors; by states alone it is 3.9
    assert gaps[0].var() < gaps[1].var() / 3


@pytest.mark.slow
def test_copies_of_a_learner_that_explores_do_again_what_it_did():
    experiment = Experiment(Study(trials=40, learners=["handcrafted", "q-learning"]))
    history = {label: experiment.run(label).trials for label in experiment.learners}
    assert len(Plan(experiment).departures(1, history)) == 2 * 8


@pytest.mark.parametrize("control", ["handcrafted"])
def test_a_learner_whose_copies_act_otherwise_gets_no_departures(corridor, monkeypatch):
    coin = random.Random(0)
    monkeypatch.setattr(Wary, "act", lambda *_: coin.randrange(2))
    assert rehearse(corridor, Corridor(False), 1, list(corridor.learners)).departures == []
