"""Compiled loops that apply the shared summaries to every state. Each is built once for a rule."""

from collections.abc import Callable
from functools import cache

import numpy as np

from khepera_jit import compiled
from learning.planning.rows import Rows

type Rule = Callable[..., float]
type Outcomes = tuple[Rows, np.ndarray, np.ndarray, float]  # rows, each entry's cost, S×A settings, discount


@cache
def propagator(over_outcomes: Rule, over_actions: Rule | None = None) -> Callable[..., None]:
    """Fill in q for the states in `order`. Given a rule over actions, update each one's value at once."""

    def propagate(
        outcomes: Outcomes,
        values: np.ndarray,
        order: np.ndarray,
        q: np.ndarray,
        totals: np.ndarray,
        by_state: np.ndarray,
    ) -> None:
        (starts, successors, probabilities), costs, settings, discount = outcomes
        actions = q.shape[1]
        for s in order:
            for a in range(actions):
                first, last = starts[s * actions + a], starts[s * actions + a + 1]
                for i in range(first, last):
                    totals[i - first] = costs[i] + discount * values[successors[i]]
                q[s, a] = np.inf
                if last > first:
                    q[s, a] = over_outcomes(probabilities[first:last], totals[: last - first], settings[s, a])
            if over_actions is not None:
                values[s] = over_actions(q[s], by_state[s])

    return compiled(propagate)


@cache
def summariser(rule: Rule) -> Callable[..., None]:
    def summarise(q: np.ndarray, settings: np.ndarray, values: np.ndarray) -> None:
        for s in range(len(q)):
            values[s] = rule(q[s], settings[s])

    return compiled(summarise)


@cache
def weigher(weights: Callable[..., np.ndarray]) -> Callable[..., None]:
    def weigh(q: np.ndarray, settings: np.ndarray, policy: np.ndarray) -> None:
        for s in range(len(q)):
            for a, weight in enumerate(weights(q[s], settings[s])):
                policy[s, a] = weight

    return compiled(weigh)
