"""Each learner reaches the fixed point that its theorem names, worked out here with NumPy alone.

Numbers of theorems and formulas are those of Szepesvári (1998).
"""

import numpy as np
import pytest

import learning
from learning import summaries

TOLERANCE = 0.04  # of values from about -1 to 4
STEPS = {"step_decay": 0.8}
EXPLORING = {"epsilon": 0.6}
TURNS = np.arange(16) % 3 == 0
CAUTION = np.arange(64).reshape(16, 4) % 3 / 2
FIRST_STATES = np.append(np.arange(1, 16) % 4 + 1.0, 0)

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", [1, 2])]


def expected(p, returns):
    return (p * returns).sum(axis=2)


def worst_case(p, returns):
    return np.where(p > 0, returns, -np.inf).max(axis=2)


def mixed(p, returns):
    return (1 - CAUTION) * expected(p, returns) + CAUTION * worst_case(p, returns)


def utility(p, returns):
    return np.log(expected(p, np.exp(2 * returns))) / 2


def least(q):
    return np.nanmin(q, axis=1)


def epsilon_mix(q):
    return 0.6 * np.nanmean(q, axis=1) + 0.4 * least(q)


def by_rank(q):
    ordered = np.sort(q, axis=1)
    weights = np.where(np.isnan(ordered), 0, [8, 4, 2, 1])
    return np.nansum(weights * ordered, axis=1) / weights.sum(axis=1)


def by_turn(q):
    return np.where(TURNS, np.nanmax(q, axis=1), least(q))


def minimax(q):
    """Of 2×2 games, by a search over the minimiser's mixtures."""
    first = np.linspace(0, 1, 2001)[:, None, None]
    return (first * q[:, :2] + (1 - first) * q[:, 2:]).max(axis=2).min(axis=0)


def fixed_point(model, over_outcomes=expected, over_actions=least, similarity=None):
    """NaN marks a masked action. With `similarity` the operator is (4.7)."""
    q = np.where(model.allowed, 0.0, np.nan)
    for _ in range(40):
        values = np.append(over_actions(q)[:-1], 0)
        q = over_outcomes(model.p, model.cost + model.discount * values)
        if similarity is not None:
            weights = similarity * FIRST_STATES
            q = weights @ q / weights.sum(axis=1, keepdims=True)
        q = np.where(model.allowed, q, np.nan)
    return q[:-1]


def learnt(model, problem, name, decisions, seed, start=None, max_decisions=10, **settings):
    learner = learning.make(name, problem, seed, **settings)
    learning.learn_on_model(
        learner, model.mdp, decisions, seed=seed, start=start, max_decisions=max_decisions
    )
    values = learner.action_values()[:-1]
    return np.where(np.isinf(values), np.nan, values)


def assert_reaches_other_than_the_optimum(values, target, model):
    np.testing.assert_allclose(values, target, atol=TOLERANCE)
    assert np.nanmax(abs(target - fixed_point(model))) > 3 * TOLERANCE


@pytest.mark.parametrize(
    ("name", "decisions", "settings"),
    [
        ("q-learning", 10**6, STEPS),
        ("double-q", 3 * 10**6, STEPS),
        ("q-lambda", 10**6, STEPS),
        ("spreading-q", 10**6, STEPS),
        ("dyna-q", 10**6, {"step_decay": 1, "backups": 2}),
        ("artdp", 10**6, {}),
        ("prioritized-sweeping", 400_000, {"backups": 1}),
        ("adp", 200_000, {}),
    ],
)
def test_reaches_the_optimum_when_it_tries_every_pair(random_model, problem, seed, name, decisions, settings):
    model = random_model(seed)
    values = learnt(model, problem(model.discount), name, decisions, seed, **EXPLORING, **settings)
    np.testing.assert_allclose(values, fixed_point(model), atol=TOLERANCE)


@pytest.mark.parametrize(
    ("name", "decisions", "settings"),
    [
        ("sarsa", 3 * 10**6, {"epsilon": 1, "epsilon_decay": 0.45, **STEPS}),  # Theorem 5.4.4
        ("sarsa-lambda", 2 * 10**6, {"epsilon": 1, "epsilon_decay": 0.45, "trace_decay": 0.3, **STEPS}),
        ("r-max", 100_000, {"known": 500}),
        ("posterior-sampling", 60_000, {}),
        ("default", 400_000, {"confidence": 2}),
    ],
)
def test_finds_the_optimal_values_as_its_exploring_dies_out(
    random_model, problem, seed, name, decisions, settings
):
    model = random_model(seed)
    values = learnt(model, problem(model.discount), name, decisions, seed, **settings)
    np.testing.assert_allclose(least(values), least(fixed_point(model)), atol=TOLERANCE)


@pytest.mark.parametrize("name", ["sensitive-q", "sarsa"])
def test_constant_epsilon_leads_to_the_best_epsilon_greedy_values(random_model, problem, seed, name):
    model = random_model(seed)
    values = learnt(model, problem(model.discount), name, 4 * 10**6, seed, **EXPLORING, **STEPS)
    assert_reaches_other_than_the_optimum(values, fixed_point(model, over_actions=epsilon_mix), model)


def test_rank_based_sarsa_reaches_the_fixed_point_5_15(random_model, problem, seed):
    model = random_model(seed)
    ranks = {"exploration": "rank", "rank_ratio": 0.5}
    values = learnt(model, problem(model.discount), "sarsa", 3 * 10**6, seed, **ranks, step_decay=0.85)
    assert_reaches_other_than_the_optimum(values, fixed_point(model, over_actions=by_rank), model)


def test_q_hat_reaches_the_worst_case_values_though_some_are_below_its_start(random_model, problem, seed):
    model = random_model(seed)
    model = model._replace(cost=np.where(np.arange(16)[:, None, None] < 15, model.cost - 2, 0))
    values = learnt(model, problem(model.discount), "q-hat", 100_000, seed, **EXPLORING)
    np.testing.assert_allclose(values, fixed_point(model, worst_case), atol=1e-4)
    assert np.nanmax(values) < 0 and np.nanmax(abs(values - fixed_point(model))) > 0.5


@pytest.mark.parametrize(
    ("name", "settings", "likeness"),
    [
        ("spreading-q", {"spread": 0.2, "spread_decay": 0}, lambda differ: 0.2 ** np.bitwise_count(differ)),
        ("aggregated-q", {"ignore": "a, c"}, lambda differ: differ & 0b1010 == 0),
    ],
)
def test_fixed_spreading_of_independent_samples_reaches_the_fixed_point_4_7(
    random_model, problem, seed, name, settings, likeness
):
    model = random_model(seed, masks=False)
    sampling = {"start": FIRST_STATES, "max_decisions": 1, "epsilon": 1}
    values = learnt(model, problem(model.discount), name, 10**6, seed, **sampling, **STEPS, **settings)
    similarity = likeness(np.arange(16)[:, None] ^ np.arange(16))
    assert_reaches_other_than_the_optimum(values, fixed_point(model, similarity=similarity), model)


@pytest.mark.parametrize(
    ("name", "settings", "criterion", "over_outcomes", "over_actions"),
    [
        ("q-learning", STEPS, {"over_actions": summaries.alternating(TURNS)}, expected, by_turn),
        ("q-learning", STEPS, {"over_actions": summaries.minimax(2)}, expected, minimax),
        ("adp", {"caution": 1}, {}, worst_case, least),
        ("adp", {}, {"over_outcomes": summaries.mixed(CAUTION)}, mixed, least),
        ("artdp", {"risk": 2, "sensitive": True}, {}, utility, epsilon_mix),
        ("artdp", {}, {"over_actions": summaries.minimax(2)}, expected, minimax),
    ],
    ids=["alternating-q", "minimax-q", "worst-case", "mixed", "utility-sensitive", "minimax-artdp"],
)
def test_other_summaries_lead_to_their_own_fixed_points(
    random_model, problem, seed, name, settings, criterion, over_outcomes, over_actions
):
    model = random_model(seed, masks=over_actions is not minimax)
    decisions = 1_500_000 if name == "q-learning" else 300_000
    values = learnt(
        model, problem(model.discount, **criterion), name, decisions, seed, **EXPLORING, **settings
    )
    assert_reaches_other_than_the_optimum(values, fixed_point(model, over_outcomes, over_actions), model)
