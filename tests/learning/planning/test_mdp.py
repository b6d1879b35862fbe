from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from learning import MDP, solve


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda p: p.astype(np.float32),
        lambda p: p.reshape(-1, 12),
        lambda p: sparse.csc_matrix(p.reshape(-1, 12)),
        lambda p: sparse.lil_array(p.reshape(-1, 12)),
        lambda p: sparse.coo_array(p.reshape(-1, 12)),
        lambda p: [sparse.csr_matrix(each) for each in p.swapaxes(0, 1)],
    ],
)
def test_every_form_of_transitions_gives_the_same_model(random_tables, form):
    transitions, costs = random_tables(0, barred=0)
    stored = MDP(form(transitions), costs, 0.9).transitions.toarray()
    assert_allclose(stored, transitions.reshape(-1, 12), atol=1e-7)
    assert_allclose(stored.sum(axis=1), 1, rtol=0, atol=1e-15)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0.5, 0.4], "the probabilities sum to 0.9, not 1"),
        ([0, 0], "the probabilities sum to 0, not 1"),
        ([np.inf, 0], "the probabilities sum to inf"),
        ([np.nan, 1], "the probability of next state 0 is nan"),
        ([1.5, -0.5], "the probability of next state 1 is -0.5"),
    ],
)
@pytest.mark.parametrize("costs", [np.ones((2, 3)), np.ones((2, 3, 2))])
def test_a_bad_row_is_refused_by_index(row, message, costs):
    transitions = np.full((2, 3, 2), 0.5)
    transitions[1, 2] = row
    with pytest.raises(ValueError, match=f"state 1, action 2: {message}"):
        MDP(transitions, costs, 0.9)


@pytest.mark.parametrize(
    ("costs", "discount", "message"),
    [
        ([[0, 0], [np.nan, 0]], 0.9, "state 1, action 0: the cost is not a number"),
        ([[0, -np.inf], [0, 0]], 0.9, "state 0, action 1: the cost is an infinite gain"),
        ([[0, 0], [np.inf, np.inf]], 0.9, "state 1 has no allowed action"),
        ([0, 0], 0.9, r"costs must have shape \(2, 2\)"),
        ([[0, 0], [0]], 0.9, "costs must be a rectangular array"),
        (np.zeros((2, 2)), 1.01, "discount must lie between 0 and 1"),
        (np.zeros((2, 2)), np.nan, "discount must lie between 0 and 1"),
    ],
)
def test_bad_costs_and_discounts_are_refused(costs, discount, message):
    with pytest.raises(ValueError, match=message):
        MDP(np.full((2, 2, 2), 0.5), costs, discount)


@pytest.mark.parametrize("shape", [(3, 2, 2), (3, 2), (0, 0), (4,)])
def test_transitions_of_the_wrong_shape_are_refused(shape):
    with pytest.raises(ValueError, match="transitions must be S×A×S"):
        MDP(np.ones(shape), np.ones((2, 2)), 0.9)


def test_a_sparse_index_out_of_range_is_refused():
    with pytest.raises(ValueError, match="state 1, action 0: next state 7 does not exist"):
        MDP(sparse.csr_array(([1.0, 1.0], [0, 7], [0, 1, 2]), (2, 2)), np.ones((2, 1)), 0.9)


def test_the_row_of_a_barred_action_is_ignored():
    transitions = [[[1.0], [np.nan], [0.0]]]
    for costs in [[1, np.inf, np.inf]], [[[1], [np.inf], [np.inf]]]:
        mdp = MDP(transitions, costs, 0.5)
        assert_array_equal(mdp.transitions.toarray(), [[1], [0], [0]])
        assert_array_equal(mdp.allowed, [[True, False, False]])


def test_costs_by_outcome_are_averaged(random_tables):
    transitions, _ = random_tables(1)
    costs = np.random.default_rng(1).normal(size=transitions.shape)
    for form in costs, sparse.csr_array(costs.reshape(-1, 12)):
        assert_allclose(MDP(transitions, form, 0.9).costs, (transitions * costs).sum(axis=2))


def test_a_model_is_untouched_by_later_changes_to_its_inputs():
    transitions, costs = sparse.csr_array(np.eye(2)), np.ones((2, 1))
    mdp = MDP(transitions, costs, 0.5)
    transitions.indices[:], transitions.data[:], costs[:] = 0, 9, 9
    assert_allclose(solve(mdp).values, 2)


def test_a_model_in_rewards_is_answered_in_rewards(random_tables):
    transitions, costs = random_tables(2)
    paid, earned = solve(MDP(transitions, costs, 0.9)), solve(MDP.from_rewards(transitions, -costs, 0.9))
    assert_array_equal(earned.values, -paid.values)
    assert_array_equal(earned.action_values, -paid.action_values)
    assert_array_equal(earned.policy, paid.policy)


@pytest.mark.slow
def test_a_sparse_model_too_large_to_be_dense_is_solved():
    states = 200_000
    onward = np.minimum(np.arange(states) + 1, states - 1)
    transitions = sparse.csr_array((np.ones(states), onward, np.arange(states + 1)))
    left = states - 1 - np.arange(states)
    result = solve(MDP(transitions, (left > 0)[:, None], 0.999))
    assert_allclose(result.values, (1 - 0.999**left) / 0.001, rtol=0, atol=1e-6)


def test_frozen_lake_is_won_14_times_in_17():
    mdp = MDP.from_gymnasium(gymnasium.make("FrozenLake-v1"), 1)
    assert mdp.states == 16
    assert solve(mdp).values[0] == pytest.approx(14 / 17, abs=1e-9)


def test_an_ending_that_is_not_absorbing_gets_an_end_state():
    mdp = MDP.from_gymnasium(gymnasium.make("CliffWalking-v1"), 1)
    assert mdp.states == 49
    assert solve(mdp).values[36] == pytest.approx(-13)  # up, 11 along the cliff, down


def test_a_wrapper_that_transforms_rewards_is_applied():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    steady = gymnasium.wrappers.TransformReward(lake, lambda r: 10 * r - 1)
    expected = -(1 + 0.9 + 0.9**2 + 0.9**3 + 0.9**4) + 9 * 0.9**5  # five steps on the ice, then the goal
    assert solve(MDP.from_gymnasium(steady, 0.9)).values[0] == pytest.approx(expected, abs=1e-5)


class Taxing(type(gymnasium.make("FrozenLake-v1").unwrapped)):
    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, reward - 1, *rest


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (gymnasium.wrappers.NormalizeReward(gymnasium.make("FrozenLake-v1")), "wrapper NormalizeReward"),
        (gymnasium.wrappers.TransformAction(Taxing(), lambda a: 3 - a, None), "overrides `step`"),
        (SimpleNamespace(unwrapped=SimpleNamespace(P={}), fickle_passenger=True), "fickle"),
    ],
)
def test_an_environment_that_departs_from_its_table_is_refused(env, message):
    with pytest.raises(ValueError, match=message):
        MDP.from_gymnasium(env, 0.9)


def test_states_may_be_numbered_from_1_and_list_different_actions():
    env = gymnasium.Env()
    env.observation_space, env.action_space = Discrete(3, start=1), Discrete(2)
    env.P = {1: {0: [(1.0, 2, 1, False)]}, 2: {0: [(1.0, 3, 2, True)], 1: [(1.0, 3, 8, True)]}}
    best = solve(MDP.from_gymnasium(env, 0.5))
    assert best.values[:2] == pytest.approx([5, 8], abs=1e-5) and best.policy[:2].tolist() == [0, 1]


def test_unsigned_sparse_rewards_keep_their_value():
    mdp = MDP.from_rewards([[[1.0]]], sparse.csr_array(np.array([[3]], np.uint8)), 0.5)
    assert solve(mdp).values[0] == pytest.approx(6)


def test_an_environment_with_no_table_is_refused():
    with pytest.raises(ValueError, match="publishes no table"):
        MDP.from_gymnasium(gymnasium.make("Blackjack-v1"), 0.9)


def test_a_model_with_no_zeros_keeps_its_own_copy_of_every_entry():
    given = np.asfortranarray(np.random.default_rng(0).dirichlet(np.ones(3), 6))
    for transitions in given, np.ascontiguousarray(given):
        mdp = MDP(transitions, np.ones((3, 2)), 0.9)
        np.testing.assert_allclose(mdp.transitions.toarray(), given)
        assert not np.shares_memory(mdp.probabilities, transitions)
