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
from statsmodels.stats.multitest import multipletests

from analysis.statistics.estimates import Estimate, Means, holm
from analysis.statistics.markov import count_histories, markov_test
from analysis.statistics.permutation import curves_p, welch_p


def runs_of(**groups):
    rows = [(name, block, y) for name, values in groups.items() for block, y in enumerate(values)]
    return pd.DataFrame(rows, columns=["learner", "block", "y"])


def test_a_difference_is_welchs_t_widened_only_towards_the_long_tail():
    wide, steady = [12, 30, 19, 25, 16, 22], [10, 11, 10.5, 9]
    estimate = Means(runs_of(a=wide, b=steady), "y").contrast({"a": 1, "b": -1})
    welch = stats.ttest_ind(wide, steady, equal_var=False)
    low, high = estimate.interval()
    assert (estimate.df, estimate.p_nonzero(), low) == approx(
        (welch.df, welch.pvalue, welch.confidence_interval().low)
    )
    assert high > welch.confidence_interval().high + 1


def test_one_run_a_block_gives_the_paired_t():
    a, b = [10, 52, 31, 44], [13, 54, 36, 45]
    estimate = Means(runs_of(a=a, b=b), "y", ["block"]).contrast({"a": 1, "b": -1})
    assert (estimate.p_nonzero(), estimate.df) == approx((stats.ttest_rel(a, b).pvalue, 3))


@given(st.floats(1, 50), st.floats(0, 2), st.floats(0, 2), st.floats(0.001, 0.2))
def test_each_end_of_an_interval_is_where_the_test_just_rejects(df, down, up, alpha):
    estimate = Estimate(3.0, 2.0, df, down, up)
    low, high = estimate.interval(alpha)
    above, below = replace(estimate, value=3 - low), replace(estimate, value=3 - high)
    assert (above.p_positive(), below.p_negative()) == approx((alpha / 2, alpha / 2), rel=1e-5)


def test_the_excess_over_a_steady_control_is_the_t_interval_of_the_learner():
    runs = [12, 30, 19, 25, 16, 22]
    low, _ = Means(runs_of(a=runs, b=[10, 10]), "y").excess_interval("a", "b", 0.1)
    assert low == approx(stats.ttest_1samp(runs, 0).confidence_interval(0.9).low / 10 - 1)
    assert Means(runs_of(a=runs, b=[1, 19]), "y").excess_interval("a", "b", 0.1)[1] == np.inf


def test_more_runs_match_the_textbook_sample_size():
    # Half a standard deviation between two groups, at 5% and a power of 80%, needs 64 in each.
    estimate = Estimate(0.5, np.sqrt(2 / 10), 18, 0, 0)
    assert 10 + estimate.more_runs(10, 0.025) == approx(64, abs=2)
    assert np.isnan(replace(estimate, value=0).more_runs(10, 0.025))


def test_holm_agrees_with_statsmodels():
    p = [0.04, 0.001, 0.9, 0.04, 0.3, 0.011]
    assert holm(p) == approx(multipletests(p, method="holm")[1])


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
