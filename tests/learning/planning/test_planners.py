from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from quantecon.markov import DiscreteDP, backward_induction

from learning import MDP, planning, solve


def asynchronous(mdp, tol=1e-6):
    return planning.value_iteration(mdp, tol, order=[*range(mdp.states), 0][::-1])


PLANNERS = [
    solve,
    planning.value_iteration,
    asynchronous,
    planning.policy_iteration,
    planning.modified_policy_iteration,
    planning.linear_programme,
]


def chain_values(transitions, costs, discount, weights):
    paid = (weights * np.where(weights > 0, costs, 0)).sum(axis=1)
    return np.linalg.solve(
        np.eye(len(costs)) - discount * np.einsum("sa,say->sy", weights, transitions), paid
    )


@pytest.fixture(scope="module")
def models(random_tables):
    transitions, costs = random_tables(0)
    islands = np.zeros((24, 3, 24))
    islands[:12, :, :12], islands[12:, :, 12:] = transitions, transitions[::-1]
    return {
        **{f"random {seed}": (*random_tables(seed), 0.95) for seed in range(3)},
        "all values equal": (transitions, np.ones((12, 3)), 0.9),
        "all costs zero": (transitions, np.zeros((12, 3)), 0.9),
        "ties": (transitions[:, [0, 0, 1, 1]], costs[:, [0, 0, 1, 1]].round(), 0.9),
        "unreachable states": (islands, np.r_[costs, costs + 5], 0.95),
        "one state": (np.ones((1, 2, 1)), np.array([[3.0, 2.0]]), 0.9),
        "one action": (transitions[:, :1], costs[:, :1], 0.9),
        "a cycle": (np.roll(np.eye(12), 1, axis=1)[:, None], costs[:, :1], 0.95),
        "no future": (transitions, costs, 0.0),
        "a huge penalty": (transitions, np.minimum(costs, 1e15), 0.9),
    }


@pytest.mark.parametrize("planner", PLANNERS)
def test_planners_agree_with_quantecon_on_plain_and_awkward_models(planner, models):
    for name, (transitions, costs, discount) in models.items():
        exact = -DiscreteDP(-costs, transitions, discount).policy_iteration().v
        result = planner(MDP(transitions, costs, discount))
        assert np.abs(result.values - exact).max() - 1e-12 <= result.error_bound <= 1e-6, name
        assert_allclose(
            chain_values(transitions, costs, discount, result.probabilities), exact, 0, 2e-6, err_msg=name
        )
        assert_allclose(
            result.action_values, costs + discount * transitions @ exact, 1e-15, 1e-6, err_msg=name
        )


@pytest.mark.parametrize("planner", PLANNERS[:5])
@pytest.mark.parametrize("tol", [10, 0.1, 1e-3])
def test_the_bound_holds_when_stopping_early(planner, tol, models):
    for name, (transitions, costs, discount) in models.items():
        exact = -DiscreteDP(-costs, transitions, discount).policy_iteration().v
        result = planner(MDP(transitions, costs, discount), tol)
        assert np.abs(result.values - exact).max() - 1e-12 <= result.error_bound <= tol, name


@pytest.mark.parametrize("planner", PLANNERS)
def test_the_bound_covers_rounding_and_a_tolerance_below_it_is_not_passed_over(planner, moves):
    discount, first, second = Fraction(0.99), Fraction(1e9 / 3), Fraction(-1e9 / 7)
    with pytest.warns(RuntimeWarning, match="rounding limits the error bound"):
        result = planner(moves([[1], [0]], [[float(first)], [float(second)]], float(discount)), 1e-9)
    exact = (first + discount * second) / (1 - discount**2)
    assert 0 < abs(Fraction(result.values[0]) - exact) <= result.error_bound < 0.1


@pytest.mark.parametrize(
    ("density", "discount", "method"),
    [(0, 0.999, None), (0.002, 0.99, None), (0.05, 0.99999, "modified")],
)
def test_solve_agrees_with_quantecon_however_fast_the_model_mixes(random_tables, density, discount, method):
    for seed in range(4):
        transitions, costs = random_tables(seed, states=200, actions=5, density=density)
        result = solve(MDP(transitions, costs, discount))
        assert_allclose(
            result.values, -DiscreteDP(-costs, transitions, discount).policy_iteration().v, 1e-10, 1e-6
        )
        assert result.error_bound <= 1e-6
        assert method is None or result.method == f"{method} policy iteration"


@pytest.mark.slow
@pytest.mark.parametrize("rough", [0, 1])
def test_a_shuffled_grid_takes_few_rounds(slippery_grid, rough):
    transitions, costs = slippery_grid(30, seed=0)
    costs = costs + rough * np.random.default_rng(0).normal(size=costs.shape)
    peer = DiscreteDP(-costs.ravel(), transitions, 0.99, *np.divmod(np.arange(costs.size), 4))
    exact = -peer.modified_policy_iteration(epsilon=1e-9, k=100).v
    mdp = MDP(transitions, costs, 0.99)
    result = solve(mdp)
    assert_allclose(result.values, exact, rtol=0, atol=1e-6)
    assert_allclose(planning.evaluate(mdp, result.policy).values, exact, rtol=0, atol=2e-6)
    assert result.method == "ordered policy iteration"
    assert result.iterations < 25


def test_asynchronous_sweeps_use_new_values_at_once(moves):
    line = moves([[max(s - 1, 0)] for s in range(30)], [[0]] + [[1]] * 29, 0.99)
    assert planning.value_iteration(line, order=range(30)).iterations == 2
    assert planning.value_iteration(line).iterations == 30


def test_evaluation_sweeps_save_iterations(slippery_grid):
    mdp = MDP(*slippery_grid(10, seed=0), 0.99)
    plain = planning.value_iteration(mdp).iterations
    assert planning.modified_policy_iteration(mdp, sweeps=0).iterations == plain
    assert planning.modified_policy_iteration(mdp).iterations < plain / 3


def test_a_stochastic_policy_is_evaluated_and_improved(random_tables):
    transitions, costs = random_tables(4)
    mdp = MDP(transitions, costs, 0.9)
    uniform = mdp.allowed / mdp.allowed.sum(axis=1, keepdims=True)
    result, exact = planning.evaluate(mdp, uniform), chain_values(transitions, costs, 0.9, uniform)
    assert_allclose(result.values, exact)
    assert result.iterations == 1
    better = planning.improve(mdp, result.values)
    assert_array_equal(better, (costs + 0.9 * transitions @ exact).argmin(axis=1))
    assert_array_equal(better, result.action_values.argmin(axis=1))
    assert (planning.evaluate(mdp, better).values < exact).all()


@pytest.mark.filterwarnings("ignore:infinite horizon")
@pytest.mark.parametrize("discount", [0.9, 1])
def test_a_finite_horizon_with_terminal_rewards_agrees_with_quantecon(random_tables, discount):
    transitions, costs = random_tables(5)
    terminal = np.arange(12.0)
    values, policies = backward_induction(DiscreteDP(-costs, transitions, discount), 6, terminal)
    plan = planning.finite_horizon(MDP.from_rewards(transitions, -costs, discount), 6, terminal)
    assert np.abs(plan.values - values).max() <= plan.error_bound < 1e-11
    assert_array_equal(plan.policy, policies)


@pytest.mark.parametrize(
    "planner", [planning.value_iteration, planning.policy_iteration, planning.modified_policy_iteration]
)
def test_running_out_of_iterations_is_an_error(planner, slippery_grid):
    with pytest.raises(planning.ConvergenceError, match="2 iterations"):
        planner(MDP(*slippery_grid(10, seed=0), 0.99), max_iterations=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: solve(m, tol=0), "tol must be a number above 0"),
        (lambda m: planning.evaluate(m, [0, 1]), "state 1: the policy takes action 1, which is not allowed"),
        (lambda m: planning.evaluate(m, [-1, 0]), "state 0: there is no action -1"),
        (lambda m: planning.evaluate(m, [[0.5, 0.4], [1, 0]]), "state 0: .* is no probability distribution"),
        (lambda m: planning.evaluate(m, [0]), "a policy has shape"),
        (lambda m: planning.value_iteration(m, order=[0, 0]), "order leaves out state 1"),
        (lambda m: planning.value_iteration(m, order=[0, 1, 2]), "order names state 2"),
        (lambda m: planning.value_iteration(m, start=[0, np.nan]), "state 1: start must be finite"),
        (lambda m: planning.finite_horizon(m, -1), "horizon must be a whole number"),
        (lambda m: planning.finite_horizon(m, 2, [1, 2, 3]), "terminal must be one number or 2"),
    ],
)
def test_bad_arguments_are_refused_by_name(moves, call, message):
    with pytest.raises(ValueError, match=message):
        call(moves([[0, 1], [1, 0]], [[1, 2], [3, np.inf]], 0.5))


@pytest.mark.parametrize("planner", PLANNERS)
class TestUndiscounted:
    def test_example_1_5_3_takes_the_step_that_ends(self, planner, moves):
        result = planner(moves([[0, 1], [1, 1]], [[0, -1], [0, 0]], 1))
        assert_allclose(result.values, [-1, 0])
        assert result.policy[0] == 1
        assert result.error_bound == np.inf

    def test_a_free_loop_is_no_way_to_avoid_paying(self, planner, moves):
        result = planner(moves([[1, 2], [0, 2], [2, 2]], [[0, 5], [0, 3], [0, 0]], 1))
        assert_allclose(result.values, [3, 3, 0])
        assert list(result.policy[:2]) == [0, 1]

    @pytest.mark.parametrize("tol", [1, 1e-6])
    def test_positive_costs_give_a_true_bound(self, planner, tol):
        walk = (np.eye(9, k=1) + np.eye(9, k=-1)) / 2
        walk[[0, 8]] = np.eye(9)[[0, 8]]
        inner = np.arange(9) % 8 > 0
        result = planner(MDP(walk[:, None], inner[:, None], 1), tol)
        assert np.abs(result.values - np.arange(9) * (8 - np.arange(9))).max() <= result.error_bound <= tol

    def test_a_trap_costs_infinity_and_is_never_risked(self, planner):
        goal, trap, gamble = [1, 0, 0, 0], [0, 1, 0, 0], [0.99, 0.01, 0, 0]
        transitions = [[goal, goal], [trap, trap], [gamble, goal], [gamble, gamble]]
        result = planner(MDP(transitions, [[0, 0], [1, 1], [1, 50], [1, 1]], 1))
        assert_allclose(result.values, [0, np.inf, 50, np.inf])
        assert_allclose(result.action_values[2], [np.inf, 50])
        assert result.policy[2] == 1

    def test_a_model_whose_total_is_not_defined_is_refused(self, planner, moves):
        with pytest.raises(ValueError, match="discount 1 needs a goal"):
            planner(moves([[0]], [[1]], 1))
        with pytest.raises(ValueError, match="state 1 cannot be sure to reach a goal"):
            planner(moves([[0], [2], [1]], [[0], [1], [-1]], 1))


def test_a_cycle_that_gains_is_reported(moves):
    mdp = moves([[0, 1], [1, 1]], [[-1, 0], [0, 0]], 1)
    with pytest.raises(ValueError, match="state 0: at discount 1, a cycle gains without limit"):
        solve(mdp)
    with pytest.raises(planning.ConvergenceError, match="state 0 still changes by 1 "):
        planning.value_iteration(mdp, max_iterations=50)
    with pytest.raises(planning.ConvergenceError, match="infeasible"):
        planning.linear_programme(mdp)


def test_a_policy_that_never_ends_is_evaluated_by_what_it_pays(moves):
    mdp = moves([[0, 2], [1, 2], [2, 2]], [[0, -1], [1, 1], [0, 0]], 1)
    assert_array_equal(planning.evaluate(mdp, [0, 1, 0]).values, [0, 1, 0])
    assert_array_equal(planning.evaluate(mdp, [1, 0, 0]).values, [-1, np.inf, 0])


def test_a_large_undiscounted_grid_agrees_with_the_linear_programme(slippery_grid):
    mdp = MDP(*slippery_grid(25, seed=1), 1)
    result = solve(mdp)
    assert result.error_bound <= 1e-6
    assert_allclose(result.values, planning.linear_programme(mdp).values, rtol=0, atol=2e-6)


def test_a_state_that_mostly_stays_put_does_not_hold_up_a_quickly_mixing_model(random_tables):
    transitions, costs = random_tables(0, states=100, barred=0)
    transitions[0] = 0.02 * transitions[0] + 0.98 * np.eye(100)[0]
    result = solve(MDP(transitions, costs, 0.999))
    assert_allclose(result.values, -DiscreteDP(-costs, transitions, 0.999).policy_iteration().v, 0, 1e-6)
    assert result.method == "modified policy iteration"
