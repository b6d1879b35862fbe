from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from learning import MDP, Criterion, planning, solve, summaries
from learning.planning import Operator

pytestmark = pytest.mark.slow

CAUTION = np.random.default_rng(0).integers(2, size=(12, 3))
RANKS = np.array([0.6, 0.3, 0.1])


def expected(p, totals):
    return (p * totals).sum(axis=2)


def worst(p, totals):
    return np.where(p > 0, totals, -np.inf).max(axis=2)


def least(q):
    return q.min(axis=1)


CRITERIA = {
    "worst case": (summaries.WORST_CASE, summaries.MINIMUM, lambda p, t: least(worst(p, t))),
    "mixed": (
        summaries.mixed(CAUTION),
        summaries.MINIMUM,
        lambda p, t: least(np.where(CAUTION, worst(p, t), expected(p, t))),
    ),
    "exponential": (
        summaries.exponential_utility(2),
        summaries.MINIMUM,
        lambda p, t: least(logsumexp(2 * t, 2, p) / 2),
    ),
    "epsilon": (
        summaries.EXPECTED,
        summaries.epsilon_mix(0.3),
        lambda p, t: 0.7 * least(expected(p, t)) + 0.3 * expected(p, t).mean(axis=1),
    ),
    "ranked": (summaries.EXPECTED, summaries.ranked(RANKS), lambda p, t: np.sort(expected(p, t)) @ RANKS),
}


@pytest.mark.parametrize("name", CRITERIA)
def test_each_criterion_reaches_the_fixed_point_of_its_own_equation(name, random_tables):
    over_outcomes, over_actions, backup = CRITERIA[name]
    transitions, _ = random_tables(0)
    costs = np.random.default_rng(0).normal(size=transitions.shape)
    exact = np.zeros(12)
    for _ in range(200):
        exact = backup(transitions, costs + 0.8 * exact)
    criterion = Criterion(MDP(transitions, costs, 0.8), over_outcomes, over_actions)
    for planner, tol in product(
        [solve, planning.policy_iteration, planning.modified_policy_iteration], [0.1, 1e-6]
    ):
        result = planner(criterion, tol)
        assert np.abs(result.values - exact).max() - 1e-14 <= result.error_bound <= tol
    assert_allclose(planning.evaluate(criterion, solve(criterion).probabilities).values, exact, atol=1e-5)
    assert_allclose(planning.finite_horizon(criterion, 200).values[0], exact)


def test_an_alternating_game_agrees_with_trying_every_pair_of_policies(random_tables):
    transitions, costs = random_tables(1, states=6, actions=2, barred=0)
    states = np.arange(6)
    values = [
        np.linalg.solve(np.eye(6) - 0.9 * transitions[states, both], costs[states, both])
        for both in product(range(2), repeat=6)
    ]
    exact = np.reshape(values, (8, 8, 6)).max(axis=1).min(axis=0)
    mdp = MDP(transitions, costs, 0.9)
    result = solve(Criterion(mdp, over_actions=summaries.alternating(states >= 3)))
    assert_allclose(result.values, exact, atol=1e-6)
    assert_allclose(planning.evaluate(mdp, result.policy).values, exact, atol=1e-6)


def test_neither_player_of_a_markov_game_gains_by_deviating(random_tables):
    transitions, costs = random_tables(2, actions=6, barred=0)
    result = solve(Criterion(MDP(transitions, costs, 0.9), over_actions=summaries.minimax(3)))
    joint, p, c = (
        result.probabilities.reshape(12, 2, 3),
        transitions.reshape(12, 2, 3, 12),
        costs.reshape(12, 2, 3),
    )
    ours, theirs = joint.sum(axis=2), joint.sum(axis=1)
    us = MDP(np.einsum("sb,saby->say", theirs, p), np.einsum("sb,sab->sa", theirs, c), 0.9)
    them = MDP.from_rewards(np.einsum("sa,saby->sby", ours, p), np.einsum("sa,sab->sb", ours, c), 0.9)
    assert ours.max(axis=1).min() < 0.9
    assert result.error_bound <= 1e-6
    assert_allclose([solve(us).values, solve(them).values], [result.values] * 2, atol=1e-5)


def test_planners_refuse_what_they_cannot_solve():
    mdp = MDP(np.ones((1, 4, 1)), [[0, 1, 1, 0]], 0.9)
    game = Criterion(mdp, over_actions=summaries.minimax(2))
    with pytest.raises(ValueError, match="can cycle on a game"):
        planning.policy_iteration(game)
    with pytest.raises(ValueError, match="least expected cost only"):
        planning.linear_programme(game)
    with pytest.raises(ValueError, match="4 joint actions cannot be divided among 3"):
        Criterion(mdp, over_actions=summaries.minimax(3))
    with pytest.raises(ValueError, match="state 0: move 1 and reply 1 are allowed, but not together"):
        Criterion(MDP(np.ones((1, 4, 1)), [[0, 1, 1, np.inf]], 0.9), over_actions=summaries.minimax(2))


@pytest.mark.parametrize("planner", [solve, planning.policy_iteration])
def test_undiscounted_the_worst_case_never_counts_on_luck(planner):
    goal, retry, hope = [1, 0, 0], [0.9, 0.1, 0], [0.9, 0, 0.1]
    mdp = MDP([[goal, goal], [retry, goal], [hope, hope]], [[0, 0], [1, 7], [1, 1]], 1)
    result = planner(Criterion(mdp, summaries.WORST_CASE))
    assert_allclose(result.values, [0, 7, np.inf])
    assert result.policy[1] == 1


def test_nim_is_lost_from_multiples_of_three(moves):
    """Take one or two; who takes the last wins. State 2n + 1 has n left and the opponent to move."""
    left, opponent = np.divmod(np.arange(20), 2)
    after = np.maximum(left[:, None] - [1, 2], 0)
    costs = (left[:, None] > 0) * (after == 0) * (2 * opponent[:, None] - 1)
    mdp = moves(np.where(after == 0, 0, 2 * after + 1 - opponent[:, None]), costs, 1)
    result = solve(Criterion(mdp, over_actions=summaries.alternating(opponent)))
    assert_array_equal(result.values[2::2], [-1, -1, 1] * 3)
    assert_array_equal(result.policy[[8, 10, 9, 11]], [0, 1, 0, 1])


def test_a_rule_of_ones_own_gets_no_bound():
    def midrange(probabilities, costs, _):
        return (costs[0] + costs[-1]) / 2

    mdp = MDP([[[0.9, 0.1]], [[0, 1]]], [[1], [0]], 0.5)
    result = solve(Criterion(mdp, summaries.OverOutcomes(midrange)))
    assert_allclose(result.values, [4 / 3, 0])
    assert result.error_bound == np.inf


def test_example_2_3_3_value_iteration_finds_the_optimum_and_policy_iteration_does_not():
    operator = Operator(lambda f: [[1 + f[0] / 2, 1 / 4 + 2 ** (4 * (f[0] - 1))]], states=1)
    best, stuck = planning.value_iteration(operator), planning.policy_iteration(operator, start=[0])
    assert_allclose([best.values[0], best.policy[0]], [1 / 2, 1])
    assert_allclose([stuck.values[0], stuck.policy[0]], [2, 0])
    assert_allclose(stuck.action_values, [[2, 1 / 4 + 16]])
    assert best.error_bound == stuck.error_bound == np.inf


@pytest.mark.parametrize("order", [None, [1, 0]])
def test_a_declared_contraction_gives_a_true_bound(order):
    operator = Operator(lambda f: 1 + 0.9 * f[::-1, None], states=2, contraction=0.9)
    result = planning.value_iteration(operator, 0.01, order=order)
    assert 1e-4 < np.abs(result.values - 10).max() <= result.error_bound <= 0.01


def test_an_operator_that_misbehaves_is_reported():
    with pytest.raises(ValueError, match="state 0, action 1: propagate returned NaN"):
        Operator(lambda f: [[0, np.nan]], states=1)
    with pytest.raises(ValueError, match="must return 2 rows"):
        Operator(lambda f: f, states=2)
    with pytest.raises(planning.ConvergenceError, match="no convergence in 99 iterations"):
        planning.value_iteration(Operator(lambda f: [1 - f], states=1), max_iterations=99)
