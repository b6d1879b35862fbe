"""The default learner."""

import gymnasium
import numpy as np
import pytest

import learning
from learning.summaries import WORST_CASE

ALL = (True,) * 4
BEST = 2


def trials(learner, count, scale=1.0):
    """In state 0 or 1, one action ends the trial half of the time, and the others waste a decision."""
    random, taken = np.random.default_rng(0), []
    for trial in range(count):
        state = trial % 2
        for _ in range(30):
            taken.append(learner.act(state, ALL))
            ended = taken[-1] == BEST and random.random() < 0.5
            learner.observe(learning.Transition(state, ALL, taken[-1], scale, state, ALL, ended))
            if ended:
                break
        learner.end_trial()
    return np.array(taken)


def advising(action, others=np.inf):
    values = np.full((16, 4), others)
    values[:, action] = 50.0
    return values


def test_a_value_is_the_posterior_mean_of_the_returns_and_an_optimistic_pseudo_count(problem, show):
    learner = learning.make("default", problem(), optimism=0.5)
    for cost in 4.0, -2.0, 7.0:
        show(learner, 0, 1, cost, 5, ended=True)
    k = 0.5 * (1 + 3**0.5) ** 0.5
    unseen = (-2 + learner.table("mean_value")) / 2
    assert -2 < unseen < 0
    assert learner.q[0] == pytest.approx([unseen, (4 - 2 + 7 + k * unseen) / (3 + k), unseen, unseen])


def test_an_action_with_varied_outcomes_keeps_more_optimism_than_one_as_good_with_a_single_outcome(
    problem, show
):
    learner = learning.make("default", problem(), pooling=0)
    for ending in 5, 6, 7:
        show(learner, 0, 0, 9.0, 5, ended=True)
        show(learner, 0, 1, 9.0, ending, ended=True)
    assert learner.q[0, 1] < learner.q[0, 0] < 9


def test_time_outs_end_the_lure_of_an_action_with_many_outcomes(problem, show):
    """Neither action gets anywhere, but one of them wanders among five states."""
    learner, two = learning.make("default", problem(0.99), pooling=0), (1, 0, 1, 0)
    leads = []
    for _ in range(6):
        for turn in range(50):
            show(learner, turn % 5, 0, 1.0, turn // 5 % 5, mask=two)
            show(learner, turn % 5, BEST, 1.0, turn % 5, mask=two)
        leads.append((learner.q[:5, BEST] - learner.q[:5, 0]).mean())
        learner.end_trial()
    assert abs(leads[-1]) < leads[0] / 5


@pytest.mark.parametrize(("pooling", "favourites"), [(1, [BEST]), (0, [0, 1, 2, 3])])
def test_a_new_state_is_met_with_what_a_similar_one_taught(problem, show, pooling, favourites):
    learner = learning.make("default", problem(discount=0.99), pooling=pooling)
    for turn, action in enumerate([0, 1, 2, 3] * 6):
        show(learner, 2 * (turn // 12), action, turn % 3 + (1.0 if action == BEST else 9.0), 5, ended=True)
    show(learner, 15, 0, 1.0, 1)  # state 1 differs from state 0 in one feature
    assert np.flatnonzero(learner.q[1] == learner.q[1].min()).tolist() == favourites


def test_its_choices_do_not_depend_on_the_unit_of_cost(problem):
    small, large = (trials(learning.make("default", problem(0.99)), 30, scale) for scale in (2**-20, 2**20))
    np.testing.assert_array_equal(small, large)


def test_a_right_prior_is_followed_from_the_start(problem):
    learner, alone = (learning.make("default", problem(discount=0.99)) for _ in range(2))
    learner.adopt(advising(BEST, 51.0))
    assert (trials(learner, 10) == BEST).all() and not (trials(alone, 10) == BEST).all()


def test_a_bare_policy_is_followed_at_first_and_then_tested_against_what_it_omits(problem):
    learner = learning.make("default", problem(discount=0.99))
    learner.adopt(advising(BEST))
    taken = trials(learner, 60)
    assert (taken[:5] == BEST).all() and set(taken) == {0, 1, 2, 3} and (taken[-40:] == BEST).mean() > 0.9


@pytest.mark.parametrize(
    "prior", [advising(0), advising(0, 100.0), advising(0, 1e90), advising(BEST, 0.0) * 1e-200]
)
def test_experience_overrules_any_prior(problem, prior):
    learner = learning.make("default", problem(discount=0.99))
    learner.adopt(prior)
    trials(learner, 10)
    assert (trials(learner, 40) == BEST).mean() > 0.9


def test_a_prior_that_leads_straight_to_failure_is_dropped_within_ten_trials(problem, show):
    learner, taken = learning.make("default", problem(0.99, failures=[7])), []
    learner.adopt(advising(0))
    for _ in range(50):
        taken.append(learner.act(0, ALL))
        show(learner, 0, taken[-1], *((-1.0, 5) if taken[-1] == BEST else (1.0, 7)), ended=True)
        learner.end_trial()
    assert taken[0] == 0 and set(taken[10:]) == {BEST}


def test_an_action_that_was_unlucky_at_first_is_not_given_up(problem, show):
    learner, two = learning.make("default", problem(discount=0.99)), (1, 0, 1, 0)
    for _ in range(7):
        show(learner, 0, BEST, 1.0, 0, mask=two)
    show(learner, 0, 0, 1.0, 0, ended=True, mask=two)  # by a fluke, never to be repeated
    learner.end_trial()
    taken = []
    while BEST not in taken:
        taken.append(learner.act(0, two))
        show(learner, 0, taken[-1], 1.0, 0, mask=two)
        assert len(taken) < 75


def test_freezing_keeps_the_prior_for_states_not_yet_met(problem, show):
    learner = learning.make("default", problem(discount=0.99))
    learner.adopt(advising(BEST, 60.0))
    show(learner, 0, BEST, 1.0, 5, ended=True)
    assert learning.freeze(learner).action_values()[1].tolist() == [60, 60, 50, 60]


@pytest.mark.slow
@pytest.mark.parametrize("discount", [1, 0.999999])
def test_it_crosses_the_frozen_lake_although_a_safe_loop_costs_nothing(discount):
    env = gymnasium.make("FrozenLake-v1", max_episode_steps=200)
    late = []
    for seed in range(1, 6):
        learner = learning.make("default", learning.problem_of(env, discount), seed)
        late += learning.learn_on_env(learner, env, 300, seed=seed)[200:]
    assert -np.mean([trial.cost for trial in late]) > 0.7  # the best policy gets across 14 times in 17


def test_a_prior_of_another_shape_and_another_criterion_are_refused(problem):
    with pytest.raises(ValueError, match="a prior must be"):
        learning.make("default", problem()).adopt(np.zeros((2, 2)))
    with pytest.raises(ValueError, match="adp can"):
        learning.make("default", problem(over_outcomes=WORST_CASE))


@pytest.mark.parametrize(("persistence", "escapes"), [(1, True), (0, False)])
def test_it_keeps_to_an_action_long_enough_to_turn_from_a_wall(problem, show, persistence, escapes):
    learner, heading = learning.make("default", problem(0.9, endless=True), persistence=persistence), 0
    for _ in range(300):
        action = learner.act(0, ALL)
        show(learner, 0, action, 0.0, 0)
        if abs(heading := heading + (0, 0, 1, -1)[action]) == 5:
            break
    assert (abs(heading) == 5) == escapes


def test_it_does_not_settle_for_a_quick_failure_before_it_has_seen_a_success(problem, show):
    learner, tries, outcomes = learning.make("default", problem(0.99, failures=[7])), 0, []
    for _ in range(100):
        while (
            learner.act(0, (1, 0, 1, 0)) == BEST and (tries := tries + 1) < 4
        ):  # the first three are unlucky
            show(learner, 0, BEST, 1.0, 0, mask=(1, 0, 1, 0))
        outcomes.append(action := learner.act(0, (1, 0, 1, 0)))
        show(learner, 0, action, *((1.0, 5) if action == BEST else (10.0, 7)), ended=True, mask=(1, 0, 1, 0))
        learner.end_trial()
    assert set(outcomes[50:]) == {BEST}


def test_rewards_on_the_way_do_not_keep_it_from_the_goal(problem, show):
    learner, lengths = learning.make("default", problem(0.99)), []
    for _ in range(20):
        state = length = 0
        while state < 8 and length < 100:
            action, length = learner.act(state, ALL), length + 1
            after = state + 1 if action == state % 4 else max(state - 1, 0)
            show(learner, state, action, 1.0 - 50 * (after - state), after, ended=after == 8)
            state = after
        learner.end_trial()
        lengths.append(length)
    assert np.mean(lengths[10:]) < 12


def test_in_an_endless_task_a_failure_counts_against_the_prior_and_a_whole_period_as_a_success(problem, show):
    learner = learning.make("default", problem(0.9, endless=True, failures=[7]))
    show(learner, 0, 0, 1.0, 7, ended=True)
    learner.end_trial()
    assert (learner.table("failures"), learner.table("credit")) == (1, 1 / 4)
    show(learner, 0, BEST, -1.0, 0)
    learner.end_trial()
    assert (learner.table("failures"), learner.table("credit")) == (0, 1 / 4)


@pytest.mark.parametrize("discount", [0.99, 1.0])
def test_an_action_that_ends_at_once_is_no_refuge_when_time_is_the_cost(problem, discount):
    learner, random, idled = learning.make("default", problem(discount)), np.random.default_rng(0), 0
    for _ in range(500):
        action = learner.act(0, ALL)
        seconds, ended = 5.0 if action else 0.02, action == BEST and random.random() < 0.3
        learner.observe(learning.Transition(0, ALL, action, seconds, 0, ALL, ended, seconds))
        idled += action == 0
    assert idled < 100
