"""Update rules and exploration, against cases worked out on paper. The discount is 0.5 unless stated."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import learning
from khepera_jit import compiled
from learning import draws

HALF = {"step_size": 0.5, "step_decay": 0}
FIRST = (1, 0, 0, 0)


@pytest.mark.parametrize(
    ("settings", "value"),
    [({"step_decay": 1}, 6), (HALF, 5), ({"step_decay": 0.5}, 4 + 4 / 2**0.5)],
)
def test_step_sizes_count_the_tries_of_a_pair(problem, show, settings, value):
    learner = learning.make("q-learning", problem(), **settings)
    for action, cost in (0, 4.0), (1, 9.0), (0, 8.0):
        show(learner, 0, action, cost, 1, ended=True)
    assert learner.q[0, 0] == pytest.approx(value)


@pytest.mark.parametrize(("name", "value"), [("q-learning", 1), ("sensitive-q", 1.25), ("sarsa", 2)])
def test_the_target_uses_the_best_the_mixed_or_the_taken_next_action(problem, show, name, value):
    learner = learning.make(name, problem(), epsilon=0.5, **HALF)
    learner.q[1] = [2, 6, 4, -50]
    show(learner, 0, 0, 1.0, 1, then=(1, 1, 1, 0))
    show(learner, 1, 1, 0.0, 2, mask=(1, 1, 1, 0))
    assert learner.q[0, 0] == value


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "second_action", "values"),
    [("q-lambda", 0, [1, 4]), ("q-lambda", 1, [0, 4.5]), ("sarsa-lambda", 1, [0.25 + 0.875, 4.5])],
)
def test_traces_pass_an_error_back_unless_watkins_cuts_them(problem, show, name, second_action, values):
    learner = learning.make(name, problem(), trace_decay=0.5, **HALF)
    learner.q[1, 1] = 1
    show(learner, 0, 0, 0.0, 1)
    show(learner, 1, second_action, 8.0, 2, ended=True)
    assert [learner.q[0, 0], learner.q[1, second_action]] == values


@pytest.mark.parametrize("name", ["q-lambda", "sarsa-lambda"])
def test_traces_do_not_outlive_a_trial(problem, show, name):
    learner = learning.make(name, problem())
    show(learner, 0, 0, 0.0, 1)
    learner.end_trial()
    show(learner, 1, 0, 8.0, 2, ended=True)
    assert learner.q[0, 0] == 0


def test_sarsa_counts_a_repeated_pair_in_order(problem, show):
    learner = learning.make("sarsa", problem(), step_decay=1)
    show(learner, 0, 0, 4.0, 0)
    show(learner, 0, 0, 8.0, 1, ended=True)
    assert learner.q[0, 0] == 6


@pytest.mark.slow
def test_double_q_escapes_the_bias_of_a_minimum_over_noise(problem, show):
    def bias(name, seed):
        learner, rng = learning.make(name, problem(discount=1), seed, **HALF), np.random.default_rng(seed)
        for turn in range(100):
            show(learner, 0, 0, 0.0, 1)
            show(learner, 1, turn % 4, rng.normal(), 2, ended=True)
        return learner.q[0, 0]

    single, double = (
        np.mean([bias(name, seed) for seed in range(60)]) for name in ("q-learning", "double-q")
    )
    assert single < -0.4 and abs(double) < 0.15


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "values"),
    [
        ("adp", {}, [1, 2, 4, 8]),
        ("artdp", {}, [0, 0, 0, 8]),
        ("prioritized-sweeping", {"backups": 2}, [0, 2, 4, 8]),
        ("dyna-q", {"backups": 200}, [1, 2, 4, 8]),
        ("adp", {"imagined": 1}, [1 / 16, 1 / 4, 1, 4]),
        ("r-max", {"known": 2}, [0, 0, 0, 0]),
    ],
)
def test_how_far_back_a_last_cost_travels_along_a_chain(problem, show, name, settings, values):
    learner = learning.make(name, problem(), **settings)
    for state in range(4):
        show(learner, state, 0, 8.0 * (state == 3), state + 1, ended=state == 3, mask=FIRST)
    assert learner.q[:4, 0].tolist() == values


@pytest.mark.parametrize("name", ["r-max", "posterior-sampling"])
def test_optimism_grows_to_match_a_reward(problem, show, name):
    learner = learning.make(name, problem())
    show(learner, 0, 0, -20.0, 1, ended=True)
    assert learner.q[5].tolist() == [-20] * 4


def test_a_loop_with_no_way_out_at_discount_1_does_not_hang(problem, show):
    learner = learning.make("adp", problem(discount=1))
    show(learner, 0, 0, 1.0, 0, mask=FIRST)
    assert learner.q[0, 0] > 1000
    show(learner, 0, 0, 1.0, 1, ended=True, mask=FIRST)
    assert learner.q[0, 0] == pytest.approx(2, rel=1e-4)


@pytest.mark.slow
def test_minimax_q_mixes_in_matching_pennies(problem, show):
    learner = learning.make("q-learning", problem(over_actions=learning.summaries.minimax(2)))
    for pair, cost in enumerate([3.0, -1.0, -1.0, 1.0]):
        show(learner, 0, pair, cost, 1, ended=True)
    assert learner.strategy(0) == pytest.approx(np.array([1, 2, 2, 4]) / 9)


def frequencies(problem, values, visits=0, discount=0.5, **settings):
    learner = learning.make("q-learning", problem(discount), **settings)
    learner.q[0], learner.table("visits")[0] = values, visits
    counts = np.zeros(4)
    for decision in range(4000):
        learner.memory["decisions"] = decision
        counts[learner.act(0, (1, 1, 1, 0))] += 1
    return counts / counts.sum()


LOG_2 = np.log(2)
BOLTZMANN = {"exploration": "boltzmann"}


@pytest.mark.parametrize(
    ("values", "settings", "weights"),
    [
        ([1, 2, 1], {"exploration": "greedy"}, [1, 0, 1]),
        ([1, 2, 1], {"epsilon": 0.3}, [0.45, 0.1, 0.45]),
        ([1, 2, 3], {"epsilon": 1, "epsilon_decay": 1, "visits": 2}, [10, 1, 1]),
        ([1, 2, 3], {**BOLTZMANN, "temperature": 1 / LOG_2}, [4, 2, 1]),
        ([1, 2, 3], {**BOLTZMANN, "temperature": 8 / LOG_2, "cooling": 0.5, "visits": 3}, [4, 2, 1]),
        ([1, 2, 3], {**BOLTZMANN, "cooling": 0.5, "visits": 9999, "min_temperature": 1 / LOG_2}, [4, 2, 1]),
        ([1, 2, 1], {**BOLTZMANN, "cooling": 0.5, "visits": 9999}, [1, 0, 1]),
        ([-1e90, 1e90, 0], {**BOLTZMANN, "temperature": 1e-300}, [1, 0, 0]),
        ([1, 2, 3], {**BOLTZMANN, "temperature": 1e100}, [1, 1, 1]),
        ([1, 2, 3], {"exploration": "boltzmann-log"}, [1, 1, 1]),
        ([1, 2, 3], {"exploration": "boltzmann-log", "visits": 15}, [4, 2, 1]),
        ([5, 1, 70], {"exploration": "rank", "rank_ratio": 0.5}, [2, 4, 1]),
        ([1, 1, 70], {"exploration": "rank", "rank_ratio": 0.5}, [3, 3, 1]),
    ],
)
def test_exploration_draws_as_its_formula_says_and_never_a_masked_action(problem, values, settings, weights):
    wanted = np.append(weights, 0) / sum(weights)
    drawn = frequencies(problem, [*values, -1e99], **settings)
    assert drawn == pytest.approx(wanted, abs=0.025)
    assert not drawn[wanted == 0].any()


def test_the_streams_are_splitmix64():
    # The generator's first outputs from seed 0, of which the draws keep the top 53 bits.
    published = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert [compiled(draws.whole)(np.uint64(0), n) for n in (1, 2, 3)] == [x >> 11 for x in published]


@pytest.mark.parametrize("shape", [0.3, 1, 12])
def test_gamma_draws_have_the_gamma_distribution(shape):
    memory = SimpleNamespace(keys=draws.keys(1, "test", 3), draws=0)
    with np.errstate(over="ignore"):
        sample = [draws.gamma(memory, shape) for _ in range(3000)]
    assert stats.kstest(sample, stats.gamma(shape).cdf).pvalue > 0.01
