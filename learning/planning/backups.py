"""Compiled loops that apply the shared summaries to every state. Each is built once for a rule."""

from collections.abc import Callable
from functools import cache

import numpy as np

from khepera_jit import compiled
from learning.planning.rows import Rows

Rule = Callable[..., float]
Outcomes = tuple[Rows, np.ndarray, np.ndarray, float]  # rows, each entry's cost, S×A settings, discount


@cache
def _one_state(rule: Rule) -> Callable[..., None]:
    def propagate(outcomes: Outcomes, values: np.ndarray, s: int, q: np.ndarray, totals: np.ndarray) -> None:
        (starts, successors, probabilities), costs, settings, discount = outcomes
        for a in range(len(q)):
            first, last = starts[s * len(q) + a], starts[s * len(q) + a + 1]
            for i in range(first, last):
                totals[i - first] = costs[i] + discount * values[successors[i]]
            q[a] = np.inf
            if last > first:
                q[a] = rule(probabilities[first:last], totals[: last - first], settings[s, a])

    return propagate


@cache
def propagator(rule: Rule) -> Callable[..., None]:
    propagate = _one_state(rule)

    def propagate_all(outcomes: Outcomes, values: np.ndarray, q: np.ndarray, totals: np.ndarray) -> None:
        for s in range(len(q)):
            propagate(outcomes, values, s, q[s], totals)

    return compiled(propagate_all)


@cache
def sweeper(over_outcomes: Rule, over_actions: Rule) -> Callable[..., None]:
    propagate = _one_state(over_outcomes)

    def sweep(
        outcomes: Outcomes,
        settings: np.ndarray,
        values: np.ndarray,
        order: np.ndarray,
        q: np.ndarray,
        totals: np.ndarray,
    ) -> None:
        for s in order:
            propagate(outcomes, values, s, q, totals)
            values[s] = over_actions(q, settings[s])

    return compiled(sweep)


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
