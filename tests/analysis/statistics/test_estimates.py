"""Contrasts, permutation tests and the Markov test, beside exact answers."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from analysis.statistics.anytime import boundary, log_evidence
from analysis.statistics.describe import improvement, interquartile_mean
from analysis.statistics.estimates import Estimate, Excess, Means, Paired
from analysis.statistics.markov import count_histories, markov_test
from analysis.statistics.permutation import curves_p, welch_p


def runs_of(**groups):
    rows = [(name, block, y) for name, values in groups.items() for block, y in enumerate(values)]
    return pd.DataFrame(rows, columns=["learner", "block", "y"])


@pytest.mark.parametrize(("t", "df"), [(2.0, 4), (4.06, 9), (3.0, 99)])
def test_the_evidence_is_the_bayes_factor_of_t_under_a_cauchy_prior(t, df):
    def density(effect):
        return stats.nct.pdf(t, df, effect * (df + 1) ** 0.5) * stats.cauchy.pdf(effect, scale=0.5**0.5)

    effects = np.linspace(-8, 8, 641) * (5 / (df + 1)) ** 0.5
    exact = np.trapezoid(density(effects), effects) / stats.t.pdf(t, df)
    assert np.exp(log_evidence(t, df)) == approx(exact, rel=0.01)


def test_t_seldom_ever_crosses_its_boundary_though_it_often_crosses_the_textbooks():
    runs, n = np.random.default_rng(0).normal(size=(2000, 200)), np.arange(3, 201)
    means, squares = runs.cumsum(axis=1)[:, 2:] / n, (runs**2).cumsum(axis=1)[:, 2:]
    sizes = np.abs(means) / np.sqrt((squares - n * means**2) / (n - 1) / n)
    assert 0.015 < (sizes > [boundary(df, 0.05) for df in n - 1]).any(axis=1).mean() < 0.05
    assert (sizes > stats.t.isf(0.025, n - 1)).any(axis=1).mean() > 0.3


def test_a_difference_is_welchs_t_widened_only_towards_the_long_tail():
    wide, steady = [12, 30, 19, 25, 16, 22], [10, 11, 10.5, 9]
    estimate = Means(runs_of(a=wide, b=steady), "y").contrast({"a": 1, "b": -1})
    welch = stats.ttest_ind(wide, steady, equal_var=False)
    assert (estimate.df, estimate.value / estimate.error) == approx((welch.df, welch.statistic))
    low, high = estimate.interval()
    assert high - estimate.value > 1.5 * (estimate.value - low)
    assert estimate.value - low == approx(estimate.error * boundary(welch.df, 0.05))


def test_rounds_give_the_paired_t_of_those_that_both_learners_are_in():
    a, b = [10, 52, 31, 44], [13, 54, 36, 45]
    for design in Means(runs_of(a=a, b=b), "y", ["block"]), Paired({"a": [*a, np.nan], "b": [*b, 99]}):
        estimate = design.contrast({"a": 1, "b": -1})
        assert (estimate.value / estimate.error, estimate.df) == approx((stats.ttest_rel(a, b).statistic, 3))


def test_pairs_that_only_happen_to_agree_leave_room_for_one_that_does_not():
    assert (
        Paired({"a": [10, 52, 31], "b": [10, 52, 31]}, step=1).contrast({"a": 1, "b": -1}).interval()[1] > 1
    )


def test_runs_that_agree_more_closely_than_their_noise_allows_do_so_by_chance():
    assert Paired({"a": [5, 5.1, 5, 4.9]}, noise={"a": 16}).contrast({"a": 1}).error == approx(2)


@pytest.mark.parametrize("runs_differ_by", [0.5, 2, 6])
def test_skewed_runs_are_still_allowed_for_where_part_of_the_spread_is_known_to_be_noise(runs_differ_by):
    rng = np.random.default_rng(0)
    studies = runs_differ_by * (rng.exponential(size=(200, 24)) - 1) + rng.normal(size=(200, 24))

    def high(values, noise):
        return Paired({"a": values}, noise={"a": noise}).contrast({"a": 1}).interval()[1]

    assert np.mean([min(high(runs[:n], 1) for n in (6, 12, 24)) < 0 for runs in studies]) <= 0.05
    assert np.mean([high(runs, 1) for runs in studies]) < np.mean([high(runs, 0) for runs in studies])


@given(st.integers(3, 50), st.floats(0, 2), st.floats(0, 2), st.floats(0.001, 0.2))
def test_each_end_of_an_interval_is_where_the_test_just_rejects(df, down, up, alpha):
    estimate = Estimate(3.0, 2.0, df, df + 1, down, up)
    ends = [replace(estimate, value=3 - end).p_nonzero() for end in estimate.interval(alpha)]
    assert ends == approx([alpha, alpha], rel=1e-5)


@pytest.mark.parametrize("level", [10, -10])
def test_the_excess_over_a_steady_control_is_the_learners_own_interval(level):
    design = Means(runs_of(a=[12, 30, 19, 25, 16, 22], b=[level, level]), "y")
    own = np.array(design.contrast({"a": 1}).interval())
    assert Excess(design, "a", "b").interval(0.05) == approx((own - level) / 10)


def test_a_control_that_may_be_at_zero_leaves_the_excess_without_a_bound():
    assert Excess(Means(runs_of(a=[12, 30, 19, 25], b=[1, 19]), "y"), "a", "b").interval(0.05)[1] == np.inf


def test_the_runs_asked_for_give_a_power_of_about_80_percent():
    runs = int(Estimate(0.5, np.sqrt(1 / 10), 9, 10).runs_needed(0.05))
    assert stats.nct.sf(boundary(runs - 1, 0.05), runs - 1, 0.5 * runs**0.5) == approx(0.8, abs=0.03)
    assert np.isnan(Estimate(0, 1, 9, 10).runs_needed(0.05))


def test_interquartile_mean_and_probability_of_improvement():
    assert interquartile_mean(np.array([1.0, 2, 3, 4, 5, 6, 7, 1000]))[0] == 4.5
    costs, rivals = np.array([1.0, 4, 4, 9]), np.array([4.0, 5, 7])
    assert improvement(costs, rivals)[0] == approx(stats.mannwhitneyu(rivals, costs).statistic / 12)
    chance, low, high = improvement(np.array([1.0]), np.array([2.0]))
    assert (chance, low, high) == approx((1, *stats.binomtest(1, 1).proportion_ci(method="wilson")))


def test_shuffles_come_close_to_the_exact_permutation_p():
    values, labels = np.array([1.0, 2, 4, 7, 3, 9, 14, 30]), np.repeat([0, 1], 4)
    splits = [(values[list(c)], np.delete(values, c)) for c in itertools.combinations(range(8), 4)]
    sizes = np.abs([stats.ttest_ind(a, b, equal_var=False).statistic for a, b in splits])
    assert welch_p(values, labels, np.zeros(8, int)) == approx(np.mean(sizes >= sizes[0] - 1e-9), abs=0.02)


def test_curves_that_cross_differ_though_their_means_do_not():
    labels = np.repeat([0, 1], 8)
    curves = np.array([[3, 2, 1], [1, 2, 3]])[labels] + np.random.default_rng(0).normal(0, 0.3, (16, 3))
    assert curves_p(curves, labels, 0 * labels) < 0.01 < welch_p(curves.mean(axis=1), labels, 0 * labels)


def test_runs_are_shuffled_only_within_their_stratum():
    labels = np.repeat([0, 1], 6)
    assert curves_p(np.arange(12.0)[:, None], labels, labels) == 1


@pytest.mark.parametrize("remembers", [False, True])
def test_markov_test_finds_the_state_that_hides_its_past(remembers):
    # 0 and 1 lead to 2, and from there it goes to 0 or 1: back where it came from 1 time in 2, or 4 in 5.
    path = [0]
    for step in range(500):
        path += [2, path[-1] if step % (5 if remembers else 2) else 1 - path[-1]]
    decisions = pd.DataFrame({"trial": 1, "state": path[:-1], "action": 0, "next_state": path[1:]})
    tests = markov_test(count_histories(decisions))
    assert tests.index.tolist() == [(2, 0)]
    test = tests.iloc[0]
    table = pd.crosstab(np.array(path[:-2:2]), np.array(path[2::2]))
    assert test.p == approx(stats.chi2_contingency(table, correction=False).pvalue)
    assert (test.p < 0.05) == remembers
    if remembers:
        assert test.state_before == test.next_state and test.share_after == approx(0.8)


def test_a_history_never_spans_two_trials():
    decisions = pd.DataFrame(
        {"trial": [1, 1, 2], "state": [0, 1, 5], "action": [3, 4, 3], "next_state": [1, 2, 6]}
    )
    assert count_histories(decisions) == {(0, 3, 1, 4, 2): 1}


def test_one_bad_round_for_both_does_not_pin_down_their_ratio():
    rounds = Paired({"a": np.array([0, 8.0, 0]), "b": np.array([0, 0.25, 0])})
    assert Excess(rounds, "a", "b").interval(0.05) == (-np.inf, np.inf)
    constant = Paired({"a": np.full(9, 3.0), "b": np.full(9, 2.0)})
    assert Excess(constant, "a", "b").interval(0.05) == (0.5, 0.5)
