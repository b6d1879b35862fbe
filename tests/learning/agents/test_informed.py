import numpy as np
import pytest

import learning

ALL = (True,) * 4
BEST = 2


def trials(learner, count):
    """In state 0 or 1, one action ends the trial half of the time, and the others waste a decision."""
    random, taken = np.random.default_rng(0), []
    for trial in range(count):
        state, ended = trial % 2, False
        while not ended:
            taken.append(learner.act(state, ALL))
            ended = taken[-1] == BEST and random.random() < 0.5
            learner.observe(learning.Transition(state, ALL, taken[-1], 1.0, state, ALL, ended))
        learner.end_trial()
    return np.array(taken)


def test_a_new_state_is_met_with_what_a_similar_one_taught(problem, show):
    learner = learning.make("default", problem(discount=0.99))
    for action in [0, 1, 2, 3] * 3:
        show(learner, 0, action, 1.0 if action == BEST else 9.0, 5, ended=True)
    learner.end_trial()
    show(learner, 2, 0, 1.0, 1)
    assert np.flatnonzero(learner.q[1] == learner.q[1].min()).tolist() == [BEST]


def prior(problem, best):
    values = np.full((problem.states, 4), np.inf)
    values[:2] = 3.0
    values[:2, best] = 2.0
    return values


def test_a_right_prior_is_followed_from_the_start(problem):
    learner, alone = (learning.make("default", problem(discount=0.99)) for _ in range(2))
    learner.adopt(prior(learner.problem, BEST))
    helped, unhelped = trials(learner, 40) != BEST, trials(alone, 40) != BEST
    assert not helped[:8].any() and helped.sum() < unhelped.sum()
    assert learner.table("trust").min() > 0.5


def test_experience_overrules_a_wrong_prior(problem):
    learner = learning.make("default", problem(discount=0.99))
    learner.adopt(prior(learner.problem, 0))
    taken = trials(learner, 100)
    assert taken[0] == 0 and (taken[-100:] == BEST).all()


def test_freezing_keeps_the_prior_for_states_not_yet_met(problem, show):
    learner = learning.make("default", problem(discount=0.99))
    learner.adopt(prior(learner.problem, BEST))
    show(learner, 0, BEST, 1.0, 5, ended=True)
    assert learning.freeze(learner).action_values()[1].tolist() == [3, 3, 2, 3]


def test_a_prior_of_another_shape_is_refused(problem):
    with pytest.raises(ValueError, match="a prior must be"):
        learning.make("default", problem()).adopt(np.zeros((2, 2)))


@pytest.mark.parametrize("value", [0, 1e-200])
def test_a_prior_of_zeros_loses_its_trust(problem, value):
    learner = learning.make("default", problem(discount=0.99))
    learner.adopt([[value, np.inf, np.inf, np.inf]] * learner.problem.states)
    taken = trials(learner, 40)
    assert learner.table("trust").max() == 0 and (taken[-20:] == BEST).all()


def test_a_prior_that_is_wrong_in_one_state_is_still_trusted_in_another(problem, show):
    learner = learning.make("default", problem(discount=0.99))
    learner.adopt(np.full(learner.q.shape, 2.0))
    for state, cost, times in (0, 2.0, 1000), (1, 3.0, 10):
        for _ in range(times):
            show(learner, state, 0, cost, 5, ended=True, mask=(1, 0, 0, 0))
    assert learner.table("trust")[0] > 0.9 and learner.table("trust")[1] < 0.1


@pytest.mark.parametrize("rare_is_best", [True, False])
def test_a_seldom_allowed_action_is_tried_first_and_kept_only_if_it_is_best(problem, rare_is_best):
    """State 0 allows only action 0, and leads to state 1, which also allows action 1."""
    learner, taken = learning.make("default", problem(discount=0.99)), []
    narrow, wide = (True, False, False, False), (True, True, False, False)
    for _ in range(200):
        learner.observe(learning.Transition(0, narrow, 0, 1.0, 1, wide, False))
        taken.append(learner.act(1, wide))
        cost = 1.0 if taken[-1] == rare_is_best else 3.0
        learner.observe(learning.Transition(1, wide, taken[-1], cost, 5, wide, True))
        learner.end_trial()
    assert taken[0] == 1 and set(taken[-100:]) == {rare_is_best}
