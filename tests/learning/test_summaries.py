import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from learning import summaries
from learning.matrix_games import equilibrium, value_limits

OVER_OUTCOMES = [
    (summaries.EXPECTED, 3.0),
    (summaries.WORST_CASE, 6.0),
    (summaries.mixed(0.5), 4.5),
    (summaries.exponential_utility(0), 3.0),
    (summaries.exponential_utility(1e-13), 3.0),
    (summaries.exponential_utility(0.5), 2 * np.log(0.75 * np.e + 0.25 * np.e**3)),
    (summaries.exponential_utility(1e6), 6 + np.log(0.25) / 1e6),
    (summaries.exponential_utility(-1e6), 2 - np.log(0.75) / 1e6),
]
OVER_ACTIONS = [
    (summaries.MINIMUM, 1.0, [0, 0, 0.5, 0.5]),
    (summaries.epsilon_mix(0.3), 1.3, [0.1, 0, 0.45, 0.45]),
    (summaries.ranked([0.4, 0.3, 0.1, 0.2]), 1.375, [0.125, 0, 0.4375, 0.4375]),
    (summaries.alternating([False]), 1.0, [0, 0, 0.5, 0.5]),
    (summaries.alternating([True]), 4.0, [1, 0, 0, 0]),
]
four = st.lists(st.floats(-100, 100), min_size=4, max_size=4).map(np.array)


@pytest.mark.parametrize(("summary", "expected"), OVER_OUTCOMES)
def test_outcomes_worked_on_paper(summary, expected):
    value = summary.rule(np.array([0.75, 0, 0.25]), np.array([2, np.inf, 6]), summary.table(1, 1)[0, 0])
    assert value == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize(("summary", "value", "weights"), OVER_ACTIONS)
def test_actions_worked_on_paper_with_a_mask_and_a_tie(summary, value, weights):
    q, setting = np.array([4, np.inf, 1, 1]), summary.table(1)[0]
    assert summary.rule(q, setting) == pytest.approx(value)
    assert_allclose(summary.weights(q, setting), weights)


@given(four, four)
def test_every_rule_moves_within_the_range_of_the_change_as_the_error_bound_assumes(costs, change):
    chances = np.array([0.1, 0.2, 0.3, 0.4])
    moved = [
        s.rule(chances, costs + change, s.setting) - s.rule(chances, costs, s.setting)
        for s, _ in OVER_OUTCOMES
    ]
    for s in [summaries.minimax(2), *(case[0] for case in OVER_ACTIONS)]:
        moved.append(s.rule(costs + change, s.table(1)[0]) - s.rule(costs, s.table(1)[0]))
    assert change.min() - 1e-9 <= min(moved) <= max(moved) <= change.max() + 1e-9


def test_matrix_games_agree_with_a_linear_programme():
    rng = np.random.default_rng(0)
    for _ in range(60):
        moves, replies = rng.integers(1, 7, 2)
        game = rng.integers(-2, 3, (moves, replies)).astype(float)  # full of ties
        bounds = [(0, 1)] * moves + [(None, None)]
        limits = np.c_[game.T, -np.ones(replies)]
        best = linprog([0] * moves + [1], limits, np.zeros(replies), [[1] * moves + [0]], [1], bounds)
        assert equilibrium(game.ravel(), replies)[0] == pytest.approx(best.fun, abs=1e-9)


@pytest.mark.parametrize("nudge", [0, 1e-15, 1e-13, 1e-11, 1e-9, 1e-7, 1])
def test_both_strategies_guarantee_the_value_even_on_near_ties(nudge):
    rng = np.random.default_rng(1)
    for _ in range(40):
        game = rng.integers(0, 3, (5, 4)) + nudge * rng.normal(size=(5, 4))
        value, ours, theirs = equilibrium(game.ravel(), 4)
        assert_allclose(
            [ours.sum(), theirs.sum(), (ours @ game).max(), (game @ theirs).min()],
            [1, 1, value, value],
            atol=1e-12,
            rtol=0,
        )


def test_barred_moves_are_never_played():
    q = np.array([0, np.inf, 3, np.inf, np.inf, np.inf, 2, np.inf, 1])
    value, ours, theirs = equilibrium(q, 3)
    assert_allclose([value, *ours, *theirs], [1.5, 0.25, 0, 0.75, 0.5, 0, 0.5])
    assert_allclose(value_limits(q[None], np.outer(ours, theirs).reshape(1, -1), 3), 1.5)


@pytest.mark.parametrize(
    ("make", "setting", "name"),
    [
        (summaries.mixed, [[0, 1.5]], "caution"),
        (summaries.mixed, [0, 1], "by state or by action"),
        (summaries.exponential_utility, np.nan, "risk"),
        (summaries.epsilon_mix, -0.1, "epsilon"),
        (summaries.ranked, [0, 1], "rank weights"),
        (summaries.alternating, [0, 2], "maximiser_moves"),
        (summaries.minimax, 0, "replies"),
    ],
)
def test_a_bad_setting_is_refused_by_name(make, setting, name):
    with pytest.raises(ValueError, match=name):
        make(setting)
