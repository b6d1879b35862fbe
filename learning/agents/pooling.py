"""What the default learner expects of an action before trying it much: from similar states, and a prior.

Two states are similar if they differ in one feature, f. The mean return of an action is taken to differ
between them by a normal amount of variance τ²(f), which is estimated from all such pairs (empirical Bayes).
With noise σ² in a return, n tries in the other state are then worth σ² / (τ² + σ² / n) tries in this one.
That is multiplied by the correlation of mean returns across f, which is 0 if the features mean nothing.
"""

import functools
from typing import Any

import numpy as np

from learning.kernels import Memory
from learning.problem import Problem

MAX_SIMILAR = 16  # states consulted for each feature, so that a decision's time does not grow with the states


def tables(problem: Problem) -> dict[str, Any]:
    """The fields that this module keeps in a learner's memory."""
    rings, pairs = _rings(problem), (problem.states, problem.actions)
    return {
        "similar": rings,
        "turn": 0,
        **dict.fromkeys(("noise", "mean_value"), 0.0),
        **dict.fromkeys(("sum_scatter", "sum_repeats"), 0.0),
        **dict.fromkeys(("value_moments", "mean_moments"), (float, (3,))),
        **dict.fromkeys(("unlikeness", "correlation", "sum_gaps", "sum_weights"), (float, rings.shape[1:])),
        **dict.fromkeys(("handicap", "disfavour"), (float, pairs)),
    }


def disfavour(prior: np.ndarray, trust: float, deference: float) -> np.ndarray:
    """0 for a prior's choice, up to `trust` at its median gap, and `deference` for what it omits."""
    best = prior.min(axis=1, keepdims=True)
    gaps = np.subtract(prior, best, out=np.zeros(prior.shape), where=best < np.inf)
    given = gaps[(gaps > 0) & (gaps < np.inf)]
    usual = np.median(given) if given.size else 1.0
    return np.where(gaps < np.inf, trust * np.minimum(gaps, usual) / usual, deference)


def set_handicaps(m: Memory, state: int) -> None:
    """Renew b(s, ·), in cost × tries. It fades with visits, and its least is 0, so it lowers no value."""
    stake = max(m.mean_value - m.best, m.spent / m.decisions, -m.best * (m.spent == 0))
    least = np.inf
    for action in range(len(m.row)):
        by_prior = m.credit * stake * m.disfavour[state, action] / (1 + m.visits[state])
        by_similar = m.pooling * _transfer(m, state, action) / np.sqrt(1 + m.visits[state])
        m.handicap[state, action] = by_prior + by_similar
        if m.mask[state, action]:
            least = min(least, m.handicap[state, action])
    for action in range(len(m.row)):
        m.handicap[state, action] = max(m.handicap[state, action] - least, 0.0)


def survey(m: Memory) -> None:
    """Add the state whose turn it is to the sums. Once all have had a turn, estimate σ² and τ² anew."""
    state = m.met[m.turn]
    m.sum_scatter += m.scatter[state]
    m.sum_repeats += m.repeats[state]
    _add(m.value_moments, m.values[state], m.visits[state])
    for feature in range(len(m.unlikeness)):
        other = m.similar[state, feature]
        for action in range(len(m.row)):
            ours, theirs = m.tries[state, action], m.tries[other, action]
            if other != state and ours * theirs > 0:
                weight, gap = ours * theirs / (ours + theirs), m.means[state, action] - m.means[other, action]
                m.sum_gaps[feature] += weight * gap * gap
                m.sum_weights[feature] += weight
                _add(m.mean_moments, m.means[state, action], weight)
    m.turn += 1
    if m.turn == m.met_count:
        _estimate(m)


def _estimate(m: Memory) -> None:
    """Each τ² starts from one pseudo-observation: the variance of all returns, as of unrelated states."""
    m.noise, m.mean_value = m.sum_scatter / (m.sum_repeats + 1), m.value_moments[1] / m.value_moments[0]
    of_returns, of_means = _take_variance(m.value_moments) + m.noise, _take_variance(m.mean_moments)
    for feature in range(len(m.unlikeness)):
        unlikeness = m.unlikeness[feature] = (m.sum_gaps[feature] + of_returns) / (m.sum_weights[feature] + 1)
        m.correlation[feature] = 1 - unlikeness / (2 * of_means) if unlikeness < 2 * of_means else 0.0
        m.sum_gaps[feature] = m.sum_weights[feature] = 0.0
    m.sum_scatter, m.sum_repeats, m.turn = 0.0, 0.0, 0


def _add(moments: np.ndarray, value: float, weight: float) -> None:
    moments[0] += weight
    moments[1] += weight * value
    moments[2] += weight * value * value


def _take_variance(moments: np.ndarray) -> float:
    """It empties the sums."""
    weight, total, squares = moments[0], moments[1], moments[2]
    moments[0] = moments[1] = moments[2] = 0.0
    return max(squares - total * total / weight, 0.0) / weight if weight > 0 else 0.0


def _transfer(m: Memory, state: int, action: int) -> float:
    """By how much the action did worse in similar states than the higher of the two values, weighted."""
    if m.noise == 0:
        return 0.0
    total = 0.0
    for feature in range(len(m.unlikeness)):
        other = state
        for _ in range(MAX_SIMILAR):
            other = m.similar[other, feature]
            if other == state:
                break
            if m.tries[other, action]:
                weight = m.noise / (m.unlikeness[feature] + m.noise / m.tries[other, action])
                worse = m.means[other, action] - max(m.values[state], m.values[other])
                total += m.correlation[feature] * weight * worse
    return total


@functools.lru_cache(maxsize=8)
def _rings(problem: Problem) -> np.ndarray:
    """For each state and feature, the next in the ring of states that agree with it in all other features."""
    table, states = problem.feature_table, np.arange(problem.states)
    rings = np.repeat(states[:, None], max(table.shape[1], 1), axis=1)
    for feature in range(table.shape[1]):
        others = np.delete(table, feature, axis=1)
        order = np.lexsort((table[:, feature], *others.T))
        first = np.append(True, np.diff(others[order], axis=0).any(axis=1))
        following = np.roll(order, -1)
        following[np.roll(first, -1)] = order[first]
        rings[order, feature] = following
    return rings
