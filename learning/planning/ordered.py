"""Policy iteration for models that mix slowly, such as grids and chains, where news must be carried far.

States are renumbered by their distance to the best one, so that one Gauss-Seidel sweep carries its value
all the way, and neighbours lie close in memory whatever order the user gave them.
"""

import numpy as np

from learning.planning.krylov import Evaluator
from learning.planning.mdp import MDP
from learning.planning.rows import EPSILON, Rows, dot, empty_rows, incoming, rows_of, unchecked

GAIN = 30  # by which an evaluation shrinks its residual; more is wasted on a policy that is about to change
PATIENCE = 20  # rounds without progress, after which only plain sweeps, which must converge, are made
MAX_ROUNDS = 100_000


def refine(mdp: MDP, values: np.ndarray, precision: float) -> tuple[np.ndarray, int]:
    """Values that a sweep changes by at most `precision` or by rounding alone, and the rounds it took.

    It is quickest from values that are too high, and at discount 1 it needs those of a policy that ends.
    """
    order, place = np.empty(mdp.states, np.uint32), np.empty(mdp.states, np.uint32)
    _search_backward(*incoming(mdp), mdp.actions, values == values.min(), order)
    place[order] = np.arange(mdp.states)
    rows, costs = empty_rows(mdp.costs.size, len(mdp.successors)), np.empty(mdp.costs.shape)
    _renumber(rows_of(mdp), mdp.costs, mdp.discount, place, rows, costs)

    evaluate = Evaluator(rows, costs, mdp.widest)
    values, policy = values[order], np.zeros(mdp.states, np.int64)
    record, stalled = np.inf, 0
    for rounds in range(1, MAX_ROUNDS + 1):  # noqa: B007
        _sweep(rows, costs, values, policy, True)
        change = _sweep(rows, costs, values, policy, False)
        goal = max(precision, (2 + mdp.widest**0.5) * EPSILON * np.abs(values).max())
        if not change > goal:
            break
        record, stalled = (change, 0) if change < 0.9 * record else (record, stalled + 1)
        if stalled < PATIENCE:  # rough evaluations can go round in circles, so sharpen them when stalled
            evaluate(policy, values, min(GAIN * 2.0**stalled, 10 * change / goal))
    return values[place], rounds


@unchecked
def _search_backward(
    starts: np.ndarray, rows: np.ndarray, actions: int, found: np.ndarray, order: np.ndarray
) -> None:
    """Breadth first against the transitions, from the states `found` and then from each one left over."""
    states = len(order)
    count = unseen = 0
    for s in range(states):
        if found[s]:
            order[count] = s
            count += 1
    for head in range(states):
        if head == count:
            while found[unseen]:
                unseen += 1
            order[count], found[unseen] = unseen, True
            count += 1
        for i in range(starts[order[head]], starts[order[head] + 1]):
            s = rows[i] // np.uint32(actions)
            if not found[s]:
                order[count], found[s] = s, True
                count += 1


@unchecked
def _renumber(
    rows: Rows, costs: np.ndarray, discount: float, place: np.ndarray, new: Rows, new_costs: np.ndarray
) -> None:
    """Move state s to place[s], discounted, its self-loops solved: q = (c + γ Σ p v) / (1 - γ p_stay).

    Reading in order and writing at random is quicker than the reverse, so the rows are measured first.
    """
    (starts, successors, probabilities), (new_starts, columns, weights) = rows, new
    states, actions = costs.shape
    for s in range(states):
        for a in range(actions):
            width = 0
            for i in range(starts[s * actions + a], starts[s * actions + a + 1]):
                width += successors[i] != s
            new_starts[place[s] * actions + a + 1] = width
    for row in range(costs.size):
        new_starts[row + 1] += new_starts[row]
    for s in range(states):
        for a in range(actions):
            first, last, leaving = starts[s * actions + a], starts[s * actions + a + 1], 0.0
            for i in range(first, last):
                leaving += probabilities[i] * (successors[i] != s)
            divisor = 1 - discount + discount * leaving
            if divisor == 0:  # staying for ever, undiscounted
                new_costs[place[s], a] = np.inf if costs[s, a] else 0.0
                continue
            new_costs[place[s], a] = costs[s, a] / divisor
            at = np.int64(new_starts[place[s] * actions + a])
            for i in range(first, last):
                if successors[i] != s:
                    columns[at], weights[at] = place[successors[i]], discount * probabilities[i] / divisor
                    at += 1


@unchecked
def _sweep(rows: Rows, costs: np.ndarray, values: np.ndarray, policy: np.ndarray, backward: bool) -> float:
    """Back up each state in place, note its best action, and return the largest change."""
    states, actions = costs.shape
    change = 0.0
    for k in range(states):
        s = states - 1 - k if backward else k
        best, choice = np.inf, 0
        for a in range(actions):
            q = costs[np.uint64(s), a] + dot(rows, s * actions + a, values)
            if q < best:
                best, choice = q, a
        change = max(change, abs(best - values[s]))
        values[s], policy[s] = best, choice
    return change
